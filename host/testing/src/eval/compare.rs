//! Compares two variants, or two evaluations, case by case.

use indexmap::IndexMap;
use serde::Serialize;
use tenon_base::{Result, refused};

use super::Results;
use super::statistics::{Estimate, ROUNDING, estimate, mean};

/// How often noise may be taken for a difference.
const ALPHA: f64 = 0.05;

/// How a candidate differs from a baseline, on the cases and scorers that they share.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The baseline's name.
    pub baseline: String,
    /// The candidate's name.
    pub candidate: String,
    /// The change in the mean over all scorers.
    pub overall: ScoreChange,
    /// The change for each scorer. The intervals are widened so that all hold together (Bonferroni).
    pub scorers: IndexMap<String, ScoreChange>,
    /// The cases whose score changed, the largest loss first.
    pub changed_cases: Vec<CaseChange>,
    /// The number of cases that only one side has, or whose rows differ.
    pub skipped_cases: usize,
    /// The scorers that only one side has, or that differ.
    pub skipped_scorers: Vec<String>,
}

/// The change in a mean score.
#[derive(Clone, Debug, Serialize)]
pub struct ScoreChange {
    /// The number of cases that were compared.
    pub cases: usize,
    /// The baseline's mean.
    pub baseline: f64,
    /// The candidate's mean.
    pub candidate: f64,
    /// The candidate's mean less the baseline's.
    pub difference: f64,
    /// The 95% confidence interval of the difference, unless there are too few cases for one.
    pub interval: Option<[f64; 2]>,
    /// The two-sided p-value of the paired permutation test.
    pub p_value: f64,
    /// What the test allows one to say.
    pub verdict: Verdict,
}

/// Whether a difference is more than noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The gain is more than noise.
    Better,
    /// The loss is more than noise.
    Worse,
    /// Noise could explain the difference. This does not show that the two are equal.
    WithinNoise,
    /// With so few cases, no difference could be told from noise.
    TooFewCases,
}

/// The change in one case's mean score.
#[derive(Clone, Debug, Serialize)]
pub struct CaseChange {
    /// The row's id.
    pub case: String,
    /// The start of its message or input.
    pub label: String,
    /// The baseline's score.
    pub baseline: f64,
    /// The candidate's score.
    pub candidate: f64,
}

type Side<'a> = (&'a Results, &'a str);

impl Results {
    /// Compares each later variant with the first.
    pub fn compare_variants(&self) -> Vec<Comparison> {
        let (first, others) = self.header.variants.split_first().expect("an evaluation has a variant");
        others.iter().filter_map(|other| compare((self, first), (self, other))).collect()
    }

    /// Compares these results with earlier ones. Variants are paired by name, unless a side has or names only one.
    pub fn compare_with(&self, baseline: &Self) -> Result<Vec<Comparison>> {
        let (earlier, later) = (baseline.compared_variants(), self.compared_variants());
        let pairs = earlier.iter().flat_map(|old| later.iter().map(move |new| (*old, *new)));
        let pairs = pairs.filter(|(old, new)| old == new || earlier.len() == 1 || later.len() == 1);
        let comparisons =
            Vec::from_iter(pairs.filter_map(|(old, new)| compare((baseline, old), (self, new))));
        if comparisons.is_empty() {
            return Err(refused!(Invalid,
                "evaluations {} and {} share no variant, or no unchanged case and scorer", baseline.id(), self.id();
                "name a variant as in ID:VARIANT, or run the baseline again"
            ));
        }
        Ok(comparisons)
    }

    /// The variant that the reference named, or else the first.
    pub(super) fn first_variant(&self) -> &str {
        self.chosen.as_ref().unwrap_or(&self.header.variants[0])
    }

    /// Compares one variant of each side, or returns `None` if the two have nothing in common.
    pub fn compare_one(&self, baseline: &Self) -> Option<Comparison> {
        compare((baseline, baseline.first_variant()), (self, self.first_variant()))
    }

    fn compared_variants(&self) -> Vec<&str> {
        let is_chosen = |name: &&String| self.chosen.as_ref().is_none_or(|chosen| chosen == *name);
        self.header.variants.iter().filter(is_chosen).map(String::as_str).collect()
    }
}

/// Returns `None` if the sides have nothing in common.
fn compare((old, old_variant): Side, (new, new_variant): Side) -> Option<Comparison> {
    let is_in = |results: &Results, name: &str, digest: &str| {
        results.header.scorers.iter().any(|it| it.name == name && it.digest == digest)
    };
    let all = new.header.scorers.iter().chain(&old.header.scorers);
    let all: IndexMap<_, _> = all
        .map(|it| (it.name.as_str(), is_in(old, &it.name, &it.digest) && is_in(new, &it.name, &it.digest)))
        .collect();
    let (shared, skipped): (Vec<&str>, Vec<&str>) = all.keys().partition(|name| all[*name]);
    let cases = Vec::from_iter(
        new.header
            .cases
            .iter()
            .filter(|(id, digest)| old.header.cases.get(*id) == Some(digest))
            .map(|(id, _)| id),
    );
    // A scorer counts for a case only if it scored both sides.
    let pair = |case: &str, scorers: &[&str]| {
        let both = |name: &&str| {
            old.score_of(old_variant, case, &[name]).zip(new.score_of(new_variant, case, &[name]))
        };
        let scores = Vec::from_iter(scorers.iter().filter_map(both));
        mean(scores.iter().map(|(old, _)| *old)).zip(mean(scores.iter().map(|(_, new)| *new)))
    };
    let change = |scorers: &[&str], alpha| {
        score_change(&Vec::from_iter(cases.iter().filter_map(|case| pair(case, scorers))), alpha)
    };
    let overall = change(&shared, ALPHA)?;
    let of_scorer = |name: &&str| Some(((*name).to_owned(), change(&[name], ALPHA / shared.len() as f64)?));
    let mut changed_cases = Vec::from_iter(cases.iter().filter_map(|case| {
        let (baseline, candidate) = pair(case, &shared).filter(|(old, new)| (new - old).abs() > ROUNDING)?;
        let label = new.repeats_of(new_variant, case).next()?.label.clone();
        Some(CaseChange { case: (*case).clone(), label, baseline, candidate })
    }));
    changed_cases.sort_by(|left, right| {
        (left.candidate - left.baseline).total_cmp(&(right.candidate - right.baseline))
    });
    let only_old = old.header.cases.keys().filter(|id| !new.header.cases.contains_key(*id)).count();
    let name = |results: &Results, variant: &str| match old.id() == new.id() {
        true => variant.to_owned(),
        false => format!("{}:{variant}", results.id()),
    };
    Some(Comparison {
        baseline: name(old, old_variant),
        candidate: name(new, new_variant),
        skipped_cases: new.header.cases.len() + only_old - overall.cases,
        skipped_scorers: skipped.into_iter().map(str::to_owned).collect(),
        scorers: shared.iter().filter_map(of_scorer).collect(),
        overall,
        changed_cases,
    })
}

fn score_change(pairs: &[(f64, f64)], alpha: f64) -> Option<ScoreChange> {
    let (baseline, candidate) =
        (mean(pairs.iter().map(|(old, _)| *old))?, mean(pairs.iter().map(|(_, new)| *new))?);
    let Estimate { mean, p_value, interval } =
        estimate(&Vec::from_iter(pairs.iter().map(|(old, new)| new - old)), alpha);
    let verdict = match interval {
        None => Verdict::TooFewCases,
        Some([low, _]) if low > 0.0 => Verdict::Better,
        Some([_, high]) if high < 0.0 => Verdict::Worse,
        Some(_) => Verdict::WithinNoise,
    };
    // Equal differences give an interval of no width. Yet this share of all cases could differ by a whole
    // score, and be missed by so small a sample. The verdict stands, so no bound moves past 0.
    let unseen = 1.0 - alpha.powf(1.0 / pairs.len() as f64);
    let (least, most) = (
        if verdict == Verdict::Better { 0.0 } else { -1.0 },
        if verdict == Verdict::Worse { 0.0 } else { 1.0 },
    );
    let interval =
        interval.map(|[low, high]| [low.min(mean - unseen).max(least), high.max(mean + unseen).min(most)]);
    Some(ScoreChange {
        cases: pairs.len(),
        baseline,
        candidate,
        difference: mean,
        interval,
        p_value,
        verdict,
    })
}
