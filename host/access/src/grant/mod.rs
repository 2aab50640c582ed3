//! Matches HTTP requests against the `http` list of a grant.

pub(crate) mod ceiling;
pub(crate) mod entry;
pub(crate) mod injection;
pub(crate) mod pattern;
pub(crate) mod rate;
pub(crate) mod remedy;

use std::collections::{BTreeMap, BTreeSet};

use tenon_base::{Fault, QualifiedName, fault};

use self::entry::HttpEntry;
use self::injection::Injection;
use self::pattern::UrlPattern;
use self::remedy::GrantAdvice;
use crate::request::{RequestHead, destination};
use crate::{Grant, HttpRequest, SecretText, Secrets, address};

impl Grant {
    /// The grant implied by a service in the operator's configuration, such as a model provider. It allows
    /// every URL beneath `url`, and adds these headers.
    pub fn for_service(
        url: &str,
        headers: impl IntoIterator<Item = (String, SecretText)>,
    ) -> Result<Self, Fault> {
        let invalid = |problem| fault!(Config, problem);
        if url.contains('*') {
            return Err(invalid("the URL of a service takes no `*`".to_owned()));
        }
        let url = UrlPattern::try_from(url.to_owned()).map_err(invalid)?;
        let injection = Injection::new(headers, BTreeMap::new(), None).map_err(invalid)?;
        let entry =
            HttpEntry { url, methods: None, injection, auth: None, rate: None, is_public_only: false };
        Ok(Self { http: vec![entry], ..Self::default() })
    }

    /// Makes the connection `auth`, if there is one, authenticate every request under this grant.
    pub fn with_auth(mut self, auth: Option<&str>) -> Self {
        self.http.iter_mut().for_each(|entry| entry.auth = auth.map(str::to_owned));
        self
    }

    /// The connections that the `http` list names.
    pub fn connections(&self) -> BTreeSet<&str> {
        self.http.iter().filter_map(|entry| entry.auth.as_deref()).collect()
    }

    /// Fails unless a request is valid and granted, as far as can be known without I/O. The resolved address
    /// and any redirect are checked when the request is sent.
    pub fn check_http(&self, who: &QualifiedName, request: &HttpRequest) -> Result<(), Fault> {
        self.admit(who, &RequestHead::parse(who, request)?).map(drop)
    }

    /// Returns this grant with more headers on the entry that allows `request`. The entry's own headers take
    /// precedence.
    pub fn with_headers(
        &self,
        who: &QualifiedName,
        request: &HttpRequest,
        headers: Vec<(String, SecretText)>,
    ) -> Result<Self, Fault> {
        let entry = self.admit(who, &RequestHead::parse(who, request)?)?;
        let index = self.http.element_offset(entry).expect("the entry is one of these");
        let mut grant = self.clone();
        let added = grant.http[index].injection.add_headers(headers);
        added.map_err(|cause| fault!(Config, "`{who}`: {cause}"))?;
        Ok(grant)
    }

    /// Returns this grant with the `http` entries of `other` after its own.
    pub fn with_http_of(mut self, other: &Self) -> Self {
        self.http.extend_from_slice(&other.http);
        self
    }

    /// Whether the grant adds a value that only looks like a reference, such as `$KEY`.
    pub fn has_malformed_reference(&self) -> bool {
        self.http.iter().any(|entry| entry.injection.has_malformed_reference())
    }

    /// The references that have no value now, each once and as written: `{{env.NAME}}`.
    pub fn unset_secrets(&self, secrets: &Secrets) -> Vec<String> {
        let references = self.http.iter().flat_map(|entry| entry.injection.references());
        let unset = references.filter(|reference| secrets.resolve(reference).is_err());
        unset.map(ToString::to_string).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The most specific entry that allows a request. The first entry wins a tie.
    pub(crate) fn entry_for(&self, head: &RequestHead) -> Option<&HttpEntry> {
        let allows = |entry: &&HttpEntry| entry.allows(&head.method) && entry.url.matches(&head.url);
        self.http.iter().rev().filter(allows).max_by_key(|entry| entry.specificity())
    }

    /// Returns the entry that allows a request, or the denial.
    pub(crate) fn admit(&self, who: &QualifiedName, head: &RequestHead) -> Result<&HttpEntry, Fault> {
        let may_be_public = head.url.host().is_some_and(|host| address::may_be_public(&host));
        match self.entry_for(head) {
            Some(entry) if may_be_public || !entry.is_public_only => Ok(entry),
            Some(_) => Err(self.non_public_denial(who, head)),
            None if pattern::may_hide_dot_dot(head.url.path()) => {
                Err(self.http_denial(who, head, ", which a server could read as having `..` in its path"))
            }
            None => Err(self.http_denial(who, head, "")),
        }
    }

    pub(crate) fn non_public_denial(&self, who: &QualifiedName, head: &RequestHead) -> Fault {
        self.http_denial(who, head, ", since a wildcard reaches only public addresses")
    }

    fn http_denial(&self, who: &QualifiedName, head: &RequestHead, reason: &str) -> Fault {
        let action = format!("{} {}{reason}", head.method, destination(&head.url));
        GrantAdvice::request(self, head).denial(who, &action)
    }
}
