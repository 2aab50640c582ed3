//! Writes a value in one of OpenAPI's styles, which follow RFC 6570.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tenon_base::Fault;
use tenon_graph::{check_text_size, text_of};

use crate::operation::{Style, TextFormat};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// With `allowReserved`. The characters that would end the value or change it are still escaped.
const LESS_ESCAPED: &AsciiSet = &ESCAPED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');

impl TextFormat {
    /// The format of a form's field that declares none.
    pub const FORM: Self = Self { style: Style::Form, explode: true, allows_reserved: false, is_json: false };

    /// The text that takes the place of `{name}` in a path.
    pub fn segment(self, name: &str, value: &Value) -> Result<String, Fault> {
        let items = self.items(value, escape);
        Ok(match self.style {
            Style::Matrix => self.pairs(name, value)?.iter().map(|pair| format!(";{pair}")).collect(),
            Style::Label => format!(".{}", items.join(if self.explode { "." } else { "," })),
            _ => items.join(","),
        })
    }

    /// A header's value, which is not percent-encoded.
    pub fn header(self, value: &Value) -> String {
        self.items(value, str::to_owned).join(",")
    }

    /// The `NAME=VALUE` pairs of a query, a cookie or a form.
    pub fn pairs(self, name: &str, value: &Value) -> Result<Vec<String>, Fault> {
        let set = if self.allows_reserved { LESS_ESCAPED } else { ESCAPED };
        let (name, mut pairs) = (escape(name), Pairs::default());
        let items = self.items(value, |text| utf8_percent_encode(text, set).to_string());
        match self.style {
            _ if items.is_empty() => {}
            Style::DeepObject if !self.is_json => pairs.add_nested(&name, value)?,
            _ if self.explode && value.is_object() && !self.is_json => return Ok(items),
            _ if self.explode => items.iter().try_for_each(|item| pairs.add(&name, item))?,
            Style::SpaceDelimited => pairs.add(&name, &items.join("%20"))?,
            Style::PipeDelimited => pairs.add(&name, &items.join("%7C"))?,
            _ => pairs.add(&name, &items.join(","))?,
        }
        Ok(pairs.written)
    }

    /// The parts that a style joins. Nulls are left out, and a value within a part is written as JSON.
    fn items(self, value: &Value, escape: impl Fn(&str) -> String) -> Vec<String> {
        let text = |value: &Value| escape(&text_of(value));
        match value {
            Value::Null => Vec::new(),
            _ if self.is_json => vec![escape(&value.to_string())],
            Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(text).collect(),
            Value::Object(members) => {
                let members = members.iter().filter(|(_, member)| !member.is_null());
                let pairs = members.map(|(key, member)| [escape(key), text(member)]);
                if self.explode {
                    pairs.map(|pair| pair.join("=")).collect()
                } else {
                    pairs.flatten().collect()
                }
            }
            scalar => vec![text(scalar)],
        }
    }
}

/// Pairs whose total size is bounded, since each repeats its name.
#[derive(Default)]
struct Pairs {
    written: Vec<String>,
    bytes: usize,
}

impl Pairs {
    fn add(&mut self, name: &str, value: &str) -> Result<(), Fault> {
        self.bytes += name.len() + value.len();
        self.written.push(format!("{name}={value}"));
        check_text_size(self.bytes)
    }

    /// OpenAPI defines one level of `deepObject`. Further levels are written as Stripe and Rails read them.
    fn add_nested(&mut self, name: &str, value: &Value) -> Result<(), Fault> {
        let mut add = |key: &str, inner| self.add_nested(&format!("{name}%5B{}%5D", escape(key)), inner);
        match value {
            Value::Null => Ok(()),
            Value::Object(members) => members.iter().try_for_each(|(key, member)| add(key, member)),
            Value::Array(items) => {
                (0..).zip(items).try_for_each(|(index, item)| add(&index.to_string(), item))
            }
            scalar => self.add(name, &escape(&text_of(scalar))),
        }
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
