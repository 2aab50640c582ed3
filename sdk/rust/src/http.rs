//! HTTP requests, to the destinations that the operator has granted.
//!
//! The host follows redirects and adds credentials as a request leaves, so a plugin holds none.
//!
//! ```no_run
//! use tenon_sdk::http;
//!
//! // Both requests are under way before the first wait.
//! let rates = http::get("https://api.example.com/rates").start();
//! let prices = http::get("https://api.example.com/prices").start();
//! let (rates, prices) = (rates.wait()?.text(), prices.wait()?.text());
//! # Ok::<(), tenon_sdk::Error>(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::imports::http;
use crate::{Error, Pending, json_text};

/// How much of a failed response's body its error quotes.
const EXCERPT_CHARS: usize = 200;

/// Begins a `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// Begins a `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// A request that is not yet sent.
#[derive(Clone, Debug)]
#[must_use = "call `send` or `start`"]
pub struct Request(http::Request);

impl Request {
    /// Begins a request with any method.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self(http::Request { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() })
    }

    /// Adds a parameter to the URL's query, escaping it.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let url = &mut self.0.url;
        let end = url.find('#').unwrap_or(url.len());
        let separator = if url[..end].contains('?') { '&' } else { '?' };
        let pair = form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish();
        url.insert_str(end, &format!("{separator}{pair}"));
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.0.body = body.into();
        self
    }

    /// Sets a JSON body, and its `content-type` unless the request has one.
    pub fn json(mut self, value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        if find_header(&self.0.headers, "content-type").is_none() {
            self = self.header("content-type", "application/json");
        }
        Ok(self.body(json_text::encode(value)?))
    }

    /// Sends the request and waits. Any status is a response; an error means that there was none.
    pub fn send(&self) -> Result<Response, Error> {
        self.start().wait()
    }

    /// Sends the request without waiting, so that several can overlap.
    pub fn start(&self) -> Pending<Response> {
        Pending::new(http::start(&self.0), |task| {
            let http::Response { status, url, headers, body } = http::finish(task)?;
            Ok(Response { status, url, headers, body })
        })
    }
}

/// A whole response.
#[derive(Clone, Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The address that answered, after redirects.
    pub url: String,
    /// Names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body's bytes.
    pub body: Vec<u8>,
}

impl Response {
    /// The first header called `name`, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        find_header(&self.headers, name)
    }

    /// The body as UTF-8, with U+FFFD in place of malformed bytes.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        json_text::decode(
            &String::from_utf8_lossy(&self.body),
            format_args!("the response from {}", self.url),
        )
    }

    /// Turns a status of 400 or above into an error that quotes the start of the body.
    pub fn error_for_status(self) -> Result<Self, Error> {
        if self.status < 400 {
            return Ok(self);
        }
        let excerpt: String = String::from_utf8_lossy(&self.body).chars().take(EXCERPT_CHARS).collect();
        Err(Error::guest(format_args!("{} answered {}: {excerpt}", self.url, self.status)))
    }
}

fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn query_parameters_are_escaped_and_precede_the_fragment() {
        let request = get("https://example.com/#top?").query("city", "São Paulo").query("q", "a&b=c");
        assert_eq!(request.0.url, "https://example.com/?city=S%C3%A3o+Paulo&q=a%26b%3Dc#top?");
    }

    #[test]
    fn a_json_body_keeps_a_chosen_content_type() {
        let plain = post("https://example.com").json(&[1]).unwrap().0;
        assert_eq!(find_header(&plain.headers, "content-type"), Some("application/json"));
        assert_eq!(plain.body, b"[1]");

        let chosen = post("https://example.com").header("Content-Type", "application/ld+json");
        assert_eq!(chosen.json(&[1]).unwrap().0.headers.len(), 1);
    }

    #[test]
    fn only_a_failing_status_is_an_error() {
        let response = |status| Response {
            status,
            url: "https://example.com".into(),
            headers: vec![],
            body: "gone".into(),
        };
        assert!(response(304).error_for_status().is_ok());
        let error = response(410).error_for_status().unwrap_err();
        assert_eq!(error.message(), "https://example.com answered 410: gone");
    }
}
