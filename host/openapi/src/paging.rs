//! Turns the `Link` header of a page (RFC 8288) into the arguments that ask for the next one.
//!
//! The link itself is never requested. Only the values of declared parameters are taken from it, so the next call
//! goes to the same operation and is checked like any other.

use std::iter::from_fn;

use nom_rfc8288::complete::{LinkParam, link_lenient};
use serde_json::{Value, json};
use tenon_access::HttpResponse;
use tenon_base::{Fault, fault};
use tenon_graph::Schema;
use url::form_urlencoded;

use crate::{Operation, Place};

impl Operation {
    /// Makes a GET give `{next, body}`, and tells a model so.
    pub fn enable_paging(&mut self) {
        if self.method == "GET" {
            self.is_paged = true;
            self.description += "\n\nThe result is {next, body}. Unless `next` is null, call again with it as the \
                                 arguments to get the next page.";
        }
    }

    /// The result of a call whose response has this `body`. `next` comes first, as a model sees only the start.
    pub fn result(&self, arguments: &Value, response: &HttpResponse, body: Value) -> Result<Value, Fault> {
        if !self.is_paged {
            return Ok(body);
        }
        let next = next_link(response)?.map(|link| self.next_arguments(arguments, &link)).transpose()?;
        Ok(Value::from_iter([("next", json!(next)), ("body", body)]))
    }

    /// Lists and objects are filters, and stay as the caller gave them.
    fn next_arguments(&self, arguments: &Value, link: &str) -> Result<Value, Fault> {
        let query = link.split('#').next().and_then(|link| link.split_once('?')).unwrap_or_default().1;
        let (mut next, mut has_moved) = (arguments.as_object().cloned().unwrap_or_default(), false);
        for parameter in self.parameters.iter().filter(|parameter| parameter.place == Place::Query) {
            let given = &arguments[&parameter.argument];
            let found = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| *name == parameter.name);
            let found = found.filter(|_| !given.is_array() && !given.is_object());
            if let Some(value) = found.and_then(|(_, text)| self.typed(&parameter.argument, &text)) {
                has_moved |= value != *given;
                next.insert(parameter.argument.clone(), value);
            }
        }
        // A caller would otherwise get the same page for ever.
        if !has_moved {
            return Err(fault!(ToolError,
                "the link to the next page changes no query parameter of this operation";
                "declare its parameter in the API's file, or take the operation out of `paged`"
            ));
        }
        Ok(next.into())
    }

    /// The text as a value that the argument's schema accepts, if there is one.
    fn typed(&self, argument: &str, text: &str) -> Option<Value> {
        let schema = Schema::compile(&self.input_schema["properties"][argument]).ok()?;
        let scalar = text.parse().ok().filter(|value: &Value| value.is_number() || value.is_boolean());
        [text.into()]
            .into_iter()
            .chain(scalar)
            .find(|value: &Value| schema.validate(&mut value.clone(), "").is_ok())
    }
}

/// A header that cannot be read is an error, since a caller would take the page for the last.
fn next_link(response: &HttpResponse) -> Result<Option<String>, Fault> {
    let is_next = |LinkParam { key, val }: &LinkParam| {
        let mut relations = val.iter().flat_map(|relations| relations.split_whitespace());
        key.eq_ignore_ascii_case("rel") && relations.any(|relation| relation.eq_ignore_ascii_case("next"))
    };
    for (_, header) in response.headers.iter().filter(|(name, value)| name == "link" && !value.is_empty()) {
        let header = with_quoted_values(header.trim());
        let links = link_lenient(&header).map_err(
            |_| fault!(ToolError, "the response's `Link` header is not valid"; "take the operation out of `paged`"),
        )?;
        if let Some(next) = links.into_iter().flatten().find(|link| link.params.iter().any(is_next)) {
            return Ok(Some(next.url.to_owned()));
        }
    }
    Ok(None)
}

/// Servers leave values such as `application/json` unquoted. RFC 8288's appendix B reads those, and the parser does
/// not. A space or a `<` still ends a value, so that two links without a comma are not read as one.
fn with_quoted_values(header: &str) -> String {
    let (mut quoted, mut rest) = (String::new(), header.chars().peekable());
    while let Some(character) = rest.next() {
        quoted.push(character);
        match character {
            '<' => quoted.extend(from_fn(|| rest.next_if(|it| *it != '>'))),
            '"' => {
                while let Some(inner) = rest.next_if(|it| *it != '"') {
                    quoted.push(inner);
                    quoted.extend(rest.next_if(|_| inner == '\\'));
                }
                quoted.extend(rest.next());
            }
            '=' => {
                quoted.extend(from_fn(|| rest.next_if(char::is_ascii_whitespace)));
                let value: String = from_fn(|| rest.next_if(|it| !";, \t\"<\\".contains(*it))).collect();
                if !value.is_empty() {
                    quoted.extend(["\"", &value, "\""]);
                }
            }
            _ => {}
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_keeps_the_meaning_of_every_valid_header() {
        let parts =
            [";a=b", "; a= b", ";c", r#";t="x=/,\";<""#, r#";u="\\""#, ", <?q=a/b;\">", "=", "\"", " "];
        let (mut rng, mut valid) = (fastrand::Rng::with_seed(20), 0);
        for _ in 0..2000 {
            let tail: String = (0..rng.usize(..6)).map(|_| parts[rng.usize(..parts.len())]).collect();
            let header = format!("<?page=2>{tail}");
            let quoted = with_quoted_values(&header);
            if let Ok(links) = link_lenient(&header) {
                assert_eq!(link_lenient(&quoted), Ok(links), "{header}");
                valid += 1;
            }
        }
        assert!(valid > 500, "{valid}");
    }
}
