//! Putting a call's arguments into a webhook's address, headers and body.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tenon_access::{HttpRequest, SecretText};
use tenon_base::{Fault, fault};
use tenon_graph::{Schema, Webhook, WebhookPart, check_text_size, text_of, webhook_parts};
use url::{Url, form_urlencoded};

use super::encoding::{self, values_of};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The request as the journal holds it, and the headers that are added as it leaves.
pub fn webhook_request(
    webhook: &Webhook,
    schema: &Schema,
    values: &Value,
) -> Result<(HttpRequest, Vec<(String, SecretText)>), Fault> {
    let arguments = WebhookArguments { schema, values };
    let url = arguments.address(webhook)?;
    let (mut headers, mut added) = (Vec::new(), Vec::new());
    let mut content_type = None;
    for (name, template) in webhook.headers.iter().filter(|(_, template)| !template.is_empty()) {
        Webhook::check_header(name, template).map_err(misconfigured)?;
        let text: SecretText = template.parse()?;
        let is_template = text.is_literal() && template.contains('{');
        let value = if is_template { arguments.header(name, template)? } else { Some(template.clone()) };
        match value {
            None => {}
            Some(value) if text.is_literal() && name.eq_ignore_ascii_case("content-type") => {
                content_type = Some(value);
            }
            Some(value) if is_template => headers.push((name.clone(), value)),
            Some(_) => added.push((name.clone(), text)),
        }
    }
    let mut body = Vec::new();
    if webhook.method != "GET" {
        let encoded = encoding::body(content_type.as_deref().unwrap_or("application/json"), values)?;
        (content_type, body) = (Some(encoded.content_type), encoded.bytes);
    }
    headers.extend(content_type.map(|value| ("content-type".to_owned(), value)));
    Ok((HttpRequest { method: webhook.method.clone(), url, headers, body, returns_redirects: false }, added))
}

struct WebhookArguments<'a> {
    schema: &'a Schema,
    values: &'a Value,
}

impl WebhookArguments<'_> {
    fn address(&self, webhook: &Webhook) -> Result<String, Fault> {
        webhook.check_path().map_err(misconfigured)?;
        let (path, query) = webhook.path_and_query();
        let mut address = fill(path, |name| Ok(escape(self.nonempty(name)?)))?;
        // Escaping cannot disarm these, since `%2E` is a dot too.
        if address.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(invalid("an argument that stands in the address cannot be `.` or `..`".to_owned()));
        }
        // These methods change what the query selects, which without one parameter may be everything.
        let is_selective = !matches!(&*webhook.method, "GET" | "POST");
        let mut separator = '?';
        for template in query.split('&').filter(|template| !template.is_empty()) {
            self.for_each_parameter(template, is_selective, |parameter| {
                address.push(std::mem::replace(&mut separator, '&'));
                address += parameter;
                check_text_size(address.len())
            })?;
        }
        if webhook.method != "GET" {
            return Ok(address);
        }
        let mut url = Url::parse(&address)
            .map_err(|cause| invalid(format!("the address {address} is wrong: {cause}")))?;
        // An argument must not stand in for a parameter that the author has set, even one that was left out.
        let written = form_urlencoded::parse(query.as_bytes()).chain(url.query_pairs());
        let taken: HashSet<_> = written.map(|(name, _)| name.into_owned()).collect();
        let further = self.values.as_object().into_iter().flatten();
        for (name, value) in further.filter(|(name, value)| !value.is_null() && !taken.contains(*name)) {
            for value in given_values(value) {
                url.query_pairs_mut().append_pair(name, &text_of(value));
                check_text_size(url.as_str().len())?;
            }
        }
        Ok(url.into())
    }

    /// Expands one `NAME=VALUE` of the query. A value that is only a placeholder repeats the
    /// parameter for a list, and leaves it out if there is no such argument.
    fn for_each_parameter(
        &self,
        template: &str,
        is_selective: bool,
        mut add: impl FnMut(&str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let argument = |name: &str| if is_selective { self.nonempty(name) } else { self.present(name) };
        let filled = |template| fill(template, |name| Ok(escape(argument(name)?)));
        let Some((key, name)) = template.split_once('=').and_then(|(key, value)| Some((key, lone(value)?)))
        else {
            return add(&filled(template)?);
        };
        if !is_selective && self.is_left_out(name) {
            return Ok(());
        }
        let key = filled(key)?;
        given_values(argument(name)?).try_for_each(|value| add(&format!("{key}={}", escape(value))))
    }

    /// `None` if the header is only a placeholder, and there is no such argument.
    fn header(&self, header: &str, template: &str) -> Result<Option<String>, Fault> {
        if lone(template.trim()).is_some_and(|name| self.is_left_out(name)) {
            return Ok(None);
        }
        let needed =
            |name: &str| invalid(format!("the header {header} needs the argument `{name}`; give it"));
        fill(template, |name| Ok(text_of(self.present(name).map_err(|_| needed(name))?).into_owned()))
            .map(Some)
    }

    /// A stored definition may have a placeholder that names no argument, and nobody chose to leave that out.
    fn is_left_out(&self, name: &str) -> bool {
        self.values[name].is_null() && self.schema.allows_field(name)
    }

    fn present(&self, name: &str) -> Result<&Value, Fault> {
        match &self.values[name] {
            Value::Null => Err(invalid(format!("the address needs the argument `{name}`; give it"))),
            value => Ok(value),
        }
    }

    /// Without its part, an address names something else, such as the whole collection.
    fn nonempty(&self, name: &str) -> Result<&Value, Fault> {
        let value = self.present(name)?;
        let is_blank = |value: &Value| {
            text_of(value).trim().is_empty() || value.as_object().is_some_and(|it| it.is_empty())
        };
        if values_of(value).is_empty() || values_of(value).iter().any(is_blank) {
            return Err(invalid(format!(
                "the argument `{name}` is part of the address, and is empty or has an empty element; give it a value"
            )));
        }
        Ok(value)
    }
}

/// A query has no way to write a null.
fn given_values(argument: &Value) -> impl Iterator<Item = &Value> {
    values_of(argument).iter().filter(|value| !value.is_null())
}

/// Replaces each placeholder in one pass, so that no argument is read as one.
fn fill(template: &str, text: impl Fn(&str) -> Result<String, Fault>) -> Result<String, Fault> {
    let mut filled = String::new();
    for piece in webhook_parts(template) {
        match piece {
            WebhookPart::Text(literal) => filled += literal,
            WebhookPart::Placeholder(name) => filled += &text(name)?,
        }
        check_text_size(filled.len())?;
    }
    Ok(filled)
}

/// The name, if the template is one placeholder and nothing else.
fn lone(template: &str) -> Option<&str> {
    if let [WebhookPart::Placeholder(name)] = webhook_parts(template)[..] { Some(name) } else { None }
}

fn escape(value: &Value) -> String {
    utf8_percent_encode(&text_of(value), ESCAPED).to_string()
}

fn invalid(message: String) -> Fault {
    fault!(InvalidInput, message)
}

fn misconfigured((cause, remedy): (String, &str)) -> Fault {
    fault!(Config, "{cause}"; "{remedy}")
}
