//! The means of an evaluation, and whether it passes.

use indexmap::IndexMap;
use serde::Serialize;

use super::statistics::{ROUNDING, mean};
use super::{Results, Sample};

/// What an evaluation found.
#[derive(Clone, Debug, Serialize)]
pub struct EvaluationSummary {
    /// The evaluation's id.
    pub id: String,
    /// The number of cases.
    pub cases: usize,
    /// How often each case runs.
    pub repeats: u16,
    /// Whether every sample has run.
    #[serde(rename = "finished")]
    pub is_finished: bool,
    /// One for each variant.
    pub variants: Vec<VariantSummary>,
    /// Why the evaluation does not pass. Empty if it does.
    pub failures: Vec<String>,
}

/// What an evaluation found of one variant.
#[derive(Clone, Debug, Serialize)]
pub struct VariantSummary {
    /// The variant's name.
    pub name: String,
    /// The mean over the cases of each case's mean over its scorers and repeats.
    pub score: Option<f64>,
    /// The same for each scorer alone.
    pub scores: IndexMap<String, Option<f64>>,
    /// The number of samples that have run.
    pub samples: usize,
    /// The number of samples whose run failed.
    pub errors: usize,
    /// The mean time of a sample.
    pub duration_ms: Option<f64>,
    /// The mean number of tokens of a sample.
    pub tokens: Option<f64>,
    /// What all the samples cost in US dollars, or `None` if a price is unknown.
    pub cost: Option<f64>,
    /// What judging them cost.
    pub scoring_cost: Option<f64>,
}

impl Results {
    /// The means of each variant, and the thresholds that they miss.
    pub fn summary(&self) -> EvaluationSummary {
        let (header, mut failures) = (&self.header, Vec::new());
        let variants = Vec::from_iter(header.variants.iter().map(|name| self.summary_of(name)));
        if !self.is_finished() {
            failures.push(format!(
                "only {} of {} samples have run",
                self.samples().count(),
                header.keys().count()
            ));
        }
        let unscored = self.samples().filter(|sample| sample.scorer_error.is_some()).count();
        failures
            .extend((unscored > 0).then(|| format!("a scorer gave no score for {unscored} of the samples")));
        for VariantSummary { name, score, scores, samples, errors, .. } in &variants {
            failures
                .extend((*errors > 0 && errors == samples).then(|| format!("every run of `{name}` failed")));
            let of_scorers = header
                .scorers
                .iter()
                .map(|it| (format!(" on `{}`", it.name), scores[&it.name], it.threshold));
            for (what, score, threshold) in
                [(String::new(), *score, header.threshold)].into_iter().chain(of_scorers)
            {
                if let Some((score, threshold)) =
                    score.zip(threshold).filter(|(score, least)| score + ROUNDING < *least)
                {
                    failures.push(format!(
                        "`{name}` scores {score:.3}{what}, below the threshold of {threshold}"
                    ));
                }
            }
        }
        let (id, cases, repeats) = (header.id.clone(), header.cases.len(), header.repeats);
        EvaluationSummary { id, cases, repeats, is_finished: self.is_finished(), variants, failures }
    }

    fn summary_of(&self, variant: &str) -> VariantSummary {
        let samples = Vec::from_iter(self.samples().filter(|sample| sample.variant == variant));
        let names = Vec::from_iter(self.header.scorers.iter().map(|scorer| scorer.name.as_str()));
        let score = |names: &[&str]| {
            mean(self.header.cases.keys().filter_map(|case| self.score_of(variant, case, names)))
        };
        VariantSummary {
            name: variant.to_owned(),
            score: score(&names),
            scores: names.iter().map(|name| ((*name).to_owned(), score(&[name]))).collect(),
            samples: samples.len(),
            errors: samples.iter().filter(|sample| sample.error.is_some()).count(),
            duration_ms: mean(samples.iter().map(|sample| sample.duration_ms)),
            tokens: mean(samples.iter().map(|sample| sample.tokens as f64)),
            cost: samples.iter().map(|sample| sample.cost).sum(),
            scoring_cost: samples.iter().map(|sample| sample.scoring_cost).sum(),
        }
    }

    pub(super) fn repeats_of(&self, variant: &str, case: &str) -> impl Iterator<Item = &Sample> {
        (1..=self.header.repeats)
            .filter_map(move |repeat| self.samples.get(&(variant.to_owned(), case.to_owned(), repeat)))
    }

    /// A case's mean over these scorers and over its repeats.
    pub(super) fn score_of(&self, variant: &str, case: &str, scorers: &[&str]) -> Option<f64> {
        let of_scorer = |name: &&str| {
            mean(self.repeats_of(variant, case).filter_map(|sample| Some(sample.scores.get(*name)?.score)))
        };
        mean(scorers.iter().filter_map(of_scorer))
    }
}
