//! Parses `oci://REGISTRY/REPOSITORY[:TAG][@DIGEST]`.

use std::fmt;

use reqwest::Url;
use tenon_access::is_on_loopback;
use tenon_base::refused;

use crate::{Digest, Result};

const DOCKER_HUB: &str = "docker.io";

/// An artifact's address. The registry is always named.
#[derive(Clone, Debug, PartialEq)]
pub struct OciReference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
    /// The repository's API root, which ends in `/v2/REPOSITORY/`.
    base: Url,
}

impl OciReference {
    /// Parses a reference, with or without `oci://`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(text.strip_prefix("oci://").unwrap_or(text)).ok_or_else(|| {
            let remedy =
                "write it as in oci://registry.example.com/acme/mail:1.2, with the repository in lower case";
            refused!(Invalid, "this is not an OCI reference"; "{remedy}")
        })
    }

    fn read(text: &str) -> Option<Self> {
        let (registry, rest) = text.split_once('/')?;
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest.parse().ok()?)),
            None => (rest, None),
        };
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(is_edge)
                && part.ends_with(is_edge)
                && part.chars().all(|c| is_edge(c) || "._-".contains(c))
        };
        let is_host = registry.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
            && (registry == "localhost" || registry.contains(['.', ':']));
        if !is_host || !repository.split('/').all(is_part) || !tag.is_none_or(is_tag) {
            return None;
        }
        let host = if registry == DOCKER_HUB { "registry-1.docker.io" } else { registry };
        let base = |scheme| Url::parse(&format!("{scheme}://{host}/v2/{repository}/")).ok();
        Some(Self {
            base: base("http").filter(is_on_loopback).or_else(|| base("https"))?,
            registry: registry.to_owned(),
            repository: repository.to_owned(),
            tag: tag.map(str::to_owned),
            digest,
        })
    }

    /// Uses `tag` if the reference has no tag and `tag` is valid. A `+` becomes `_`.
    pub fn or_tag(self, tag: &str) -> Self {
        let tag = self.tag.or_else(|| Some(tag.replace('+', "_")).filter(|tag| is_tag(tag)));
        Self { tag, ..self }
    }

    pub(crate) fn repository(&self) -> &str {
        &self.repository
    }

    pub(super) fn registry(&self) -> &str {
        &self.registry
    }

    /// The key of this registry's login in Docker's configuration.
    pub(super) fn login_key(&self) -> &str {
        if self.registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { &self.registry }
    }

    pub(super) fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The digest or tag by which the manifest is requested.
    pub(super) fn version(&self) -> String {
        self.digest
            .as_ref()
            .map(Digest::to_string)
            .or(self.tag.clone())
            .unwrap_or_else(|| "latest".to_owned())
    }

    /// Whether neither a tag nor a digest was given.
    pub(super) fn is_unversioned(&self) -> bool {
        self.tag.is_none() && self.digest.is_none()
    }

    pub(super) fn url(&self, path: &str) -> Url {
        self.base.join(path).expect("tags and digests are valid in a path")
    }
}

fn is_tag(tag: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= 128 && tag.starts_with(is_word) && tag.chars().all(|c| is_word(c) || c == '.' || c == '-')
}

impl fmt::Display for OciReference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "oci://{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(formatter, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(formatter, "@{digest}"))
    }
}
