//! What a model's tokens cost.

use serde::{Deserialize, Deserializer, de};

use crate::TokenUsage;

/// A model's price. The default is free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Rates")]
pub struct Price {
    pub(crate) usual: Rates,
    /// A prompt of more than this many tokens puts the whole call at these rates.
    pub(crate) long: Option<(u64, Rates)>,
}

/// What 1,000 tokens of each kind cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `prompt_per_1k` and `completion_per_1k`")]
pub(crate) struct Rates {
    #[serde(deserialize_with = "amount")]
    pub prompt_per_1k: f64,
    #[serde(deserialize_with = "amount")]
    pub completion_per_1k: f64,
    /// By default `prompt_per_1k`.
    #[serde(default, deserialize_with = "optional_amount")]
    pub cache_read_per_1k: Option<f64>,
    /// By default `prompt_per_1k`.
    #[serde(default, deserialize_with = "optional_amount")]
    pub cache_write_per_1k: Option<f64>,
}

impl From<Rates> for Price {
    fn from(usual: Rates) -> Self {
        Self { usual, long: None }
    }
}

impl Price {
    /// These counts of tokens, with their cost.
    pub(crate) fn charge(price: Option<Self>, usage: TokenUsage) -> TokenUsage {
        let cost = price.map(|price| match price.long {
            Some((tokens, rates)) if usage.prompt_tokens > tokens => rates.cost(usage),
            _ => price.usual.cost(usage),
        });
        TokenUsage { cost, ..usage }
    }
}

impl Rates {
    fn cost(self, usage: TokenUsage) -> f64 {
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        (usage.prompt_tokens.saturating_sub(cached) as f64 * self.prompt_per_1k
            + usage.cache_read_tokens as f64 * self.cache_read_per_1k.unwrap_or(self.prompt_per_1k)
            + usage.cache_write_tokens as f64 * self.cache_write_per_1k.unwrap_or(self.prompt_per_1k)
            + usage.completion_tokens as f64 * self.completion_per_1k)
            / 1000.0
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

fn optional_amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    amount(deserializer).map(Some)
}
