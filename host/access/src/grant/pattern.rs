//! The URLs of grants and `needs`, and what they match.

use std::fmt;

use percent_encoding::percent_decode;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::address;
use crate::request::normalise;

/// A scheme, a host, a port and a path prefix. The host and the port may be wildcards.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct UrlPattern {
    written: String,
    scheme: String,
    host: HostPattern,
    /// The port, or `None` for `:*`.
    port: Option<u16>,
    /// The decoded segments that a path must begin with.
    prefix: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum HostPattern {
    Any,
    /// Matches names that end in this suffix, which begins with a dot.
    Beneath(String),
    Exactly(Host),
}

impl UrlPattern {
    /// Whether a normalised URL matches this pattern. This does not check whether its address is public.
    pub fn matches(&self, url: &Url) -> bool {
        let mut segments = segments(url);
        self.matches_origin(url)
            && self.prefix.iter().all(|wanted| segments.next().as_ref() == Some(wanted))
            && (self.prefix.is_empty() || !may_hide_dot_dot(url.path()))
    }

    pub fn matches_origin(&self, url: &Url) -> bool {
        self.scheme == url.scheme()
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && url.host().is_some_and(|host| self.host.matches(&host))
    }

    /// Whether this pattern matches every URL that `other` matches.
    pub fn covers(&self, other: &Self) -> bool {
        self.scheme == other.scheme
            && (self.port.is_none() || self.port == other.port)
            && self.host.covers(&other.host)
            && other.prefix.starts_with(&self.prefix)
    }

    pub fn is_wildcard(&self) -> bool {
        !matches!(self.host, HostPattern::Exactly(_))
    }

    pub fn is_any_host(&self) -> bool {
        self.host == HostPattern::Any
    }

    /// The number of segments in the path prefix.
    pub fn depth(&self) -> usize {
        self.prefix.len()
    }

    /// The host counts first, so an entry that names a host always wins over a wildcard.
    pub fn specificity(&self) -> (usize, usize, bool) {
        let host = match &self.host {
            HostPattern::Any => 0,
            HostPattern::Beneath(suffix) => suffix.len(),
            HostPattern::Exactly(_) => usize::MAX,
        };
        (host, self.depth(), self.port.is_some())
    }
}

impl HostPattern {
    fn matches(&self, host: &Host<&str>) -> bool {
        match self {
            Self::Any => true,
            Self::Beneath(suffix) => matches!(host, Host::Domain(name) if name.ends_with(suffix)),
            Self::Exactly(wanted) => wanted == host,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exactly(_), _) => self == other,
            (_, Self::Exactly(host)) => {
                let host = match host {
                    Host::Domain(name) => Host::Domain(name.as_str()),
                    Host::Ipv4(address) => Host::Ipv4(*address),
                    Host::Ipv6(address) => Host::Ipv6(*address),
                };
                self.matches(&host) && address::may_be_public(&host)
            }
            (Self::Any, _) => true,
            (Self::Beneath(suffix), Self::Beneath(narrower)) => narrower.ends_with(suffix),
            (Self::Beneath(_), Self::Any) => false,
        }
    }
}

fn segments(url: &Url) -> impl Iterator<Item = Vec<u8>> {
    url.path().split('/').skip(1).map(|segment| percent_decode(segment.as_bytes()).collect())
}

/// Whether a server could find a `..` where the URL standard finds none, by decoding slashes, decoding twice
/// or cutting a segment at `;`. An encoded slash alone is allowed, since many APIs put one in an identifier.
pub(super) fn may_hide_dot_dot(path: &str) -> bool {
    const MAX_DECODINGS: usize = 4;
    let mut path = path.as_bytes().to_vec();
    for _ in 0..MAX_DECODINGS {
        let decoded: Vec<u8> = percent_decode(&path).collect();
        if decoded == path {
            return path.split(|byte| b"/\\".contains(byte)).any(|segment| {
                let name = segment.split(|byte| b";?#\0".contains(byte)).next();
                name.is_some_and(|name| name.trim_ascii() == b"..")
            });
        }
        path = decoded;
    }
    true
}

impl TryFrom<String> for UrlPattern {
    type Error = String;

    /// The messages do not quote the text, in case it holds a credential.
    fn try_from(written: String) -> Result<Self, String> {
        /// Takes the place of `*` while the URL parser normalises the rest.
        const STAND_IN: &str = "wildcard";
        if written.contains("{{") {
            return Err(
                "a URL cannot hold `{{…}}`, except a generic `{{var.NAME}}` in the operator's settings; \
                        put a credential in `headers`, `query` or `path`"
                    .into(),
            );
        }
        if written.contains(['?', '#']) {
            return Err("a URL here has no query or fragment; put parameters to add in `query`".into());
        }
        // Anything more before `://` could hold a host of its own.
        let parts = written.trim().split_once("://");
        let (scheme, rest) = parts
            .filter(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .ok_or("the URL must begin with https:// or http://")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let without_any_port = authority.strip_suffix(":*");
        let authority = without_any_port.unwrap_or(authority);
        let after_star = authority.strip_prefix('*');
        let rest = after_star.unwrap_or(authority);
        if path.contains('*') {
            return Err("a path takes no `*`: it already covers all beneath it".into());
        }
        if rest.contains('*') || (after_star.is_some() && rest.starts_with(|next| next != '.' && next != ':'))
        {
            return Err("`*` stands for a whole host (https://*), for subdomains (https://*.example.com) \
                        or for a port (http://localhost:*)"
                .into());
        }
        if authority.is_empty() {
            return Err("the URL has no host".into());
        }

        let stand_in = if after_star.is_some() { STAND_IN } else { "" };
        let url = Url::parse(&format!("{scheme}://{stand_in}{rest}{path}"));
        let url = normalise(url.map_err(|error| format!("the URL is not valid ({error})"))?)?;
        let host = match (after_star, url.host().ok_or("the URL has no host")?) {
            (Some(_), Host::Domain(STAND_IN)) => HostPattern::Any,
            (Some(_), Host::Domain(name)) => HostPattern::Beneath(name[STAND_IN.len()..].to_owned()),
            (_, host) => HostPattern::Exactly(host.to_owned()),
        };
        let mut prefix: Vec<_> = segments(&url).collect();
        prefix.pop_if(|last| last.is_empty());
        let port = url.port_or_known_default().filter(|_| without_any_port.is_none());
        Ok(Self { scheme: url.scheme().to_owned(), host, port, prefix, written })
    }
}

impl From<UrlPattern> for String {
    fn from(pattern: UrlPattern) -> Self {
        pattern.written
    }
}

impl fmt::Display for UrlPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}
