//! One provider: the operator's settings over a built-in provider's defaults.

mod config;
mod presets;
mod price;
mod route;

use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::Date;
use tenon_access::{Egress, Grant, SecretText, Secrets};
use tenon_base::{ErrorMessage, Fault, fault, message};

pub use self::config::ProviderConfig;
use self::presets::Platform;
pub use self::presets::{Api, preset_names, preset_with_key};
pub(crate) use self::presets::{PRESETS, Preset};
pub use self::price::Price;
pub(crate) use self::price::Rates;
use self::route::ServerAddress;
use crate::Request;
use crate::catalog::{Abilities, CatalogRow};
use crate::history::is_blank;
use crate::protocol::Protocol;
use crate::transport::Endpoint;

/// This ends a reply that keeps coming and never finishes.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// A model may send nothing while it reasons, even in a stream, and may reason for 15 minutes.
const REASONING_IDLE_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const RETIREMENT_NOTICE_DAYS: i32 = 90;
const DEFAULT_MAX_RETRIES: u32 = 2;

#[derive(Debug)]
pub(crate) struct Provider {
    pub name: String,
    pub config: ProviderConfig,
    api: Api,
    /// The name under which the provider's requests leave.
    sender: tenon_base::QualifiedName,
}

impl Provider {
    pub fn new(name: String, config: ProviderConfig) -> Self {
        let api = config.api.unwrap_or_else(|| Api(Preset::named(&name).unwrap_or(&presets::OPENAI)));
        Self { sender: tenon_base::Owner::Project.qualify(&name), name, config, api }
    }

    pub fn preset(&self) -> &'static Preset {
        self.api.0
    }

    /// The preset, if this is that vendor and not another server that speaks its protocol. Only
    /// then do its keys, models, windows and prices apply.
    fn vendor(&self) -> Option<&'static Preset> {
        Some(self.preset()).filter(|preset| self.name == preset.name || self.config.base_url.is_none())
    }

    pub fn default_model(&self) -> Option<&str> {
        let configured = self.config.default_model.as_ref().or(self.config.models.first());
        configured.map(String::as_str).or_else(|| self.vendor()?.default_model)
    }

    pub fn default_embedding_model(&self) -> Option<&'static str> {
        self.vendor()?.default_embedding_model
    }

    pub fn price(&self, model: &str) -> Option<Price> {
        let configured = self.config.prices.get(model).or_else(|| self.config.prices.get("*"));
        configured.copied().or_else(|| self.row(model)?.price())
    }

    pub fn window(&self, model: &str) -> Option<usize> {
        let windows = &self.config.context_windows;
        let configured = windows.get(model).or_else(|| windows.get("*"));
        configured.map(|tokens| tokens.get()).or_else(|| self.row(model)?.window())
    }

    /// Abilities belong to the model, so they apply at any server that has it.
    pub fn abilities(&self, model: &str) -> Abilities {
        CatalogRow::of_maker(model).or_else(|| self.row(model)).map(CatalogRow::abilities).unwrap_or_default()
    }

    /// A warning with its remedy, if the vendor has retired the model or soon will.
    pub fn retirement(&self, secrets: &Secrets, model: &str, today: Date) -> Option<(String, String)> {
        if self.is_unlisted(secrets, model) {
            let message = format!(
                "the table of models has no `{}/{model}`, so it may be misspelt or retired",
                self.name
            );
            let help = format!(
                "check its name; if the model is new, give it `prices` under [providers.{}]",
                self.name
            );
            return Some((message, help));
        }
        let (row, horizon) = (self.row(model)?, today.saturating_add(RETIREMENT_NOTICE_DAYS.days()));
        let day = row.retires().filter(|day| *day <= horizon)?;
        let verb = if day <= today { "was retired" } else { "will be retired" };
        let help = match row.successor(horizon) {
            Some(successor) => format!("use its successor, `{successor}`"),
            None => "use another model".to_owned(),
        };
        Some((format!("the model `{}/{model}` {verb} on {day}", self.name), help))
    }

    /// The table drops a model some time after its retirement, and lists all current models of these vendors.
    fn is_unlisted(&self, secrets: &Secrets, model: &str) -> bool {
        ["openai", "anthropic", "gemini"].contains(&self.preset().vendor)
            && !model.contains([':', '/'])
            && self.row(model).is_none()
            && self.price(model).is_none()
            && self.address(secrets).is_ok_and(|address| address.is_vendors)
    }

    fn row(&self, model: &str) -> Option<CatalogRow> {
        CatalogRow::find(self.vendor()?.vendor, model)
    }

    /// Whether the table's keys make sense together.
    pub fn check_settings(&self) -> Result<(), Fault> {
        if self.preset().protocol.is_some() && !self.config.replies.is_empty() {
            Err(self.misconfigured(
                "has `replies`, which only a scripted provider gives",
                "set `api = \"scripted\"`",
            ))
        } else if self.config.auth.is_some() && self.config.api_key.is_some() {
            Err(self.misconfigured("has both `auth` and `api_key`", "keep one"))
        } else if self.config.auth.is_some()
            && self.preset().service == Platform::Vertex
            && self.config.base_url.is_none()
        {
            Err(self.misconfigured(
                "has `auth`, and so needs the address of a project",
                "set `base_url` to https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global/publishers/google",
            ))
        } else if self.config.region.is_some() && self.preset().service != Platform::Bedrock {
            Err(self
                .misconfigured("has a `region`, which only Bedrock takes", "remove it, and set `base_url`"))
        } else if self.config.api.is_none()
            && self.config.base_url.is_none()
            && self.name != self.preset().name
        {
            Err(self.misconfigured("is not built in", "give it a `base_url`, an `api`, or both"))
        } else {
            Ok(())
        }
    }

    pub fn check_model(&self, model: &str) -> Result<(), Fault> {
        let listed = &self.config.models;
        if is_blank(model) {
            Err(self.misconfigured("was given no model", "name one, or set `default_model`"))
        } else if listed.is_empty() || listed.iter().any(|name| name == model) {
            Ok(())
        } else {
            let listed = listed.join(", ");
            Err(self.misconfigured(
                &format!("lists no model `{model}`"),
                &format!("use one of {listed}, or add it to `models`"),
            ))
        }
    }

    /// Where a request for a completion goes now, and in which protocol. `own_key` replaces the provider's key.
    pub fn route<'a>(
        &'a self,
        egress: &'a Egress,
        own_key: Option<&str>,
        request: &Request,
    ) -> Result<(Endpoint<'a>, &'static dyn Protocol), Fault> {
        let mut address = self.address(egress.secrets())?;
        let (protocol, path) = self
            .protocol(&address, request)
            .ok_or_else(|| self.misconfigured("is scripted, and sends nothing", "set another `api`"))?;
        address.url.push_str(path);
        let may_reason = self.abilities(&request.model).reasons != Some(false);
        let idle_timeout = if may_reason { REASONING_IDLE_TIMEOUT } else { DEFAULT_IDLE_TIMEOUT };
        Ok((self.endpoint_at(address, egress, own_key, idle_timeout)?, protocol))
    }

    /// Where any other request goes now.
    pub fn endpoint<'a>(&'a self, egress: &'a Egress) -> Result<Endpoint<'a>, Fault> {
        self.endpoint_at(self.address(egress.secrets())?, egress, None, DEFAULT_IDLE_TIMEOUT)
    }

    /// The name of the protocol that a request would be sent in, if the provider has an address.
    pub fn protocol_name(&self, secrets: &Secrets, request: &Request) -> Option<&'static str> {
        Some(self.protocol(&self.address(secrets).ok()?, request)?.0.name())
    }

    fn endpoint_at<'a>(
        &'a self,
        ServerAddress { url: base_url, is_vendors }: ServerAddress,
        egress: &'a Egress,
        own_key: Option<&str>,
        usual_idle_timeout: Duration,
    ) -> Result<Endpoint<'a>, Fault> {
        let (preset, config) = (self.preset(), &self.config);
        if base_url.contains('?') {
            return Err(self.misconfigured("has a query in its address", "give only the part before `/chat/completions` or `?`, and for Azure only the host, as `base_url`"));
        }
        let (key_header, prefix) = preset.key_header;
        // Azure also takes its key in a header of its own.
        let has_key_header = || config.headers.keys().any(|name| name.eq_ignore_ascii_case("api-key"));
        let auth = config.auth.as_deref().filter(|_| own_key.is_none_or(is_blank));
        let key = match auth {
            Some(_) => None,
            None => self.key(egress.secrets(), own_key, is_vendors && !has_key_header())?,
        };

        let mut headers = Vec::new();
        for (name, value) in preset.headers {
            headers.push(((*name).to_owned(), value.parse()?));
        }
        headers.extend(key.clone().map(|key| (key_header.to_owned(), key.after(prefix))));
        headers.extend(config.headers.clone());
        let [timeout, idle_timeout] =
            [config.timeout_ms, config.idle_timeout_ms].map(|ms| Some(Duration::from_millis(ms?.get())));
        Ok(Endpoint {
            provider: &self.name,
            sender: &self.sender,
            egress,
            grant: Grant::for_service(&base_url, headers)
                .map_err(|fault| self.unusable(&fault))?
                .with_auth(auth),
            base_url,
            // Bedrock speaks the protocols of other vendors, and lacks some of what their own servers take.
            is_official: is_vendors && preset.service != Platform::Bedrock,
            key,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            // An operator who sets `timeout_ms` allows all of that time, silent or not.
            idle_timeout: idle_timeout.or(timeout.is_none().then_some(usual_idle_timeout)),
            max_retries: config.max_retries.unwrap_or(DEFAULT_MAX_RETRIES),
        })
    }

    /// A reference that has a value now. Only a vendor's own server is known to need one.
    fn key(
        &self,
        secrets: &Secrets,
        own: Option<&str>,
        is_required: bool,
    ) -> Result<Option<SecretText>, Fault> {
        let missing = |problem: ErrorMessage| {
            fault!(Config, problem.context(format_args!("the provider `{}` has no key", self.name)))
        };
        let own = own.filter(|key| !is_blank(key)).map(str::parse).transpose();
        if let Some(key) =
            own.map_err(|fault: Fault| missing(fault.message))?.or_else(|| self.config.api_key.clone())
        {
            let value = key.render(secrets).map_err(|fault| {
                missing(fault.message.map_cause(|cause| format!("`api_key` needs a value, but {cause}")))
            })?;
            return Ok((!value.is_empty()).then_some(key));
        }
        let variables = self.vendor().map_or(&[][..], |preset| preset.key_variables);
        match (secrets.find(variables).map_err(|fault| missing(fault.message))?, variables.first()) {
            (None, Some(usual)) if is_required => Err(missing(message!(
                "set the environment variable {usual}, or run `tenon var set {usual}`";
                "to work offline, use the provider `scripted`, or set `api = \"scripted\"` under [providers.{}]", self.name
            ))),
            (key, _) => Ok(key),
        }
    }

    fn unusable(&self, fault: &Fault) -> Fault {
        self.misconfigured(&format!("cannot be used: {fault}"), "check its settings")
    }

    pub fn misconfigured(&self, cause: &str, remedy: &str) -> Fault {
        let name = &self.name;
        fault!(Config, "the provider `{name}` {cause}"; "{remedy} under [providers.{name}] in tenon.toml")
    }
}
