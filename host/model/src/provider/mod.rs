//! One provider: the operator's settings over a built-in provider's defaults.

mod config;
mod presets;
mod price;

use std::time::Duration;

use tenon_access::{Egress, Grant, SecretText, Secrets};
use tenon_graph::{Fault, FaultKind};

pub use self::config::ProviderConfig;
pub use self::presets::{Api, preset_names};
pub(crate) use self::presets::{PRESETS, Preset};
pub use self::price::Price;
pub(crate) use self::price::Rates;
use crate::catalog::{Abilities, Row};
use crate::history::is_blank;
use crate::transport::Endpoint;

const DEFAULT_TIMEOUT_MS: u64 = 300_000;
const DEFAULT_MAX_RETRIES: u32 = 2;

#[derive(Debug)]
pub(crate) struct Provider {
    pub name: String,
    pub config: ProviderConfig,
    api: Api,
}

impl Provider {
    pub fn new(name: String, config: ProviderConfig) -> Self {
        let api = config.api.unwrap_or_else(|| Api(Preset::named(&name).unwrap_or(&presets::OPENAI)));
        Self { name, config, api }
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
        Row::of_maker(model).or_else(|| self.row(model)).map(Row::abilities).unwrap_or_default()
    }

    fn row(&self, model: &str) -> Option<Row> {
        Row::find(self.vendor()?.vendor, model)
    }

    /// Whether the table's keys make sense together.
    pub fn check_settings(&self) -> Result<(), Fault> {
        if self.preset().protocol.is_some() && !self.config.replies.is_empty() {
            Err(self.misconfigured(
                "has `replies`, which only a scripted provider gives; set `api = \"scripted\"`",
            ))
        } else if self.config.api.is_none()
            && self.config.base_url.is_none()
            && self.name != self.preset().name
        {
            Err(self.misconfigured("is not built in; give it a `base_url`, an `api`, or both"))
        } else {
            Ok(())
        }
    }

    pub fn check_model(&self, model: &str) -> Result<(), Fault> {
        let listed = &self.config.models;
        if is_blank(model) {
            Err(self.misconfigured("was given no model; name one, or set `default_model`"))
        } else if listed.is_empty() || listed.iter().any(|name| name == model) {
            Ok(())
        } else {
            let listed = listed.join(", ");
            Err(self.misconfigured(&format!(
                "lists no model `{model}`; use one of {listed}, or add it to `models`"
            )))
        }
    }

    /// Where requests go now, and under what grant. `own_key` replaces the provider's.
    pub fn endpoint<'a>(&'a self, egress: &'a Egress, own_key: Option<&str>) -> Result<Endpoint<'a>, Fault> {
        let (preset, secrets) = (self.preset(), egress.secrets());
        let unusable =
            |fault: Fault| self.misconfigured(&format!("cannot be used: {fault}; check its settings"));
        let base_url = self.base_url(secrets).map_err(unusable)?;
        let is_official = base_url == preset.base_url;
        let key = self.key(secrets, own_key, is_official)?;

        let mut headers = Vec::new();
        for (name, value) in preset.headers {
            headers.push(((*name).to_owned(), value.parse()?));
        }
        let (key_header, prefix) = preset.key_header;
        headers.extend(key.clone().map(|key| (key_header.to_owned(), key.after(prefix))));
        headers.extend(self.config.headers.clone());
        Ok(Endpoint {
            provider: &self.name,
            egress,
            grant: Grant::for_service(&base_url, headers).map_err(unusable)?,
            base_url,
            is_official,
            key,
            timeout: Duration::from_millis(self.config.timeout_ms.map_or(DEFAULT_TIMEOUT_MS, u64::from)),
            max_retries: self.config.max_retries.unwrap_or(DEFAULT_MAX_RETRIES),
        })
    }

    fn base_url(&self, secrets: &Secrets) -> Result<String, Fault> {
        let preset = self.preset();
        let written = match &self.config.base_url {
            Some(url) => Some(url.render(secrets)?),
            None => preset.url_variables.iter().find_map(|name| secrets.render(&format!("env:{name}")).ok()),
        };
        let url = written.as_deref().unwrap_or(preset.base_url).trim_end_matches('/');
        let last_segment =
            url.splitn(4, '/').nth(3).and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        Ok(match preset.root {
            Some("api") if last_segment != "api" => format!("{url}/api"),
            Some(version) if version != "api" && !last_segment.starts_with("v1") => {
                format!("{url}/{version}")
            }
            _ => url.to_owned(),
        })
    }

    /// A reference that has a value now. Only a vendor's own server is known to need one.
    fn key(
        &self,
        secrets: &Secrets,
        own: Option<&str>,
        is_official: bool,
    ) -> Result<Option<SecretText>, Fault> {
        let missing = |problem: &dyn std::fmt::Display| {
            Fault::new(FaultKind::Config, format!("the provider `{}` has no key: {problem}", self.name))
        };
        let own = own.filter(|key| !is_blank(key)).map(str::parse).transpose();
        if let Some(key) = own.map_err(|fault| missing(&fault))?.or_else(|| self.config.api_key.clone()) {
            let value = key
                .render(secrets)
                .map_err(|fault| missing(&format!("`api_key` needs a value, but {fault}")))?;
            return Ok((!value.is_empty()).then_some(key));
        }
        let variables = self.vendor().map_or(&[][..], |preset| preset.key_variables);
        match (secrets.find(variables).map_err(|fault| missing(&fault))?, variables.first()) {
            (None, Some(usual)) if is_official => Err(missing(&format!(
                "set the environment variable {usual}, or run `tenon var set {usual}`; \
                 to work offline, use the provider `scripted`, or set `api = \"scripted\"` under [providers.{}]",
                self.name
            ))),
            (key, _) => Ok(key),
        }
    }

    pub fn misconfigured(&self, problem: &str) -> Fault {
        let name = &self.name;
        Fault::new(
            FaultKind::Config,
            format!("the provider `{name}` {problem} under [providers.{name}] in tenon.toml"),
        )
    }
}
