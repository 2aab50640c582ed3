//! `[submissions]` and `[tenants.NAME]`, which say what untrusted authors may use.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tenon_access::{Ceiling, Egress, Rate};
use tenon_base::{Fault, Owner, Result, fault, refused};
use tenon_quota::SpendingLimits;
use toml::Spanned;

use super::{CapacityTable, Config, LimitTable};

pub const MAX_NAME_BYTES: usize = 64;
const EVERYTHING: &str = "*";
const DISK_MB: u64 = 2048;
const DAILY_TOKENS: u64 = 10_000_000;
const REQUEST_RATE: Rate = per_minute(12_000);

/// What the operator allows an untrusted author. The default shares nothing.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthorPolicy {
    /// The refs of the project's definitions, plugins and servers that the author may use.
    pub shared: Vec<Spanned<String>>,
    /// `PROVIDER/MODEL`, `PROVIDER/*` or `*`.
    pub models: Vec<String>,
    /// For a tenant, this takes the place of `expose` under `[mcp_server]`.
    pub expose: Vec<Spanned<String>>,
    pub http: Option<Ceiling>,
    pub limits: LimitTable,
    pub capacity: Option<CapacityTable>,
    pub max_definitions: usize,
    pub definitions_mb: u32,
    pub definitions_memory_mb: u32,
    pub submission_rate: Rate,
    request_rate: Option<Rate>,
    disk_mb: Option<u64>,
    daily_tokens: Option<u64>,
    daily_cost: Option<f64>,
    monthly_tokens: Option<u64>,
    monthly_cost: Option<f64>,
}

impl Default for AuthorPolicy {
    fn default() -> Self {
        Self {
            shared: Vec::new(),
            models: Vec::new(),
            expose: Vec::new(),
            http: None,
            limits: LimitTable::default(),
            capacity: None,
            max_definitions: 200,
            definitions_mb: 64,
            definitions_memory_mb: 256,
            submission_rate: per_minute(600),
            request_rate: None,
            disk_mb: None,
            daily_tokens: None,
            daily_cost: None,
            monthly_tokens: None,
            monthly_cost: None,
        }
    }
}

impl AuthorPolicy {
    pub fn request_rate(&self) -> Rate {
        self.request_rate.unwrap_or(REQUEST_RATE)
    }

    pub fn disk_mb(&self) -> u64 {
        self.disk_mb.unwrap_or(DISK_MB)
    }

    /// The limits of a day, and those of a month.
    pub fn spending(&self) -> (SpendingLimits, SpendingLimits) {
        (
            (self.daily_tokens.or(Some(DAILY_TOKENS)), self.daily_cost),
            (self.monthly_tokens, self.monthly_cost),
        )
    }

    pub fn limits_cost(&self) -> bool {
        self.daily_cost.or(self.monthly_cost).is_some()
    }

    fn has_tenant_quota(&self) -> bool {
        let counts = self.disk_mb.or(self.daily_tokens).or(self.monthly_tokens);
        self.request_rate.is_some() || counts.is_some() || self.limits_cost()
    }

    /// No amount reaches `nan`, which would so turn the quota off.
    fn check_costs(&self) -> Result<(), String> {
        let is_amount = self.daily_cost.into_iter().chain(self.monthly_cost).all(|cost| cost >= 0.0);
        is_amount.then_some(()).ok_or_else(|| "a cost is not an amount; give dollars from 0 up".to_owned())
    }

    /// Whether `owner` may use the project's `KIND:NAME`. The list may name a tool without `tool:`.
    pub fn allows_use(&self, owner: Owner, kind: &str, name: &str) -> bool {
        let lists = |entry: &str| {
            entry == EVERYTHING || entry.split_once(':').unwrap_or(("tool", entry)) == (kind, name)
        };
        !owner.is_restricted() || self.shared.iter().any(|entry| lists(entry.get_ref()))
    }

    pub fn lists_model(&self, provider: &str, model: &str) -> bool {
        self.models.iter().any(|entry| match entry.split_once('/') {
            Some((listed, name)) => listed == provider && (name == EVERYTHING || name == model),
            None => entry == EVERYTHING,
        })
    }

    pub fn lists_provider(&self, provider: &str) -> bool {
        self.models.iter().any(|entry| entry == EVERYTHING || entry.split('/').next() == Some(provider))
    }

    /// The refusal of a model. It reads the same whether or not the project has such a model.
    pub fn model_denial(&self, owner: Owner, provider: Option<&str>, model: Option<&str>) -> Fault {
        let named: Vec<_> = [provider, model].into_iter().flatten().filter(|name| !name.is_empty()).collect();
        let what = match named[..] {
            [] => "the default model".to_owned(),
            _ => format!("the model `{}`", named.join("/")),
        };
        let choice = match self.models[..] {
            [] => String::new(),
            _ => format!("choose from {}, or ", self.models.join(", ")),
        };
        fault!(Denied, "{what} is not open to submitted definitions"; "{choice}{}", listing(owner, "models"))
    }

    /// Help for an untrusted author whose ref is not found. The help does not reveal whether the project has
    /// such a thing.
    pub fn sharing_help(owner: Owner) -> String {
        format!("to use what the project has, {}", listing(owner, "shared"))
    }
}

const fn per_minute(count: usize) -> Rate {
    Rate { requests: NonZeroUsize::new(count).expect("it is above zero"), window: Duration::from_secs(60) }
}

fn listing(owner: Owner, key: &str) -> String {
    match owner {
        Owner::Tenant => format!("ask the operator to list it in your `{key}`"),
        _ => format!("list it in `{key}` under [submissions] in tenon.toml"),
    }
}

impl Config {
    pub fn check_tenant(&self, name: &str) -> Result<()> {
        if self.tenants.contains_key(name) {
            return Ok(());
        }
        Err(refused!(Denied, "there is no tenant `{name}`"; "[tenants.NAME] in tenon.toml adds one"))
    }

    /// An error is a message and the byte that it concerns.
    pub(crate) fn check_policies(&self) -> Result<(), (String, usize)> {
        if let Some(capacity) = &self.capacity {
            capacity.get_ref().check().map_err(|cause| (cause, capacity.span().start))?;
        }
        for (name, policy) in &self.tenants {
            let checked =
                check_name("tenant", name.get_ref()).and(policy.capacity.unwrap_or_default().check());
            checked.and(policy.check_costs()).map_err(|cause| (cause, name.span().start))?;
        }
        for name in self.triggers.keys() {
            check_name("trigger", name.get_ref()).map_err(|cause| (cause, name.span().start))?;
        }
        if let Some(entry) = self.author_policy.expose.first() {
            return Err((
                "`expose` is for tenants; set it under [mcp_server]".to_owned(),
                entry.span().start,
            ));
        }
        if let Some(policy) = self.submissions.as_ref().filter(|policy| policy.get_ref().has_tenant_quota()) {
            let message =
                "the quotas of requests, disk and spending are for tenants; set them under [tenants.NAME]";
            return Err((message.to_owned(), policy.span().start));
        }
        let is_for_tenants = |policy: &&Spanned<AuthorPolicy>| {
            let policy = policy.get_ref();
            policy.http.is_some() || policy.capacity.is_some() || policy.limits.limits_runs()
        };
        match self.submissions.as_ref().filter(is_for_tenants) {
            Some(policy) => Err((
                "`http`, `capacity` and the limits of whole runs are for tenants; grant submitted code \
                 under [grants.\"submitted:NAME\"], and limit the project under [capacity] and [limits]"
                    .to_owned(),
                policy.span().start,
            )),
            None => Ok(()),
        }
    }

    /// [`Config::choose_model`], among the models that `owner` may use.
    pub fn choose_model_for(
        &self,
        owner: Owner,
        egress: &Arc<Egress>,
        provider: Option<&str>,
        model: Option<&str>,
    ) -> Result<(String, String), Fault> {
        match self.choose_model(egress, provider, model) {
            Ok(chosen) if self.author_policy.lists_model(&chosen.0, &chosen.1) => Ok(chosen),
            _ if owner.is_restricted() => Err(self.author_policy.model_denial(owner, provider, model)),
            chosen => chosen,
        }
    }
}

/// Checks the name of a tenant or a submission. A valid name cannot contain an owner's prefix, a path or a ref.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if is_plain
        && name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    Err(format!(
        "`{name:.80}` cannot name a {what}; use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`, and begin with a letter or a digit"
    ))
}
