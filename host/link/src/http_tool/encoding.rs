//! Writing a webhook's arguments as the body that its content type declares.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use serde_json::Value;
use tenon_base::{Fault, fault, message};
use tenon_graph::text_of;
use url::form_urlencoded::byte_serialize;

pub(super) struct EncodedBody {
    pub content_type: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Charset {
    encoding: &'static Encoding,
    /// The web takes ASCII and Latin-1 for Windows-1252, but a server may not, so they end here.
    last: char,
}

/// A form if the content type names one, and otherwise JSON.
pub(super) fn body(content_type: &str, arguments: &Value) -> Result<EncodedBody, Fault> {
    let charset =
        charset_of(content_type).map_or(Ok(Charset { encoding: UTF_8, last: char::MAX }), writable)?;
    let fields = arguments.as_object().into_iter().flatten();
    let fields =
        fields.flat_map(|(name, value)| values_of(value).iter().map(move |value| (name, text_of(value))));
    let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let (mut content_type, mut text) = (content_type.to_owned(), String::new());
    match &*media_type {
        "application/x-www-form-urlencoded" => {
            let escape = |text: &str| Ok::<String, Fault>(byte_serialize(&encode(text, charset)?).collect());
            for (name, value) in fields {
                let separator = if text.is_empty() { "" } else { "&" };
                text += &format!("{separator}{}={}", escape(name)?, escape(&value)?);
                tenon_graph::check_text_size(text.len())?;
            }
        }
        "multipart/form-data" => {
            // No argument can hold its own digest, and a resumed call comes to the same one.
            let boundary = &tenon_base::digest(arguments.to_string())[..40];
            for (name, value) in fields {
                let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
                text += &format!(
                    "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"
                );
                tenon_graph::check_text_size(text.len())?;
            }
            text += &format!("--{boundary}--\r\n");
            let declared =
                charset_of(&content_type).map(|label| format!("; charset={label}")).unwrap_or_default();
            content_type = format!("{media_type}{declared}; boundary={boundary}");
        }
        _ => text = arguments.to_string(),
    }
    Ok(EncodedBody { content_type, bytes: encode(&text, charset)? })
}

/// The values of a parameter or of a form's field: the elements of a list, or else the one value.
pub(super) fn values_of(argument: &Value) -> &[Value] {
    argument.as_array().map_or(std::slice::from_ref(argument), Vec::as_slice)
}

/// The label in a content type's `charset` parameter.
pub fn charset_of(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(label.trim().trim_matches('"'))
}

fn writable(label: &str) -> Result<Charset, Fault> {
    let known = Encoding::for_label(label.as_bytes()).filter(|charset| charset.output_encoding() == *charset);
    let encoding = known
        .ok_or_else(|| fault!(Config, "a webhook cannot send the charset `{label}`"; "declare `utf-8`"))?;
    let last = match label.to_ascii_lowercase() {
        label if encoding != WINDOWS_1252 || label.contains("1252") => char::MAX,
        label if label.contains("ascii") || label.starts_with("ansi") => '\u{7f}',
        _ => '\u{ff}',
    };
    Ok(Charset { encoding, last })
}

fn encode(text: &str, Charset { encoding, last }: Charset) -> Result<Vec<u8>, Fault> {
    let (bytes, _, has_unmappable) = encoding.encode(text);
    if !has_unmappable && (last == char::MAX || text.chars().all(|c| c <= last)) {
        return Ok(bytes.into_owned());
    }
    let is_lacking = |c: &char| *c > last || encoding.encode(c.encode_utf8(&mut [0; 4])).2;
    let lacking = text.chars().find(is_lacking).unwrap_or_default();
    let message =
        message!("the charset in this tool's content type has no `{lacking}`"; "leave that character out");
    Err(fault!(InvalidInput, message))
}
