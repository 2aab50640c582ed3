//! Webhook tools: one request, built from the arguments and sent under the tool's grant.

mod encoding;
mod request;

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use serde_json::Value;
use tenon_access::{HttpResponse, Reply};
use tenon_base::{Fault, fault};
use tenon_graph::Webhook;
use tenon_link::{LinkedTool, check_restored};

use crate::Stop;
use crate::call::{Call, Sender};

const MAX_QUOTED_CHARS: usize = 2000;

impl Call {
    /// Returns the body: as a value if it is JSON, and otherwise as text.
    pub(super) async fn webhook(
        self: &Arc<Self>,
        tool: &LinkedTool,
        webhook: &Webhook,
        arguments: &Value,
    ) -> Result<Value, Stop> {
        let limits = self.visit().run.environment.config.recent().limits([tool.grantee(); 2]);
        let (request, headers) = request::build(webhook, &tool.spec.input_schema, arguments)?;
        let headers =
            webhook.headers.iter().try_for_each(|(_, value)| check_restored(value)).map(|()| headers);
        let sender = Sender {
            who: tool.grantee().to_owned(),
            is_idempotent: tool.spec.idempotent,
            max_response_bytes: limits.output_bytes,
            timeout: Some(limits.timeout),
            headers,
            may_hold_file: false,
        };
        let Reply::Http(response) = self.http(request, sender).await?? else {
            unreachable!("a request's reply is a response")
        };
        let text = self.decode(tool, &response)?;
        if response.status >= 400 {
            return Err(fault!(ToolError, "HTTP {}: {text:.MAX_QUOTED_CHARS$}", response.status).into());
        }
        let is_usable = |value: &Value| {
            (value.is_object() || value.is_array()) && tenon_graph::check_depth(value, 2).is_ok()
        };
        Ok(tenon_graph::parse_json(&text).ok().filter(is_usable).unwrap_or_else(|| text.into()))
    }

    /// The body as text, in the charset that the response declares or else in UTF-8.
    fn decode(&self, tool: &LinkedTool, response: &HttpResponse) -> Result<String, Fault> {
        let declared = response.header("content-type").and_then(encoding::charset_of);
        let declared = declared.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        let (text, used, is_malformed) = declared.unwrap_or(UTF_8).decode(&response.body);
        // The request has had its effect, so failing the call would only hide the effect.
        if is_malformed && response.status < 400 {
            self.visit().warn(format!(
                "the response to `{}` is not valid {}, so some bytes became U+FFFD; fetch it in a tool with a body",
                tool.name,
                used.name()
            ))?;
        }
        Ok(text.into_owned())
    }
}
