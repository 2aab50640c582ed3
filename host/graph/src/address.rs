//! `{{var.NAME}}` in the address of a grant, a webhook, an API or a connection.

use tenon_base::{Fault, fault};

/// These would make a value a wildcard, a placeholder, a query or a user's name.
const RESERVED: [char; 7] = ['*', '{', '}', '?', '#', '@', '\\'];

/// The names of the variables in an address, or `None` if it has any other `{{…}}`.
pub fn address_variables(address: &str) -> Option<Vec<&str>> {
    address.split("{{").skip(1).map(|opened| Some(reference(opened)?.0)).collect()
}

/// Replaces each variable. `read` gives `None` for a variable that is not set. Values are never scanned again.
pub fn fill_address(
    address: &str,
    mut read: impl FnMut(&str) -> Result<Option<String>, Fault>,
) -> Result<String, Fault> {
    let mut pieces = address.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for opened in pieces {
        let (name, rest) = reference(opened)
            .ok_or_else(|| fault!(Config, "an address takes no `{{{{…}}}}` but a variable"))?;
        let value = read(name)?.filter(|value| !value.trim().is_empty()).ok_or_else(|| {
            fault!(Config,
                "the address needs the variable {name}, which has no value";
                "set it under [variables], or with `tenon var set {name} --generic`"
            )
        })?;
        let value = value.trim();
        if value.contains(|c: char| RESERVED.contains(&c) || c.is_whitespace() || c.is_control()) {
            return Err(fault!(Config,
                "the variable {name} cannot stand in an address";
                "remove each space, brace, backslash, `*`, `?`, `#` and `@` from it"
            ));
        }
        filled += if rest.starts_with('/') { value.trim_end_matches('/') } else { value };
        filled += rest;
    }
    Ok(filled)
}

/// Splits the text after a `{{` into the variable's name and what follows its `}}`.
fn reference(opened: &str) -> Option<(&str, &str)> {
    let (inside, rest) = opened.split_once("}}")?;
    let name = inside.trim().strip_prefix("var.")?;
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then_some((name, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_adds_no_syntax_and_only_listed_variables_are_read() {
        let (mut random, mut filled) = (fastrand::Rng::with_seed(22), 0);
        for _ in 0..20_000 {
            let mut text = |pieces: &[&str], most| -> String {
                (0..random.usize(1..most)).map(|_| *random.choice(pieces).unwrap()).collect()
            };
            let address = text(&["{{var.A}}", "{{ var.B }}", "{{env.A}}", "{{", "}}", "/", "é", "{id}"], 5);
            let value = text(&["a", "a", "http://b/", "/", "*", "{{var.B}}", "?", "@", " ", "\n"], 4);
            let mut read = Vec::new();
            let result = fill_address(&address, |name| {
                read.push(name.to_owned());
                Ok(Some(value.clone()))
            });
            let Ok(result) = result else { continue };
            assert_eq!(address_variables(&address).unwrap(), read, "{address}");
            assert!(!result.contains(['*', '?', '@', ' ', '\n']) && !result.contains("var."), "{result}");
            filled += usize::from(!read.is_empty());
        }
        assert!(filled > 500, "{filled}");
    }
}
