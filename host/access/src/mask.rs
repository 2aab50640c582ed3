//! Finds and masks credentials in responses, however a server has escaped them.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use regex::bytes::{Regex, RegexBuilder};
use tenon_base::lock;

const MASK: &[u8] = b"[redacted]";
/// Shorter base64 fragments would match by chance more often than a three-byte credential does.
const MIN_BASE64_CHARACTERS: usize = 3;

/// A cache of the compiled pattern of each credential.
#[derive(Default)]
pub(crate) struct MaskerCache(Mutex<HashMap<String, Arc<Regex>>>);

impl MaskerCache {
    pub fn for_credentials(&self, credentials: impl IntoIterator<Item = String>) -> Masker {
        let mut compiled = lock(&self.0);
        let pattern = |credential| {
            compiled.entry(credential).or_insert_with_key(|credential| Arc::new(compile(credential))).clone()
        };
        Masker(credentials.into_iter().filter(|credential| !credential.is_empty()).map(pattern).collect())
    }
}

/// Replaces certain credentials with `[redacted]`, however they are escaped.
#[derive(Clone, Default)]
pub struct Masker(Vec<Arc<Regex>>);

impl Masker {
    /// Masks these values, with patterns that live only as long as the masker and its clones.
    pub fn of(credentials: impl IntoIterator<Item = String>) -> Self {
        MaskerCache::default().for_credentials(credentials)
    }

    /// Masks what `other` masks, too.
    pub fn and(mut self, other: &Self) -> Self {
        for pattern in &other.0 {
            if !self.0.iter().any(|own| Arc::ptr_eq(own, pattern)) {
                self.0.push(pattern.clone());
            }
        }
        self
    }

    pub(crate) fn has_credentials(&self) -> bool {
        !self.0.is_empty()
    }

    /// Masks the credentials in bytes.
    pub fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        // All matches are found before any is replaced. Otherwise masking one credential could break up an
        // overlapping credential and leave part of it visible.
        let mut echoes: Vec<_> =
            self.0.iter().flat_map(|pattern| pattern.find_iter(&bytes)).map(|echo| echo.range()).collect();
        if echoes.is_empty() {
            return bytes;
        }
        echoes.sort_unstable_by_key(|echo| echo.start);
        let mut masked = Vec::with_capacity(bytes.len());
        let mut done = 0;
        for echo in echoes {
            if echo.start >= done {
                masked.extend_from_slice(&bytes[done..echo.start]);
                masked.extend_from_slice(MASK);
            }
            done = done.max(echo.end);
        }
        masked.extend_from_slice(&bytes[done..]);
        masked
    }

    /// Masks the credentials in text.
    pub fn text(&self, text: impl Into<Vec<u8>>) -> String {
        String::from_utf8_lossy(&self.bytes(text.into())).into_owned()
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// Encoders disagree on which characters to escape, so no list of whole spellings is complete.
/// The pattern lets each character take any of its spellings instead.
fn compile(credential: &str) -> Regex {
    // Optional NULs between characters match UTF-16. Case is ignored because hosts and header names come back
    // in lower case.
    let plain = credential.chars().map(spellings).collect::<Vec<_>>().join(r"\x00*");
    let mut pattern = format!("(?i:{plain})");
    // OAuth's Basic header is the base64 of the form-encoded secret (RFC 6749, section 2.3.1).
    let form_encoded: String = url::form_urlencoded::byte_serialize(credential.as_bytes()).collect();
    let texts = std::iter::once(credential).chain((form_encoded != credential).then_some(&*form_encoded));
    for run in texts.flat_map(|text| base64_runs(text.as_bytes())) {
        pattern.push('|');
        for character in run.chars() {
            match character {
                '+' => pattern += &format!("(?i:{}|-)", spellings('+')),
                '/' => pattern += &format!("(?i:{}|_)", spellings('/')),
                _ => pattern.push(character),
            }
        }
    }
    let compiled = RegexBuilder::new(&pattern).unicode(false).size_limit(usize::MAX).build();
    // The error would quote the pattern, and so the credential.
    compiled.unwrap_or_else(|_| unreachable!("every character of a credential is escaped"))
}

/// A pattern for one character: percent-encoded or JSON-escaped any number of times, an HTML reference, or
/// plain. Longer spellings come first, so that a match covers the whole spelling.
fn spellings(character: char) -> String {
    let (mut percent, mut json, mut plain) = (String::new(), String::new(), String::new());
    for byte in character.encode_utf8(&mut [0; 4]).bytes() {
        let _ = write!(percent, "%(?:25)*{byte:02x}");
        let _ = write!(plain, r"\x{byte:02x}");
    }
    for unit in character.encode_utf16(&mut [0; 2]) {
        let _ = write!(json, r"\\+u{unit:04x}");
    }
    let special = match character {
        ' ' => r"\+|",
        '\n' => r"\\+n|",
        '\r' => r"\\+r|",
        '\t' => r"\\+t|",
        '/' => r"\\+/|",
        '\\' => r"\\+|",
        '"' => r#"\\+"|&quot;|"#,
        '\'' => r"\\+'|&apos;|",
        '&' => "&amp;|",
        '<' => "&lt;|",
        '>' => "&gt;|",
        _ => "",
    };
    let code = u32::from(character);
    format!("(?:{percent}|{json}|&#0*{code};|&#x0*{code:x};|{special}{plain})")
}

/// The credential's whole base64 encoding, and then the characters that it alone determines at each of its
/// three possible alignments within a longer text.
fn base64_runs(credential: &[u8]) -> impl Iterator<Item = String> {
    let embedded = (0..3_usize).map(move |offset| {
        let shifted = [&[0; 2][..offset], credential].concat();
        let encoded = BASE64_STANDARD_NO_PAD.encode(&shifted);
        encoded[(offset * 8).div_ceil(6)..shifted.len() * 8 / 6].to_owned()
    });
    let whole = BASE64_STANDARD_NO_PAD.encode(credential);
    std::iter::once(whole).chain(embedded).filter(|run| run.len() >= MIN_BASE64_CHARACTERS)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

    use super::*;

    fn masker(credentials: &[&str]) -> Masker {
        MaskerCache::default().for_credentials(credentials.iter().map(ToString::to_string))
    }

    fn random_text(rng: &mut fastrand::Rng, length: usize) -> String {
        let alphabet: Vec<char> = "abcXYZ019 +/=&%\"\\?~-_.é😀".chars().collect();
        (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    }

    #[test]
    fn random_credentials_are_masked_in_every_encoding_and_nothing_else_is() {
        let percent = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let json = |text: &str| {
            let quoted = serde_json::to_string(text).unwrap();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let mut rng = fastrand::Rng::with_seed(7);
        for round in 0..30 {
            let secret = random_text(&mut rng, 10 + round % 7);
            let masker = masker(&[&secret]);
            for echo in [
                secret.clone(),
                percent(&secret),
                percent(&percent(&secret)).to_lowercase(),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
                json(&secret).replace('/', "\\/"),
                json(&json(&secret)),
                secret.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
                secret.replace('&', "&amp;").replace('"', "&#34;"),
                BASE64_URL_SAFE_NO_PAD.encode(&secret),
                BASE64_STANDARD_NO_PAD
                    .encode(url::form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>()),
            ] {
                assert_eq!(masker.text(format!("<{echo}>")), "<[redacted]>", "{secret:?} as {echo:?}");
            }
            for before in ["a", "ab", "abc"] {
                let masked = masker.text(percent(&BASE64_STANDARD.encode(format!("{before}{secret}!"))));
                let (start, end) = masked.split_once("[redacted]").expect("the base64 is found");
                assert!(start.len() <= 6 && end.len() <= 12, "{secret:?} left {masked:?}");
            }
            let innocent = random_text(&mut rng, 200);
            assert_eq!(masker.text(innocent.as_str()), innocent);
        }
    }

    #[test]
    fn a_short_credential_is_found_within_base64() {
        for (secret, before) in
            ["abc", "1234"].into_iter().flat_map(|secret| ["", "a", "ab"].map(|before| (secret, before)))
        {
            let masked = masker(&[secret]).text(BASE64_STANDARD.encode(format!("{before}{secret}")));
            assert!(masked.contains("[redacted]"), "{secret} after {before:?} left {masked}");
        }
    }

    #[test]
    fn overlapping_credentials_leave_nothing_showing() {
        let masker = masker(&["abcdefgh", "efghijkl", "abcdefghij"]);
        assert_eq!(masker.text("1 abcdefghijkl 2 abcdefgh 3"), "1 [redacted] 2 [redacted] 3");
    }

    #[test]
    fn utf16_and_binary_surroundings_hide_nothing() {
        let wide = "hunter22".encode_utf16().flat_map(u16::to_le_bytes);
        let masked = masker(&["hunter22"]).bytes([0xff, 0xfe].into_iter().chain(wide).collect());
        assert_eq!(masked, b"\xff\xfe[redacted]\0");
    }
}
