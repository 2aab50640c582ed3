//! The name of the class in a PHP file, which references need before any code is loaded.

/// Whether a path ends in `.php`.
pub fn is_php_file(file: &str) -> bool {
    file.ends_with(".php")
}

/// The full name of the class that `file` is named after, as PSR-4 has it, if `code` declares that class.
pub fn php_class_name(file: &str, code: &str) -> Option<String> {
    let stem = file.rsplit('/').next()?.strip_suffix(".php")?;
    let (mut rest, mut namespace, mut previous) = (code, None, "");
    while !rest.is_empty() {
        let (token, after) = split_token(rest);
        rest = after;
        if !token.starts_with(is_in_name) {
            continue;
        }
        match previous {
            "namespace" => _ = namespace.get_or_insert(token),
            "class" | "enum" if token == stem => {
                return Some(
                    namespace.map_or_else(|| stem.to_owned(), |namespace| format!(r"{namespace}\{stem}")),
                );
            }
            _ => {}
        }
        previous = token;
    }
    None
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '\\')
}

/// Splits off a name, a comment, a string or else one character. Comments often have the words `class` and `namespace`.
fn split_token(code: &str) -> (&str, &str) {
    let end = match code.as_bytes() {
        [b'/', b'*', ..] => code[2..].find("*/").map(|at| at + 4),
        [b'#', b'[', ..] => Some(2),
        [b'/', b'/', ..] | [b'#', ..] => code.find(['\n', '\r']),
        [quote @ (b'\'' | b'"'), text @ ..] => {
            let mut is_escaped = false;
            let closes = |byte: &u8| {
                let closes = byte == quote && !is_escaped;
                is_escaped = *byte == b'\\' && !is_escaped;
                closes
            };
            text.iter().position(closes).map(|at| at + 2)
        }
        _ if code.starts_with(is_in_name) => code.find(|character| !is_in_name(character)),
        _ => code.chars().next().map(char::len_utf8),
    };
    code.split_at(end.unwrap_or(code.len()))
}

#[cfg(test)]
mod tests {
    use super::php_class_name;

    #[test]
    fn comments_and_strings_never_change_the_name() {
        let noise = [
            " ",
            "\r\n",
            " /* namespace A; é */ ",
            "/** It's\n class Lead */",
            " // namespace B; /* \n",
            " # namespace C\r",
            r#" #[A('class Lead \' namespace D', "// \\")] "#,
        ];
        for (first, second) in noise.iter().flat_map(|first| noise.map(|second| (first, second))) {
            let start = format!("\u{feff}<?php{first}namespace App\\Out;{second}");
            let code = format!("{start}final class Lead {{}}");
            assert_eq!(php_class_name("schemas/Lead.php", &code).as_deref(), Some(r"App\Out\Lead"), "{code}");
            for (end, _) in start.char_indices() {
                assert_eq!(php_class_name("Lead.php", &start[..end]), None, "{start}");
            }
        }
        assert_eq!(php_class_name("Tier.php", "<?php enum Tier {}").as_deref(), Some("Tier"));
    }
}
