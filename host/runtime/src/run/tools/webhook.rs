//! Webhook tools: one request, built from the arguments and sent under the tool's grant.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tenon_access::{HttpRequest, Reply, SecretText};
use tenon_graph::{Fault, FaultKind, Webhook, text_of};

use crate::link::{Tool, check_restored};
use crate::run::Stop;
use crate::run::call::{Call, Sender};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MAX_QUOTED_CHARS: usize = 2000;

impl Call {
    /// Returns the body: as a value if it is JSON, and otherwise as text.
    pub(super) async fn webhook(
        self: &Arc<Self>,
        tool: &Tool,
        webhook: &Webhook,
        arguments: &Value,
    ) -> Result<Value, Stop> {
        let limits = self.visit().run.project.config.recent().limits([tool.grantee(); 2]);
        let (request, headers) = request_of(webhook, arguments)?;
        let headers =
            webhook.headers.iter().try_for_each(|(_, value)| check_restored(value)).map(|()| headers);
        let sender = Sender {
            who: tool.grantee().to_owned(),
            is_idempotent: tool.spec.idempotent,
            max_response_bytes: limits.output_bytes,
            timeout: Some(limits.timeout),
            headers,
        };
        let Reply::Http(response) = self.http(request, sender).await?? else {
            unreachable!("a request's reply is a response")
        };
        let text = String::from_utf8_lossy(&response.body);
        if response.status >= 400 {
            return Err(Fault::new(
                FaultKind::ToolError,
                format!("HTTP {}: {text:.MAX_QUOTED_CHARS$}", response.status),
            )
            .into());
        }
        let is_usable = |value: &Value| {
            (value.is_object() || value.is_array()) && tenon_graph::check_depth(value, 2).is_ok()
        };
        Ok(serde_json::from_str(&text).ok().filter(is_usable).unwrap_or_else(|| text.into()))
    }
}

/// The request as the journal holds it, and the headers that are added as it leaves.
fn request_of(
    webhook: &Webhook,
    arguments: &Value,
) -> Result<(HttpRequest, Vec<(String, SecretText)>), Fault> {
    let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let mut url = fill(&webhook.url, arguments, escape);
    // Escaping cannot disarm these, since `%2E` is a dot too.
    if url
        .split(['?', '#'])
        .next()
        .is_some_and(|path| path.split('/').any(|segment| matches!(segment, "." | "..")))
    {
        return Err(Fault::new(
            FaultKind::InvalidInput,
            "an argument that stands in the address cannot be `.` or `..`",
        ));
    }
    let (mut headers, mut added, mut body) = (Vec::new(), Vec::new(), Vec::new());
    for (name, value) in webhook.headers.iter().filter(|(_, value)| !value.is_empty()) {
        match value.parse::<SecretText>()? {
            text if text.is_literal() && value.contains('{') => {
                headers.push((name.clone(), fill(value, arguments, str::to_owned)))
            }
            text => added.push((name.clone(), text)),
        }
    }
    if webhook.method == "GET" {
        let mut address = url::Url::parse(&url).map_err(|cause| {
            Fault::new(FaultKind::InvalidInput, format!("the address {url} is wrong: {cause}"))
        })?;
        // An argument must not stand in for a parameter that the author has set.
        let taken: Vec<_> = address.query_pairs().map(|(name, _)| name.into_owned()).collect();
        for (name, value) in
            arguments.as_object().into_iter().flatten().filter(|(name, _)| !taken.contains(name))
        {
            address.query_pairs_mut().append_pair(name, &text_of(value));
        }
        url = address.into();
    } else {
        body = arguments.to_string().into_bytes();
        if webhook.headers.iter().all(|(name, _)| !name.eq_ignore_ascii_case("content-type")) {
            headers.push(("content-type".to_owned(), "application/json".to_owned()));
        }
    }
    Ok((HttpRequest { method: webhook.method.clone(), url, headers, body }, added))
}

/// Replaces each `{name}` in one pass, so that no argument is read as a placeholder.
fn fill(template: &str, arguments: &Value, escape: impl Fn(&str) -> String) -> String {
    let mut pieces = template.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    pieces.fold(first, |filled, piece| match piece.split_once('}').filter(|(name, _)| is_name(name)) {
        Some((name, rest)) => filled + &escape(&text_of(&arguments[name])) + rest,
        None => filled + "{" + piece,
    })
}
