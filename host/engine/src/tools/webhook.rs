//! Webhooks and the operations of APIs: one request, built from the arguments and sent under the tool's grant.

use std::collections::HashMap;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use serde_json::{Value, json};
use tenon_access::{HttpRequest, HttpResponse, Reply};
use tenon_base::{Fault, fault};
use tenon_graph::{FileEntry, Webhook, address_variables};
use tenon_journal::{Attachment, EffectClass, EffectKind};
use tenon_link::config::BundlePermission;
use tenon_link::{ApiOperation, HttpTool, LinkedTool, charset_of, check_restored, webhook_request};
use tenon_toolbox::blank_keys;

use crate::Stop;
use crate::call::{Call, Sender};
use crate::files::{FileMemory, not_stored};

const MAX_QUOTED_CHARS: usize = 2000;

impl Call {
    /// Returns the body: as a value if it is JSON, as a file if an API sent one, and otherwise as text.
    pub(super) async fn webhook(
        self: &Arc<Self>,
        tool: &LinkedTool,
        http: &HttpTool,
        arguments: &Value,
    ) -> Result<Value, Stop> {
        let run = &self.visit().run;
        let limits = run.environment.config.recent().limits([tool.grantee(); 2]);
        let (mut memory, given) = (FileMemory::new(run), FileEntry::keys_in([arguments]));
        let (request, headers) = match http {
            HttpTool::Webhook(webhook) => {
                let filled = webhook.url.contains("{{").then(|| self.fill_address(webhook)).transpose()?;
                let webhook = filled.as_ref().unwrap_or(webhook);
                let (request, headers) = webhook_request(webhook, &tool.spec.input_schema, arguments)?;
                let restored = webhook.headers.iter().try_for_each(|(_, value)| check_restored(value));
                (request, restored.map(|()| headers))
            }
            HttpTool::Operation(api) => {
                let request = self.api_request(api, arguments, &mut memory).await?;
                let allowed = run
                    .current_config()
                    .and_then(|config| api.check_allowed(&config, run.bundle(), arguments));
                (request, allowed.map(|()| Vec::new()))
            }
        };
        let is_api = matches!(http, HttpTool::Operation(_));
        let sender = Sender {
            who: tool.grantee().to_owned(),
            is_idempotent: tool.spec.idempotent,
            max_response_bytes: limits.output_bytes,
            timeout: Some(limits.timeout),
            headers,
            may_hold_file: is_api && !given.is_empty(),
        };
        let Reply::Http(response) = self.http(request, sender).await?? else {
            unreachable!("a request's reply is a response")
        };
        if is_api && let Some(name) = tenon_link::downloaded_file_name(&tool.spec.name, &response) {
            return self.store_response(&name, response).await;
        }
        let text = self.decode(tool, &response)?;
        if response.status >= 400 {
            return Err(fault!(ToolError, "HTTP {}: {text:.MAX_QUOTED_CHARS$}", response.status).into());
        }
        let wrappers = if matches!(http, HttpTool::Operation(api) if api.operation.is_paged) { 3 } else { 2 };
        let is_usable = |value: &Value| {
            (value.is_object() || value.is_array()) && tenon_graph::check_depth(value, wrappers).is_ok()
        };
        let mut result = tenon_graph::parse_json(&text).ok().filter(is_usable).unwrap_or_else(|| text.into());
        let HttpTool::Operation(api) = http else { return Ok(result) };
        blank_keys(&mut result, &|key: &str| run.has_file(key) && !given.iter().any(|it| it == key));
        Ok(api.operation.result(arguments, &response, result)?)
    }

    /// The journal keeps the address, so that a resumed call makes the same request.
    fn fill_address(&self, webhook: &Webhook) -> Result<Webhook, Fault> {
        let (run, names) = (&self.visit().run, address_variables(&webhook.url).unwrap_or_default());
        let fill = || {
            names
                .iter()
                .try_for_each(|name| run.check_bundle_permission(BundlePermission::Variable(name)))?;
            run.current_config().and_then(|_| run.environment.fill_address(&webhook.url))
        };
        let url = self.present_setting(&format!("url {}", webhook.url), || fill().unwrap_or_default());
        Ok(webhook.at(if url.is_empty() { fill()? } else { url }))
    }

    async fn api_request(
        &self,
        api: &ApiOperation,
        arguments: &Value,
        memory: &mut FileMemory<'_>,
    ) -> Result<HttpRequest, Stop> {
        let (run, mut files) = (&self.visit().run, HashMap::new());
        for file in api.operation.files(arguments) {
            run.check_attachment(&file)?;
            // The request holds a second copy.
            memory.grow(2 * run.file_size(&file.storage_key).await?.unwrap_or_default())?;
            let content = run.read_file(&file.storage_key).await?.ok_or_else(|| not_stored(&file.name))?;
            files.insert(file.storage_key, content);
        }
        let base_url = self.present_setting("base_url", || api.base_url(&run.environment.config.recent()));
        Ok(api.operation.request(&base_url, arguments, &files)?)
    }

    async fn store_response(self: &Arc<Self>, name: &str, response: HttpResponse) -> Result<Value, Stop> {
        let mime_type = response.header("content-type").unwrap_or_default().to_owned();
        let file = Attachment::from_vec(&mime_type, name, response.body);
        let file = file.map_err(|error| fault!(OutputLimit, error.message()))?;
        let entry = json!(file.entry());
        let request =
            json!({ "action": "store", "storage_key": entry["storage_key"], "name": entry["name"] });
        let begun = self.begin(EffectKind::StoredFile, EffectClass::Read, &request)?;
        let store = async { self.visit().run.store_file(file).await.map(|()| Ok(Reply::Value(Value::Null))) };
        begun.local(store).await??;
        Ok(entry)
    }

    /// The body as text, in the charset that the response declares or else in UTF-8.
    fn decode(&self, tool: &LinkedTool, response: &HttpResponse) -> Result<String, Fault> {
        let declared = response.header("content-type").and_then(charset_of);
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
