//! Replies that stand in for servers while an author tries a guest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Fault, QualifiedName, fault};

use crate::request::RequestHead;
use crate::{HttpRequest, HttpResponse};

/// A list of replies. The first reply that matches a request answers it, and nothing is sent.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CannedHttp(Vec<CannedReply>);

/// One reply, with the requests that it answers.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CannedReply {
    /// The whole URL, or its start and then `*`.
    url: String,
    method: Option<String>,
    /// Text that the request's body must hold.
    #[serde(default)]
    when_body_has: String,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// A string is sent as it is, and any other value as JSON.
    body: Option<Value>,
    /// Fails the request, as if there were no response.
    error: Option<String>,
}

impl CannedHttp {
    /// The reply to a request, or a `network` fault that shows the request.
    pub fn answer(&self, who: &QualifiedName, request: &HttpRequest) -> Result<HttpResponse, Fault> {
        let (head, body) = (RequestHead::parse(who, request)?, String::from_utf8_lossy(&request.body));
        let reply = self.0.iter().find(|reply| reply.fits(&head, &body)).ok_or_else(|| {
            let body = if body.is_empty() { String::new() } else { format!(" with the body {body:.300}") };
            fault!(Network, "no canned reply fits {} {}{body}", head.method, head.url; "add one")
        })?;
        reply.response(head.url.into())
    }
}

impl CannedReply {
    /// Whether the reply is one to this request.
    pub fn fits_request(&self, who: &QualifiedName, request: &HttpRequest) -> bool {
        RequestHead::parse(who, request)
            .is_ok_and(|head| self.fits(&head, &String::from_utf8_lossy(&request.body)))
    }

    /// The response to a request that the reply fits.
    pub fn respond(&self, who: &QualifiedName, request: &HttpRequest) -> Result<HttpResponse, Fault> {
        self.response(RequestHead::parse(who, request)?.url.into())
    }

    fn fits(&self, head: &RequestHead, body: &str) -> bool {
        let fits_url = match self.url.strip_suffix('*') {
            Some(start) => head.url.as_str().starts_with(start),
            None => url::Url::parse(&self.url).is_ok_and(|url| url == head.url),
        };
        let fits_method =
            self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(head.method.as_str()));
        fits_url && fits_method && body.contains(&self.when_body_has)
    }

    fn response(&self, url: String) -> Result<HttpResponse, Fault> {
        if let Some(error) = &self.error {
            return Err(fault!(Network, error.as_str()));
        }
        let mut headers: BTreeMap<_, _> =
            self.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect();
        let body = match &self.body {
            None => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(value) => {
                headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
                value.to_string()
            }
        };
        let (status, headers) = (self.status.unwrap_or(200), headers.into_iter().collect());
        Ok(HttpResponse { status, url, headers, follows_delivery: false, body: body.into() })
    }
}
