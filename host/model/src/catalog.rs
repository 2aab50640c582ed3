//! What is known of the vendors' models, from a table that `scripts/update-models` writes.

use std::collections::HashMap;
use std::sync::LazyLock;

use tenon_graph::Reasoning;

use crate::Price;

const TABLE: &str = include_str!("../data/models.tsv");

/// The rest of each row, by its vendor and its model. Cells are parsed only when they are asked for.
static ROWS: LazyLock<HashMap<(&str, &str), &str>> = LazyLock::new(|| {
    let split = |line: &'static str| {
        let mut cells = line.splitn(3, '\t');
        Some(((cells.next()?, cells.next()?), cells.next()?))
    };
    TABLE.lines().filter_map(split).collect()
});

/// What a model takes in a request. `None` means that the table does not say.
#[derive(Clone, Debug, Default)]
#[expect(dead_code)]
pub(crate) struct Abilities {
    /// Whether it can reason.
    pub reasons: Option<bool>,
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

/// One model's row. Any cell may be empty.
pub(crate) struct Row(&'static str);

impl Row {
    pub fn find(vendor: &str, model: &str) -> Option<Self> {
        let rows: &HashMap<(&str, &str), &'static str> = &ROWS;
        rows.get(&(vendor, model)).copied().map(Self)
    }

    pub fn window(&self) -> Option<usize> {
        self.cell("window").filter(|tokens| *tokens > 0)
    }

    pub fn price(&self) -> Option<Price> {
        let per_1k = |column| self.cell::<f64>(column).map(|per_million| per_million / 1000.0);
        Some(Price { prompt_per_1k: per_1k("prompt_price")?, completion_per_1k: per_1k("completion_price")? })
    }

    fn cell<T: std::str::FromStr>(&self, column: &str) -> Option<T> {
        let header = ROWS.get(&("vendor", "model"))?;
        let (_, cell) = header.split('\t').zip(self.0.split('\t')).find(|(name, _)| *name == column)?;
        cell.parse().ok()
    }
}
