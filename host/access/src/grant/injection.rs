//! What an `http` entry adds to a request as it leaves: headers, query parameters and a path.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderName, HeaderValue};
use tenon_base::{Fault, fault};
use url::{Url, form_urlencoded};

use crate::Secrets;
use crate::request::{RequestHead, folded, settable_header};
use crate::secrets::{SecretRef, SecretText};

/// The `headers`, `query` and `path` of an entry.
#[derive(Clone, Debug)]
pub(crate) struct Injection {
    headers: Vec<(HeaderName, SecretText)>,
    query: BTreeMap<String, SecretText>,
    path: Option<SecretText>,
}

impl Injection {
    pub fn new(
        headers: impl IntoIterator<Item = (String, SecretText)>,
        query: BTreeMap<String, SecretText>,
        path: Option<SecretText>,
    ) -> Result<Self, String> {
        let parse = |(name, value): (String, SecretText)| {
            let name = settable_header(&name)?;
            if value.literals().any(|text| HeaderValue::from_bytes(text.as_bytes()).is_err()) {
                return Err(format!("the header {name} holds a line break or a control character"));
            }
            Ok((name, value))
        };
        Ok(Self { headers: headers.into_iter().map(parse).collect::<Result<_, _>>()?, query, path })
    }

    pub fn add_headers(&mut self, mut headers: Vec<(String, SecretText)>) -> Result<(), String> {
        headers.retain(|(name, _)| !self.sets_header(name));
        self.headers.extend(Self::new(headers, BTreeMap::new(), None)?.headers);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.values().next().is_none()
    }

    pub fn sets_header(&self, wanted: &str) -> bool {
        self.headers.iter().any(|(name, _)| folded(name).eq_ignore_ascii_case(&wanted.replace('_', "-")))
    }

    pub fn sets_parameter(&self, wanted: &str) -> bool {
        self.query.contains_key(wanted)
    }

    pub fn sets_path(&self) -> bool {
        self.path.is_some()
    }

    pub fn references(&self) -> impl Iterator<Item = &SecretRef> {
        self.values().flat_map(|(_, value)| value.references())
    }

    pub fn has_malformed_reference(&self) -> bool {
        self.values().any(|(_, value)| value.has_malformed_reference())
    }

    pub fn has_credentials(&self) -> bool {
        self.values().any(|(name, value)| value.is_credential(name))
    }

    pub fn has_literal_credentials(&self) -> bool {
        self.values().any(|(name, value)| value.is_literal() && value.is_credential(name))
    }

    pub fn credentials(&self, secrets: &Secrets) -> Vec<String> {
        credentials(self.values(), secrets)
    }

    /// Adds the headers, query and path to a request, replacing the guest's values of the same names. The
    /// path is inserted after the first `depth` segments.
    pub fn apply(&self, head: &mut RequestHead, depth: usize, secrets: &Secrets) -> Result<(), Fault> {
        head.drop_headers(|name| self.sets_header(name));
        for (name, value) in &self.headers {
            let mut value = HeaderValue::from_bytes(value.render(secrets)?.as_bytes()).map_err(|_| {
                let problem =
                    format!("the header {name} ({value:?}) holds a line break or a control character");
                fault!(Config, problem)
            })?;
            value.set_sensitive(true);
            head.headers.insert(name, value);
        }

        self.drop_parameters(&mut head.url);
        for (name, value) in &self.query {
            head.url.query_pairs_mut().append_pair(name, &value.render(secrets)?);
        }

        if let Some(path) = &self.path {
            let (prefix, rest) = split_path(head.url.path(), depth);
            // A bare origin parses with a slash that its author never wrote.
            let rest = if head.url.path() == "/" { "" } else { rest };
            let path = format!("{prefix}/{}{rest}", path.render(secrets)?.trim_matches('/'));
            head.url.set_path(&path);
        }
        Ok(())
    }

    /// Removes from a redirect's URL what [`Self::apply`] added, since servers often repeat it there.
    pub fn remove_from(&self, url: &mut Url, depth: usize, secrets: &Secrets) {
        self.drop_parameters(url);
        let Some(Ok(inserted)) = self.path.as_ref().map(|path| path.render(secrets)) else { return };
        let inserted = inserted.trim_matches('/');
        let (prefix, rest) = split_path(url.path(), depth);
        let (found, rest) = split_path(rest, inserted.split('/').count());
        if percent_decode_str(found).eq(percent_decode_str(&format!("/{inserted}"))) {
            url.set_path(&format!("{prefix}{rest}"));
        }
    }

    /// Removes the injected parameters. The others stay byte for byte, since they may be signed.
    fn drop_parameters(&self, url: &mut Url) {
        let Some(query) = url.query().filter(|_| !self.query.is_empty()) else { return };
        // Some servers also split at `;`.
        let is_injected = |pair: &str| {
            let mut names = pair.split(';').flat_map(|piece| form_urlencoded::parse(piece.as_bytes()));
            names.any(|(name, _)| self.query.keys().any(|injected| may_override(&name, injected)))
        };
        let kept = query.split('&').filter(|pair| !is_injected(pair)).collect::<Vec<_>>().join("&");
        url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
    }

    fn values(&self) -> impl Iterator<Item = (&str, &SecretText)> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value));
        let query = self.query.iter().map(|(name, value)| (name.as_str(), value));
        headers.chain(query).chain(self.path.iter().map(|value| ("path", value)))
    }
}

/// Lists the texts to mask in responses. An unresolved reference is skipped, since it was never sent.
pub(crate) fn credentials<'a>(
    values: impl IntoIterator<Item = (&'a str, &'a SecretText)>,
    secrets: &Secrets,
) -> Vec<String> {
    let mut credentials = Vec::new();
    for (name, value) in values.into_iter().filter(|(name, value)| value.is_credential(name)) {
        let resolved = value.references().filter_map(|reference| secrets.resolve(reference).ok());
        credentials.extend(resolved);
        if let Ok(whole) = value.render(secrets) {
            credentials.extend(secret_parts(&name.to_ascii_lowercase(), &whole, value.is_literal()));
        }
    }
    credentials.sort();
    credentials.dedup();
    credentials
}

/// Whether a server could confuse the two parameters. Many servers ignore case, and PHP reads `api.key` and
/// `api_key[]` as `api_key`.
fn may_override(name: &str, injected: &str) -> bool {
    let fold = |name: &str| name.trim().to_lowercase().replace(['.', ' '], "_");
    fold(name).strip_prefix(&fold(injected)).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}

/// A path's first `depth` segments, and the rest.
fn split_path(path: &str, depth: usize) -> (&str, &str) {
    path.split_at(path.match_indices('/').nth(depth).map_or(path.len(), |(at, _)| at))
}

impl SecretText {
    /// Whether this is likely to be a secret, as the value of the header or setting `name`. A literal
    /// counts unless it is clearly a setting: masking `application/json` would corrupt honest responses.
    pub fn is_credential(&self, name: &str) -> bool {
        const SECRET_ENDINGS: &[&str] =
            &["auth", "authorization", "cookie", "key", "pass", "password", "secret", "session", "token"];
        let name = name.to_ascii_lowercase();
        // Words are matched by their endings, so `apikey` counts, and `keyword` and `max_tokens` do not.
        let sounds_secret = |word: &str| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
        if !self.is_literal() || name.split(['-', '_', '.']).any(sounds_secret) {
            return true;
        }
        let describes = matches!(name.as_str(), "accept" | "accept-language" | "content-type" | "user-agent");
        !describes && !name.ends_with("version") && self.literals().any(may_be_token)
    }
}

pub(crate) fn may_be_token(text: &str) -> bool {
    let is_word = text.len() < 16 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    text.len() >= 8 && !is_word
}

/// The parts of a value that are secret by themselves, and that a server may echo alone.
fn secret_parts(name: &str, whole: &str, is_literal: bool) -> Vec<String> {
    let mut parts = Vec::new();
    let scheme_and_token = whole.split_once(' ').map(|(scheme, token)| (scheme, token.trim()));
    if is_literal {
        parts.push(whole.trim_matches('/').to_owned());
    }
    if let Some((scheme, token)) = scheme_and_token {
        if name == "authorization" || scheme.eq_ignore_ascii_case("bearer") {
            parts.push(token.to_owned());
        }
        if scheme.eq_ignore_ascii_case("basic")
            && let Some(login) =
                BASE64_STANDARD.decode(token).ok().and_then(|login| String::from_utf8(login).ok())
            && let Some((user, password)) = login.split_once(':')
        {
            // APIs that take a key as the user name pair it with no password, or a dummy one.
            parts.push(if password.len() > 1 { password } else { user }.to_owned());
        }
    }
    if name == "cookie" {
        let values = whole.split(';').filter_map(|cookie| Some(cookie.split_once('=')?.1.trim()));
        parts.extend(values.filter(|value| may_be_token(value)).map(str::to_owned));
    }
    parts
}
