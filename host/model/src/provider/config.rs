//! A `[providers.NAME]` table of `tenon.toml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};

use serde::{Deserialize, Deserializer, de};
use tenon_access::SecretText;

use super::Api;
use crate::{ScriptedReply, Usage};

/// The operator's settings for one provider. It is also the grant under which its requests leave.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// By default the built-in provider named NAME, or else Chat Completions.
    pub api: Option<Api>,
    /// Where requests go; by default the vendor's own server.
    pub base_url: Option<SecretText>,
    /// By default the vendor's usual variables.
    pub api_key: Option<SecretText>,
    /// Added to each request.
    pub headers: BTreeMap<String, SecretText>,
    /// The limit on one attempt, to the end of its reply.
    pub timeout_ms: Option<NonZeroU64>,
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
    /// Fields that are merged into each request for a completion.
    pub provider_options: serde_json::Map<String, serde_json::Value>,
    /// What a `scripted` provider answers.
    pub replies: Vec<ScriptedReply>,
}

/// What 1,000 tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Tokens read.
    #[serde(deserialize_with = "amount")]
    pub prompt_per_1k: f64,
    /// Tokens written.
    #[serde(deserialize_with = "amount")]
    pub completion_per_1k: f64,
}

impl Price {
    /// These counts of tokens, with their cost.
    pub(crate) fn charge(price: Option<Self>, usage: Usage) -> Usage {
        let cost = price.map(|price| {
            (usage.prompt_tokens as f64 * price.prompt_per_1k
                + usage.completion_tokens as f64 * price.completion_per_1k)
                / 1000.0
        });
        Usage { cost, ..usage }
    }
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let amount = f64::deserialize(deserializer)?;
    if amount.is_finite() && amount >= 0.0 {
        Ok(amount)
    } else {
        Err(de::Error::custom("a price is 0 or more"))
    }
}
