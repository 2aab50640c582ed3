//! The counts of tokens that a provider reports while a reply arrives.

use crate::{Price, TokenUsage};

/// A count is `None` until the provider gives it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Includes the cached tokens.
    pub prompt: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub completion: Option<u64>,
    /// What the provider says that it charged, in US dollars.
    pub cost: Option<f64>,
}

impl Counts {
    /// Streams report running totals, so a later count replaces an earlier one.
    pub fn update(&mut self, later: Self) {
        *self = Self { cost: later.cost.or(self.cost), ..self.combine(later, |_, later| later) };
    }

    /// Adds the counts of another request.
    pub fn add(&mut self, other: Self) {
        let cost = self.cost.into_iter().chain(other.cost).reduce(|left, right| left + right);
        *self = Self { cost, ..self.combine(other, u64::saturating_add) };
    }

    fn combine(self, other: Self, both: fn(u64, u64) -> u64) -> Self {
        let each = |left: Option<u64>, right| left.into_iter().chain(right).reduce(both);
        Self {
            prompt: each(self.prompt, other.prompt),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            completion: each(self.completion, other.completion),
            cost: None,
        }
    }

    /// `None` if the provider counted nothing.
    pub fn usage(self, price: Option<Price>) -> Option<TokenUsage> {
        self.prompt.or(self.completion)?;
        let prompt_tokens = self.prompt.unwrap_or(0);
        // A server's wrong figures must not make a cost negative.
        let cache_read_tokens = self.cache_read.unwrap_or(0).min(prompt_tokens);
        let cache_write_tokens = self.cache_write.unwrap_or(0).min(prompt_tokens - cache_read_tokens);
        let completion_tokens = self.completion.unwrap_or(0);
        let counted = TokenUsage {
            prompt_tokens,
            cache_read_tokens,
            cache_write_tokens,
            completion_tokens,
            cost: None,
        };
        let usage = Price::charge(price, counted);
        Some(TokenUsage { cost: usage.cost.or(self.cost.filter(|cost| *cost >= 0.0)), ..usage })
    }
}
