//! The tools that send one HTTP request: webhooks, and the operations of APIs.

mod encoding;
mod webhook;

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tenon_access::HttpResponse;
use tenon_base::{Fault, digest, fault};
use tenon_graph::{FileEntry, Schema, Webhook};
use tenon_openapi::Operation;

pub use self::encoding::charset_of;
pub use self::webhook::webhook_request;
use crate::Bundled;
use crate::config::{ApiTable, BundlePermission, Config};

/// What decides a tool's request.
pub enum HttpTool {
    Webhook(Webhook),
    Operation(ApiOperation),
}

/// An operation of `[apis.NAME]`. The operation is pinned, while the table is read as each request leaves.
pub struct ApiOperation {
    pub(crate) api: String,
    pub(crate) id: String,
    pub operation: Arc<Operation>,
    /// For a bundle's operation, the same one in the project's own file, unless that describes it otherwise.
    pub(crate) own: Option<Box<ApiOperation>>,
    pub(crate) schema: OnceLock<Result<Schema, String>>,
}

impl ApiOperation {
    /// The schema is compiled on first use, since a grant may name a thousand operations.
    pub(crate) fn schema(&self) -> Result<&Schema, Fault> {
        let compiled = self.schema.get_or_init(|| Schema::compile(&self.operation.input_schema));
        compiled.as_ref().map_err(|cause| fault!(Config, "the schema of `{}` is not valid: {cause}", self.id))
    }

    /// Empty if the API is gone, in which case [`Self::check_allowed`] fails.
    pub fn base_url(&self, config: &Config) -> String {
        self.table(config).map(|table| table.base_url.clone()).unwrap_or_default()
    }

    /// Fails unless the settings let this operation be sent now.
    pub fn check_allowed(
        &self,
        config: &Config,
        bundle: Option<&Bundled>,
        arguments: &Value,
    ) -> Result<(), Fault> {
        let Self { api, id, .. } = self;
        bundle.map_or(Ok(()), |bundle| config.check_bundle_permission(bundle, BundlePermission::Api(api)))?;
        config.check_api_address(api)?;
        match self.table(config) {
            None => Err(fault!(Config, "there is no API `{api}`"; "[apis.{api}] in tenon.toml adds it")),
            Some(table) if !table.offers(id) => {
                Err(fault!(Denied, "[apis.{api}] leaves out `{id}`"; "change its `only` or `exclude`"))
            }
            Some(_) if bundle.is_some() && self.own.is_none() => Err(fault!(Denied,
                "the bundle's `{id}` is not the operation that the `spec` of [apis.{api}] describes";
                "export the bundle again with that file"
            )),
            Some(_) => self.own.as_ref().map_or(Ok(()), |own| self.check_against(own, arguments)),
        }
    }

    /// A bundle's author wrote its schema, so what it sends must also fit the project's own.
    fn check_against(&self, own: &Self, arguments: &Value) -> Result<(), Fault> {
        let given = arguments.as_object().into_iter().flatten();
        let sent = given.filter(|(name, _)| self.operation.sends(name) && own.operation.sends(name));
        let sent: Value = sent.map(|(name, value)| (name.clone(), value.clone())).collect();
        own.schema()?.validate(&mut sent.clone(), format_args!("the input of the bundle's `{}`", self.id))?;
        own.operation.head("", &sent).map(drop)
    }

    pub(crate) fn requires_approval(&self, config: &Config) -> bool {
        self.table(config).is_some_and(|table| table.requires_approval(&self.id, &self.operation.method))
    }

    fn table<'a>(&self, config: &'a Config) -> Option<&'a ApiTable> {
        config.apis.get(self.api.as_str())
    }
}

/// The name of the file that an API's response holds, or `None` if the response is text or an error.
pub fn downloaded_file_name(id: &str, response: &HttpResponse) -> Option<String> {
    let content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
    let is_plain_text = || str::from_utf8(&response.body).is_ok_and(|text| !text.contains('\0'));
    let is_text = match content_type.split(';').next().unwrap_or_default().trim() {
        "application/octet-stream" | "application/pdf" => false,
        declared if declared.starts_with("text/") || declared.ends_with("json") => true,
        _ => charset_of(&content_type).is_some() || is_plain_text(),
    };
    if is_text || response.status >= 400 || response.body.is_empty() {
        return None;
    }
    let mut parameters = response.header("content-disposition").unwrap_or_default().split(';');
    Some(match parameters.find_map(|parameter| parameter.trim().strip_prefix("filename=")) {
        Some(name) => FileEntry::safe_name(name.trim_matches('"')),
        // A model refers to files by name, so two downloads must not share one.
        None => FileEntry::name_for(
            &format!("{:.64}-{:.8}", id.replace('/', "-"), digest(&response.body)),
            &content_type,
        ),
    })
}
