//! A `[providers.NAME]` table of `tenon.toml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};

use serde::Deserialize;
use tenon_access::SecretText;

use super::{Api, Price};
use crate::ScriptedReply;

/// The operator's settings for one provider. It is also the grant under which its requests leave.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// By default the built-in provider named NAME, or else Chat Completions.
    pub api: Option<Api>,
    /// Where requests go; by default the vendor's own server.
    pub base_url: Option<SecretText>,
    /// For Bedrock; by default the value of `AWS_REGION`.
    pub region: Option<String>,
    /// By default the vendor's usual variables.
    pub api_key: Option<SecretText>,
    /// The NAME of a `[connections.NAME]` that authenticates requests, in place of a key.
    pub auth: Option<String>,
    /// Added to each request.
    pub headers: BTreeMap<String, SecretText>,
    /// The limit on one attempt, to the end of its reply.
    pub timeout_ms: Option<NonZeroU64>,
    /// The limit on the provider's silence, before its reply or within it.
    pub idle_timeout_ms: Option<NonZeroU64>,
    /// The most attempts after the first.
    pub max_retries: Option<u32>,
    /// The only models that may be asked to complete; any, if empty.
    pub models: Vec<String>,
    /// For nodes and agents that name this provider and no model.
    pub default_model: Option<String>,
    /// By model, or `*` for all others.
    pub prices: BTreeMap<String, Price>,
    /// The tokens that a prompt and its reply may take together: by model, or `*` for all others.
    pub context_windows: BTreeMap<String, NonZeroUsize>,
    /// Whether to ask for prompt caching, where a provider must be asked. By default true.
    pub prompt_caching: Option<bool>,
    /// Fields that are merged into each request for a completion.
    pub provider_options: serde_json::Map<String, serde_json::Value>,
    /// What a `scripted` provider answers.
    pub replies: Vec<ScriptedReply>,
}
