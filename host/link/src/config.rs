//! `tenon.toml`: what the operator decides.

mod addresses;
mod apis;
mod bundles;
mod capacity;
mod diagnostics;
mod exposure;
mod file;
mod plugins;
mod policy;
mod profile;
mod quotas;
mod retention;
mod store;
mod view;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::Deserialize;
use tenon_access::{Egress, Grant};
use tenon_base::{Error, Fault, Owner, Problem, QualifiedName, Result, fault};
use tenon_compile::confine::{self, BuildTrust};
use tenon_graph::MAX_PROBLEMS_PER_FILE;
use tenon_mcp::ServerConfig;
use tenon_model::{Models, ProviderConfig};
use tenon_sandbox::GuestLimits;
use toml::Spanned;

pub(crate) use self::addresses::SettingsVariables;
use self::addresses::{ReadVariables, UnfilledAddress};
pub use self::apis::{ApiTable, IdPattern};
pub use self::bundles::BundlePermission;
use self::capacity::CapacityTable;
pub use self::diagnostics::how_to_set;
pub use self::file::ConfigFile;
pub use self::plugins::{PluginSource, read_docs};
pub use self::policy::{AuthorPolicy, MAX_NAME_BYTES, check_name};
use self::profile::Overlay;
pub use self::profile::{PROFILE_VARIABLE, check_profile, is_settings_file, profile_file, profiles_in};
pub use self::quotas::{KvLimit, Quotas};
pub use self::retention::Retention;
pub use self::store::Database;
pub use self::view::ConfigView;

pub const FILE: &str = "tenon.toml";
const DEFAULT_MAX_STEPS: u64 = 10_000;
const DEFAULT_MODEL_TOKENS: u64 = 100_000;
const DEFAULT_PROVIDER: &str = "openai";

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    store: Option<String>,
    store_name: Option<String>,
    store_connections: Option<NonZeroU16>,
    lease_seconds: Option<NonZeroU16>,
    locale: Option<Spanned<String>>,
    allow_builder_tools: Option<bool>,
    allow_code_mode: Option<bool>,
    invoke_hooks: Vec<String>,
    trusted_builds: Vec<String>,
    pub(crate) variables: BTreeMap<Spanned<String>, String>,
    limits: BTreeMap<String, Spanned<toml::Value>>,
    pub grants: BTreeMap<Spanned<QualifiedName>, Arc<Grant>>,
    pub plugins: BTreeMap<String, PluginSource>,
    signers: BTreeMap<String, tenon_package::PublicKey>,
    require_signatures: bool,
    pub bundles: BTreeMap<String, bundles::BundleTable>,
    pub require_approval: Vec<Spanned<QualifiedName>>,
    model: ModelTable,
    summarizer: ModelTable,
    pub providers: BTreeMap<Spanned<String>, ProviderConfig>,
    pub mcp: BTreeMap<Spanned<String>, ServerConfig>,
    pub apis: BTreeMap<Spanned<String>, ApiTable>,
    pub connections: BTreeMap<Spanned<String>, Arc<tenon_connection::Connection>>,
    pub mcp_server: exposure::ExposureTable,
    pub knowledge: BTreeMap<Spanned<String>, tenon_knowledge::KnowledgeSettings>,
    pub triggers: BTreeMap<Spanned<String>, tenon_trigger::Trigger>,
    pub retention: Option<Retention>,
    pub accept_submissions: bool,
    pub submissions: Option<Spanned<AuthorPolicy>>,
    pub tenants: BTreeMap<Spanned<String>, AuthorPolicy>,
    pub capacity: Option<Spanned<CapacityTable>>,
    /// The policy of `[submissions]` or, in a tenant's view, the tenant's policy.
    #[serde(skip)]
    pub author_policy: AuthorPolicy,
    /// In a tenant's view, the number that identifies the tenant to the schedulers.
    #[serde(skip)]
    pub tenant_id: Option<u64>,
    #[serde(skip)]
    models: OnceLock<Arc<Models>>,
    #[serde(skip)]
    pub default_limits: LimitTable,
    #[serde(skip)]
    pub named_limits: BTreeMap<Spanned<QualifiedName>, LimitTable>,
    /// Whether losing these settings would remove a restriction, and not only grants.
    #[serde(skip)]
    restricts: bool,
    #[serde(skip)]
    pub(crate) unfilled_addresses: Vec<UnfilledAddress>,
    /// The text of `tenon.toml`, followed by that of the profile.
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    overlay: Option<Overlay>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ModelTable {
    provider: Option<String>,
    #[serde(alias = "model")]
    name: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitTable {
    timeout_ms: Option<NonZeroU32>,
    memory_mb: Option<NonZeroU32>,
    output_kb: Option<NonZeroU32>,
    build_timeout_ms: Option<NonZeroU32>,
    build_memory_mb: Option<NonZeroU32>,
    max_steps: Option<NonZeroU64>,
    max_tokens: Option<NonZeroU64>,
    max_cost: Option<f64>,
    model_tokens: Option<NonZeroU64>,
    pub max_requests: Option<u32>,
    pub state_kb: Option<u32>,
    pub kv_mb: Option<u32>,
}

impl LimitTable {
    pub fn limits_runs(&self) -> bool {
        self.max_steps.is_some() || self.max_tokens.is_some() || self.max_cost.is_some()
    }

    /// Returns `base` with this table's limits on whole runs in place of its own.
    pub fn run_limits_over(self, base: Self) -> Self {
        Self {
            max_steps: self.max_steps.or(base.max_steps),
            max_tokens: self.max_tokens.or(base.max_tokens),
            max_cost: self.max_cost.or(base.max_cost),
            ..base
        }
    }
}

impl Config {
    /// Parses `tenon.toml` alone, with no stored variable.
    pub fn parse(text: &str) -> Result<Self> {
        let none = Ok(Vec::new());
        Self::parse_with(text, None, &|| &none)
    }

    /// `profile` is a name and a text. The parser stops at its first error, so each wrong line is blanked and
    /// the rest parsed again.
    fn parse_with(text: &str, profile: Option<(&str, &str)>, stored: ReadVariables) -> Result<Self> {
        let mut joined = text.trim_start_matches('\u{feff}').to_owned();
        let overlay = profile.map(|(name, text)| {
            let start = joined.len() + 1;
            joined.extend(["\n", text.trim_start_matches('\u{feff}')]);
            Overlay { profile: name.to_owned(), start }
        });
        let (text, layers) = (joined.as_str(), overlay.as_ref());
        let quotable = store::without_urls(text);
        let (mut rest, mut problems) = (text.to_owned(), Vec::new());
        loop {
            let (message, offset) = match Self::parse_whole(&rest, layers, stored) {
                Ok(config) if problems.is_empty() => return Ok(Self { text: quotable, overlay, ..config }),
                Ok(_) => break,
                Err(error) => error,
            };
            let is_malformed = || profile::locate(&rest, layers, offset).1.parse::<toml::Table>().is_err();
            if !problems.is_empty() && (message.starts_with("missing field") || is_malformed()) {
                break;
            }
            let start = rest[..rest.floor_char_boundary(offset)].rfind('\n').map_or(0, |newline| newline + 1);
            let (_, own_text, own_start) = profile::locate(text, layers, start);
            let problem = diagnostics::explain(&store::without_urls(&message), own_text, own_start);
            problems.push(profile::place(problem, &quotable, layers, offset));
            let line = rest[start..].lines().next().unwrap_or_default();
            if line.trim().is_empty()
                || line.trim_start().starts_with('[')
                || problems.len() == MAX_PROBLEMS_PER_FILE
            {
                break;
            }
            let length = line.len();
            rest.replace_range(start..start + length, &" ".repeat(length));
        }
        problems.sort_by_key(|problem| (problem.file != FILE, problem.line));
        Err(Error::Definitions(problems))
    }

    /// An error is a message and the byte that it concerns.
    fn parse_whole(
        text: &str,
        overlay: Option<&Overlay>,
        stored: ReadVariables,
    ) -> Result<Self, (String, usize)> {
        let at = |offset: usize| {
            move |error: toml::de::Error| {
                (error.message().to_owned(), error.span().map_or(offset, |span| span.start))
            }
        };
        let (base, upper) = profile::split(text, overlay);
        // An error at the very end of `tenon.toml` must not seem to be the profile's.
        let base = base.strip_suffix('\n').filter(|_| overlay.is_some()).unwrap_or(base);
        let mut root = toml::de::DeTable::parse(base).map_err(at(0))?;
        let has_other_keys = root.get_ref().keys().any(|key| key.get_ref() != "grants");
        profile::lay_over(root.get_mut(), toml::de::DeTable::parse(&upper).map_err(at(0))?.into_inner())?;
        let unfilled_addresses = addresses::fill(root.get_mut(), stored);
        let mut config = Self::deserialize(toml::Deserializer::from(root)).map_err(at(0))?;
        config.unfilled_addresses = unfilled_addresses;
        config.restricts =
            has_other_keys || (!base.is_empty() && config.grants.values().any(|grant| grant.limits_state()));
        config.grant_apis()?;
        // `[limits]` holds the defaults beside a table for each name.
        let mut defaults = toml::Table::new();
        for (key, value) in std::mem::take(&mut config.limits) {
            let (span, value) = (value.span(), value.into_inner());
            if !value.is_table() {
                defaults.insert(key, value);
                config.default_limits = defaults.clone().try_into().map_err(at(span.start))?;
                continue;
            }
            let table: LimitTable = value.try_into().map_err(at(span.start))?;
            if table.limits_runs() {
                return Err((
                    "`max_steps`, `max_tokens` and `max_cost` limit whole runs; set them under [limits]"
                        .to_owned(),
                    span.start,
                ));
            }
            config.named_limits.insert(Spanned::new(span, QualifiedName::parse(key)), table);
        }
        #[cfg(feature = "intl")]
        if let Some(locale) = config.locale.as_ref().filter(|locale| !tenon_intl::is_locale(locale.get_ref()))
        {
            return Err((
                "`locale` is not a language tag; give one such as en-US or pt-BR".to_owned(),
                locale.span().start,
            ));
        }
        config.author_policy = config.submissions.clone().map(Spanned::into_inner).unwrap_or_default();
        config.check_policies().map(|()| config)
    }

    /// The locale of a run that is not given one. It never depends on the machine.
    pub fn locale(&self) -> &str {
        self.locale.as_ref().map_or("en", |locale| locale.get_ref())
    }

    pub fn allows_builder_tools(&self) -> bool {
        let studio = || studio_variable("ALLOW_BUILDER_TOOLS");
        let is_on =
            |text: String| !matches!(text.trim().to_lowercase().as_str(), "false" | "0" | "off" | "no");
        self.allow_builder_tools.or_else(|| studio().map(is_on)).unwrap_or(true)
    }

    /// A model's program is a body that nobody has reviewed, so it is off wherever bodies are.
    pub fn allows_code_mode(&self) -> bool {
        self.allow_code_mode.unwrap_or_else(|| self.allows_builder_tools())
    }

    /// Whether an `invoke` node may call this tool. `invoke_hooks` may list the NAME of the tool's grant, or
    /// the class name that a workflow gives. A tenant's own tool needs no permission to see the tenant's state.
    pub fn allows_hook(&self, name: &QualifiedName, reference: &str) -> bool {
        let class = reference.trim_start_matches('\\');
        let is_listed = |hook: &String| {
            hook == name.as_str() || (!name.is_restricted() && hook.trim_start_matches('\\') == class)
        };
        name.owner() == Owner::Tenant || self.invoke_hooks.iter().any(is_listed)
    }

    pub fn max_steps(&self) -> u64 {
        self.default_limits.max_steps.map_or(DEFAULT_MAX_STEPS, NonZeroU64::get)
    }

    /// The most tokens and the most money that one run may use.
    pub fn max_spending(&self) -> (Option<u64>, Option<f64>) {
        (self.default_limits.max_tokens.map(NonZeroU64::get), self.default_limits.max_cost)
    }

    /// The tokens that one call of a guest may use.
    pub fn model_tokens(&self, name: &QualifiedName) -> u64 {
        self.limit_tables([name; 2])
            .find_map(|table| table.model_tokens)
            .map_or(DEFAULT_MODEL_TOKENS, NonZeroU64::get)
    }

    pub fn models(&self, egress: &Arc<Egress>) -> &Arc<Models> {
        let providers =
            self.providers.iter().map(|(name, provider)| (name.get_ref().clone(), provider.clone()));
        self.models.get_or_init(|| Models::new(providers.collect(), egress.clone()).into())
    }

    /// Fills in the defaults for what a definition leaves out or empty, and checks the pair.
    pub fn choose_model(
        &self,
        egress: &Arc<Egress>,
        provider: Option<&str>,
        model: Option<&str>,
    ) -> Result<(String, String), Fault> {
        let given = |name: Option<&str>| name.filter(|name| !name.is_empty()).map(str::to_owned);
        let default_provider = self
            .model
            .provider
            .clone()
            .or_else(|| studio_variable("DEFAULT_PROVIDER"))
            .unwrap_or_else(|| DEFAULT_PROVIDER.to_owned());
        let (provider, models) =
            (given(provider).unwrap_or_else(|| default_provider.clone()), self.models(egress));
        let default_model = || {
            self.model
                .name
                .clone()
                .or_else(|| studio_variable("DEFAULT_MODEL"))
                .filter(|_| provider == default_provider)
        };
        let model = given(model).or_else(default_model).or_else(|| given(models.default_model(&provider)));
        models.check(&provider, model.as_deref().unwrap_or_default())?;
        let unnamed =
            || fault!(Config, "the provider `{provider}` has no default model"; "name one with `model`");
        Ok((provider.clone(), model.ok_or_else(unnamed)?))
    }

    /// Whether `[model]` is set.
    pub fn names_a_model(&self) -> bool {
        self.model.provider.is_some() || self.model.name.is_some()
    }

    /// The provider and the model that write summaries. An empty name means the agent's own.
    pub fn summarizer(&self) -> (String, String) {
        let setting = |set: &Option<String>, variable| {
            set.clone().or_else(|| studio_variable(variable)).unwrap_or_default()
        };
        (
            setting(&self.summarizer.provider, "SUMMARIZER_PROVIDER"),
            setting(&self.summarizer.name, "SUMMARIZER_MODEL"),
        )
    }

    /// The tables that apply to a guest, most specific first. The first table that sets a limit decides.
    pub fn limit_tables(&self, [member, grantee]: [&QualifiedName; 2]) -> impl Iterator<Item = &LimitTable> {
        let is_restricted = grantee.is_restricted();
        let named =
            [self.named_limits.get(member).filter(|_| !is_restricted), self.named_limits.get(grantee)];
        let policy = (is_restricted || self.tenant_id.is_some()).then_some(&self.author_policy.limits);
        named.into_iter().flatten().chain(policy).chain([&self.default_limits])
    }

    /// The limits of one call. `names` are the tool or node type that is called, and then the NAME of its
    /// grant.
    pub fn limits(&self, names: [&QualifiedName; 2]) -> GuestLimits {
        self.limits_over(GuestLimits::default(), names)
    }

    /// Like [`Config::limits`], with other defaults.
    pub(crate) fn limits_over(&self, default: GuestLimits, names: [&QualifiedName; 2]) -> GuestLimits {
        let setting = |read: fn(&LimitTable) -> Option<NonZeroU32>| {
            self.limit_tables(names).find_map(read).map(|value| value.get() as usize)
        };
        let memory_bytes = setting(|table| table.memory_mb).map_or(default.memory_bytes, |mb| mb << 20);
        GuestLimits {
            timeout: setting(|table| table.timeout_ms)
                .map_or(default.timeout, |ms| Duration::from_millis(ms as u64)),
            memory_bytes,
            share: self.capacity_limits(memory_bytes).share(),
            output_bytes: setting(|table| table.output_kb).map_or(default.output_bytes, |kb| kb << 10),
            ..default
        }
    }

    /// How to build the source whose grant has this NAME. Submitted source is never trusted.
    pub fn build_policy(&self, name: &QualifiedName) -> tenon_compile::BuildPolicy {
        let tables = || self.limit_tables([name; 2]);
        let mut limits = confine::BuildLimits::default();
        if let Some(ms) = tables().find_map(|table| table.build_timeout_ms) {
            limits.timeout = Duration::from_millis(ms.get().into());
        }
        if let Some(mb) = tables().find_map(|table| table.build_memory_mb) {
            limits.memory_bytes = u64::from(mb.get()) << 20;
        }
        let is_trusted = self.trusted_builds.iter().any(|trusted| trusted == name.as_str());
        let trust = match is_trusted {
            _ if name.is_restricted() => BuildTrust::Never,
            true => BuildTrust::Declared,
            false => BuildTrust::Undeclared(name.to_string()),
        };
        tenon_compile::BuildPolicy { trust, limits }
    }

    pub fn grant(&self, name: &QualifiedName) -> &Grant {
        static NOTHING: std::sync::LazyLock<Grant> = std::sync::LazyLock::new(Grant::default);
        self.grants.get(name).map_or(&NOTHING, |grant| grant)
    }

    /// Makes an error that points at a key or a value of the file.
    pub fn problem<T>(&self, at: &Spanned<T>, message: String, help: String) -> Problem {
        profile::place(
            Problem::in_file(FILE, message, help),
            &self.text,
            self.overlay.as_ref(),
            at.span().start,
        )
    }

    /// The name of the profile, which is empty if there is none.
    pub fn profile(&self) -> &str {
        self.overlay.as_ref().map_or("", |overlay| &overlay.profile)
    }
}

/// Writes a name as a TOML key, quoted if necessary.
pub fn key_of(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if is_bare { name.to_owned() } else { toml::Value::from(name).to_string() }
}

pub fn studio_variable(name: &str) -> Option<String> {
    tenon_base::env_var(&format!("NEURONAI_STUDIO_{name}"))
}
