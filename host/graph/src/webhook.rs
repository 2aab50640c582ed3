//! A webhook tool's request, as its author wrote it.

use crate::fields::Fields;
use crate::{Location, Schema, fill_address, is_typo_of, suggest, text_of};

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
/// Bounds the search for typos, which compares each unknown placeholder with every field.
const MAX_PLACEHOLDERS_CHECKED: usize = 100;

/// A request in which `{NAME}` stands for an argument.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// The HTTP method, in upper case.
    pub method: String,
    /// The URL, with its placeholders.
    pub url: String,
    /// Names and values, which may refer to secrets.
    pub headers: Vec<(String, String)>,
}

/// A part of a webhook's address or of a header's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookPart<'a> {
    /// Text that is sent as it stands.
    Text(&'a str),
    /// The name of an argument.
    Placeholder(&'a str),
}

/// Splits `text` at each `{NAME}`. A secret's `{{…}}` is text.
pub fn webhook_parts(text: &str) -> Vec<WebhookPart<'_>> {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    let (mut parts, mut taken) = (Vec::new(), 0);
    for (open, _) in text.match_indices('{').filter(|(open, _)| !text[..*open].ends_with('{')) {
        let inside = &text[open + 1..];
        let (name, after) = inside.split_at(inside.find(|c| !is_in_name(c)).unwrap_or(inside.len()));
        if !name.is_empty() && after.starts_with('}') {
            parts.extend([WebhookPart::Text(&text[taken..open]), WebhookPart::Placeholder(name)]);
            taken = open + name.len() + 2;
        }
    }
    parts.push(WebhookPart::Text(&text[taken..]));
    parts.retain(|part| *part != WebhookPart::Text(""));
    parts
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    webhook_parts(text).into_iter().filter_map(|part| match part {
        WebhookPart::Placeholder(name) => Some(name),
        WebhookPart::Text(_) => None,
    })
}

impl Webhook {
    pub(crate) fn read(config: &Fields, arguments: &Schema) -> Self {
        let method = config.name("method").unwrap_or_else(|| "POST".to_owned()).to_uppercase();
        if !METHODS.contains(&method.as_str()) {
            config.error("method", format!("there is no method `{method}`"), suggest(&method, METHODS));
        }
        let url = config.required("url", "give the address to call").unwrap_or_default();
        let listed = config.object("headers");
        let headers = listed.entries().map(|(name, value)| (name.clone(), text_of(value).into()));
        let webhook = Self { method, url, headers: headers.collect() };

        let (location, mut checked) = (config.location.child("url"), 0);
        match fill_address(&webhook.url, |name| Ok(Some(name.to_owned()))) {
            Ok(url) => {
                if let Err((message, help)) = webhook.at(url).check_path() {
                    location.error_unless_stored(message, help);
                }
            }
            Err(_) => {
                let help = "write an argument as `{name}`, and put a secret in a header or in the grant";
                location.error("a webhook's address takes no `{{…}}` but `{{var.NAME}}`", help);
            }
        }
        report_unknown(&webhook.url, arguments, &location, &mut checked);
        for (name, value) in &webhook.headers {
            let location = listed.location.child(name);
            match Self::check_header(name, value) {
                Ok(()) => report_unknown(value, arguments, &location, &mut checked),
                Err((message, help)) => location.error_unless_stored(message, help),
            }
        }
        webhook
    }

    /// The same request to another address, such as its own with the variables filled in.
    pub fn at(&self, url: String) -> Self {
        Self { url, method: self.method.clone(), headers: self.headers.clone() }
    }

    /// The address up to its query, and the query. A fragment is never sent.
    pub fn path_and_query(&self) -> (&str, &str) {
        let address = self.url.split('#').next().unwrap_or_default();
        address.split_once('?').unwrap_or((address, ""))
    }

    /// Refuses a brace in the path that belongs to no placeholder, with the cause and the remedy.
    pub fn check_path(&self) -> Result<(), (String, &'static str)> {
        let has_brace =
            |part: &WebhookPart| matches!(part, WebhookPart::Text(text) if text.contains(['{', '}']));
        if !webhook_parts(self.path_and_query().0).iter().any(has_brace) {
            return Ok(());
        }
        let help = "write an argument as `{name}`, and a brace that is meant as `%7B` or `%7D`";
        Err(("the address has a brace that belongs to no placeholder".to_owned(), help))
    }

    /// Refuses a header that has both a secret and a placeholder, with the cause and the remedy.
    pub fn check_header(name: &str, value: &str) -> Result<(), (String, &'static str)> {
        if !value.contains("{{") || placeholders(value).next().is_none() {
            return Ok(());
        }
        let help = "a header takes arguments or secrets, so put one of them elsewhere";
        Err((format!("the header {name} has a placeholder beside a `{{{{…}}}}`"), help))
    }
}

fn report_unknown(text: &str, arguments: &Schema, location: &Location, checked: &mut usize) {
    for name in placeholders(text).filter(|name| !arguments.declares(name)) {
        *checked += 1;
        if *checked > MAX_PLACEHOLDERS_CHECKED {
            return;
        }
        let meant = arguments.fields().find(|field| is_typo_of(name, field));
        if arguments.allows_field(name) && meant.is_none() {
            continue;
        }
        let help = match meant {
            Some(field) => format!("did you mean `{{{field}}}`?"),
            None => format!("add it to `input_schema`, or {}", suggest(name, arguments.fields())),
        };
        location.error_unless_stored(
            format!("the placeholder `{{{name}}}` names no argument of this tool"),
            help,
        );
    }
}
