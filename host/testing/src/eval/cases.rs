//! The samples of one variant case by case, alone or beside those of a baseline.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::Serialize;

use super::{Comparison, Results, Sample};

/// One case, on each side that has run it.
#[derive(Clone, Debug, Serialize)]
pub struct CaseRow<'a> {
    /// The row's id.
    pub case: &'a str,
    /// The start of its message or input.
    pub label: &'a str,
    /// What the baseline made of it.
    pub baseline: Option<CaseSide<'a>>,
    /// What the candidate made of it.
    pub candidate: Option<CaseSide<'a>>,
    /// The change in its score over the scorers that both sides share. It is `None` if the case was not compared.
    pub difference: Option<f64>,
}

/// What one variant made of one case.
#[derive(Clone, Debug, Serialize)]
pub struct CaseSide<'a> {
    /// The mean over its scorers and repeats.
    pub score: Option<f64>,
    /// One for each repeat that has run.
    pub samples: Vec<&'a Sample>,
}

impl Results {
    /// The cases of the variant that the reference named, or else of the first.
    ///
    /// The cases that changed come first, from the largest loss, and then the others, from the lowest score.
    /// `comparison` is what [`Self::compare_one`] gave for `baseline`.
    pub fn cases<'a>(
        &'a self,
        baseline: Option<&'a Self>,
        comparison: Option<&Comparison>,
    ) -> Vec<CaseRow<'a>> {
        let changed = comparison.iter().flat_map(|comparison| &comparison.changed_cases);
        let changes: HashMap<_, _> =
            changed.map(|change| (change.case.as_str(), change.candidate - change.baseline)).collect();
        let ids: IndexSet<&String> =
            [self].into_iter().chain(baseline).flat_map(|results| results.header.cases.keys()).collect();
        let row = |case: &'a String| {
            let (old, new) = (baseline.and_then(|results| results.side(case)), self.side(case));
            let first: &'a Sample = new.as_ref().or(old.as_ref())?.samples[0];
            let is_same_row = baseline
                .is_some_and(|baseline| baseline.header.cases.get(case) == self.header.cases.get(case));
            let is_scored =
                [&old, &new].iter().all(|side| side.as_ref().is_some_and(|side| side.score.is_some()));
            let difference = (comparison.is_some() && is_same_row && is_scored)
                .then(|| changes.get(case.as_str()).copied().unwrap_or(0.0));
            Some(CaseRow { case, label: &first.label, baseline: old, candidate: new, difference })
        };
        let mut rows = Vec::from_iter(ids.into_iter().filter_map(row));
        let rank = |row: &CaseRow| match row.difference.filter(|_| changes.contains_key(row.case)) {
            Some(difference) => difference,
            // A difference is at most 1.
            None => 2.0 + row.candidate.as_ref().map_or(2.0, |side| side.score.unwrap_or(0.0)),
        };
        rows.sort_by(|left, right| rank(left).total_cmp(&rank(right)));
        rows
    }

    /// Returns `None` if the case has not run.
    fn side<'a>(&'a self, case: &'a str) -> Option<CaseSide<'a>> {
        let variant = self.first_variant();
        let samples = Vec::from_iter(self.repeats_of(variant, case));
        let scorers = Vec::from_iter(self.header.scorers.iter().map(|scorer| scorer.name.as_str()));
        (!samples.is_empty()).then(|| CaseSide { score: self.score_of(variant, case, &scorers), samples })
    }
}
