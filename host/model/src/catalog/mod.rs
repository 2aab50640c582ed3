//! What is known of the vendors' models, from a table that `scripts/update-models` writes.

use std::cmp::Ordering;
use std::str::FromStr;
use std::sync::LazyLock;

use jiff::civil::Date;
use tenon_graph::Reasoning;

use crate::provider::{Price, Rates};

const TABLE: &str = include_str!("../../data/models.tsv");

/// The line of column names, and the rows below it, which are sorted by vendor and model.
static PARTS: LazyLock<(&str, &str)> = LazyLock::new(|| {
    TABLE.find("vendor\t").and_then(|start| TABLE[start..].split_once('\n')).unwrap_or_default()
});

/// The vendors that make their own models, and whose rows describe those most fully.
const MAKERS: &[&str] = &["openai", "anthropic", "gemini", "mistral", "deepseek", "cohere"];

/// What a model takes in a request. `None` means that the table does not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Abilities {
    /// Whether it can reason.
    pub reasons: Option<bool>,
    /// Whether it is known to reason when a request names no level. Only OpenAI's rows tell this.
    pub reasons_unasked: bool,
    /// The levels of reasoning that it is known to refuse.
    pub refused_levels: Vec<Reasoning>,
    /// Whether it takes `temperature` and `top_p` at all.
    pub takes_sampling: Option<bool>,
    /// Whether a Claude model takes a level of effort, in place of a budget of tokens.
    pub thinks_adaptively: Option<bool>,
    /// Whether it can be made to call a tool.
    pub takes_forced_tools: Option<bool>,
    /// The highest `max_tokens` that it takes.
    pub max_output_tokens: Option<u64>,
}

/// One model's row. Any cell may be empty, and is parsed only when it is asked for.
#[derive(Clone, Copy)]
pub(crate) struct CatalogRow(&'static str);

impl CatalogRow {
    /// A binary search of the text itself, so that a process builds no index when it starts.
    pub fn find(vendor: &str, model: &str) -> Option<Self> {
        let mut rows = PARTS.1;
        while !rows.is_empty() {
            let before_middle = &rows.as_bytes()[..rows.len() / 2];
            let start = before_middle.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            let (line, later) = rows[start..].split_once('\n')?;
            match line.split('\t').take(2).cmp([vendor, model]) {
                Ordering::Less => rows = later,
                Ordering::Equal => return Some(Self(line)),
                Ordering::Greater => rows = &rows[..start],
            }
        }
        None
    }

    /// The maker's row for a model, under any name that a gateway or a cloud gives it.
    pub fn of_maker(model: &str) -> Option<Self> {
        let name = makers_name(model);
        let find = |name: &str| MAKERS.iter().find_map(|maker| Self::find(maker, name));
        find(&name).or_else(|| find(without_date(&name)?))
    }

    pub fn window(self) -> Option<usize> {
        self.cell("window").filter(|tokens| *tokens > 0)
    }

    pub fn price(self) -> Option<Price> {
        let long = || Some((self.cell("long_prompt")?, self.rates("long_")?));
        Some(Price { usual: self.rates("")?, long: long() })
    }

    fn rates(self, tier: &str) -> Option<Rates> {
        let per_1k = |kind| Some(self.cell::<f64>(&format!("{tier}{kind}_price"))? / 1000.0);
        Some(Rates {
            prompt_per_1k: per_1k("prompt")?,
            completion_per_1k: per_1k("completion")?,
            cache_read_per_1k: per_1k("cache_read"),
            cache_write_per_1k: per_1k("cache_write"),
        })
    }

    pub fn abilities(self) -> Abilities {
        let refused = self.text("refused_levels").unwrap_or_default();
        let is_refused = |level: &Reasoning| refused.split(',').any(|name| name == level.name());
        Abilities {
            reasons: self.cell("reasons"),
            reasons_unasked: self.cell("reasons") == Some(true) && self.text("default_level") != Some("none"),
            refused_levels: Reasoning::ALL.into_iter().filter(is_refused).collect(),
            takes_sampling: self.cell("sampling"),
            thinks_adaptively: self.cell("adaptive_thinking"),
            takes_forced_tools: self.cell("forced_tools"),
            max_output_tokens: self.cell("max_output").filter(|tokens| *tokens > 0),
        }
    }

    /// Whether the table lists the model, and does not list it for the Responses API.
    pub fn lacks_responses(self) -> bool {
        self.text("endpoint") != Some("responses")
    }

    /// What comes between the host and the protocol's own path, where that depends on the model.
    pub fn path(self) -> Option<&'static str> {
        self.text("path")
    }

    /// The day on which the vendor stops serving the model.
    pub fn retires(self) -> Option<Date> {
        self.cell("retires")
    }

    /// The first model in the line of successors that is still served after `day`.
    pub fn successor(self, day: Date) -> Option<&'static str> {
        let (vendor, mut row) = (self.text("vendor")?, self);
        // The limit ends a loop in the source's data.
        for _ in 0..8 {
            let name = row.text("successor")?;
            match Self::find(vendor, name) {
                Some(next) if next.retires().is_some_and(|retires| retires <= day) => row = next,
                _ => return Some(name),
            }
        }
        None
    }

    fn cell<T: FromStr>(self, column: &str) -> Option<T> {
        self.text(column)?.parse().ok()
    }

    fn text(self, column: &str) -> Option<&'static str> {
        let (_, cell) = PARTS.0.split('\t').zip(self.0.split('\t')).find(|(name, _)| *name == column)?;
        Some(cell).filter(|cell| !cell.is_empty())
    }
}

/// Removes what others add to a name: `anthropic/`, `us.anthropic.`, `ft:`, `:free`, `@20251001` or `-v1:0`.
fn makers_name(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model);
    let mut name = name.strip_prefix("ft:").unwrap_or(name).split([':', '@']).next().unwrap_or(name);
    while let Some((prefix, rest)) = name.split_once('.')
        && prefix.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-')
    {
        name = rest;
    }
    let name = name.to_ascii_lowercase();
    // OpenRouter writes Claude's versions with a dot.
    if name.starts_with("claude") { name.trim_end_matches("-v1").replace('.', "-") } else { name }
}

/// The name of a snapshot's model, if the name ends as `-2026-03-17` or `-20260317` does.
fn without_date(name: &str) -> Option<&str> {
    ["-2026-03-17".len(), "-20260317".len()].into_iter().find_map(|length| {
        let (model, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        date.strip_prefix('-')?.parse::<Date>().is_ok().then_some(model)
    })
}

#[cfg(test)]
mod tests;
