//! Runs the samples that an evaluation still lacks.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tenon_base::{Result, refused};
use tenon_graph::{abridged, text_of};
use tenon_link::Kind;

use super::definition::OWN_RULE;
use super::results::{ResultsWriter, SampleKey};
use super::scorer::score_of_rule;
use super::{Evaluation, Results, Sample, Score};
use crate::case::Case;
use crate::runner::{Observed, spawned};
use crate::suite::{milliseconds, why_it_stopped};

const MAX_LABEL_CHARS: usize = 80;

/// How far an evaluation has come.
pub struct EvaluationProgress<'a> {
    /// The evaluation's id.
    pub id: &'a str,
    /// The number of samples that are stored.
    pub done: usize,
    /// The number of samples in all.
    pub total: usize,
    /// The sample that has just finished, or `None` at the start.
    pub sample: Option<&'a Sample>,
}

impl Evaluation {
    /// The latest evaluation of the same data and definitions, if it has samples left to run.
    pub fn unfinished(&self) -> Option<Results> {
        let (project, name) = (&self.project, &self.header.name);
        let mut stored = Results::ids(project, name)
            .into_iter()
            .rev()
            .filter_map(|id| Results::open(project, name, &id).ok());
        stored
            .find(|results| results.header.fingerprint == self.header.fingerprint)
            .filter(|results| !results.is_finished())
    }

    /// Runs `jobs` samples at a time, and stores each as it finishes, so the future may be dropped at any time.
    ///
    /// With `resumed`, only the samples that it lacks or that had an error are run. The results are unfinished if
    /// `max_cost` was reached.
    pub async fn run(
        self,
        resumed: Option<&Results>,
        jobs: NonZeroUsize,
        mut on_progress: impl FnMut(EvaluationProgress),
    ) -> Result<Results> {
        let mut writer = match resumed.map(|results| &results.header) {
            Some(header) if header.fingerprint != self.header.fingerprint => {
                return Err(refused!(Conflict,
                    "evaluation {} had other data, definitions, settings or options", header.id; "start a new one"
                ));
            }
            Some(header) => ResultsWriter::reopen(&self.project, header)?,
            None => ResultsWriter::create(&self.project, self.header.clone())?,
        };
        writer.results.header.threshold = self.header.threshold;
        let is_sound = |sample: &Sample| sample.error.is_none() && sample.scorer_error.is_none();
        let lacking = self.header.keys().filter(|key| !writer.results.samples.get(key).is_some_and(is_sound));
        let mut lacking = Vec::from_iter(lacking).into_iter();
        let (id, total) = (writer.results.id().to_owned(), self.header.keys().count());
        let mut done = total - lacking.len();
        on_progress(EvaluationProgress { id: &id, done, total, sample: None });

        let cost_of = |sample: &Sample| Some(sample.cost? + sample.scoring_cost?);
        let mut spent: Option<f64> = writer.results.samples.values().map(cost_of).sum();
        let (evaluation, mut running) = (Arc::new(self), FuturesUnordered::new());
        loop {
            let may_spend = evaluation.max_cost.is_none_or(|most| spent.is_some_and(|spent| spent < most));
            let next = lacking.by_ref().take(if may_spend { jobs.get() - running.len() } else { 0 });
            running.extend(next.map(|key| spawned(evaluation.clone().sample(key).boxed())));
            let Some(sample) = running.next().await else { break };
            (done, spent) = (done + 1, spent.zip(cost_of(&sample)).map(|(spent, more)| spent + more));
            writer.add(sample.clone())?;
            on_progress(EvaluationProgress { id: &id, done, total, sample: Some(&sample) });
        }
        match spent {
            None if done < total => Err(refused!(Invalid,
                "a model has no known price, so `max_cost` cannot hold";
                "give its provider `prices` in tenon.toml, or remove `max_cost`"
            )),
            _ => Ok(writer.results),
        }
    }

    async fn sample(self: Arc<Self>, (variant, id, repeat): SampleKey) -> Sample {
        let row = self.header.cases.get_index_of(&id).expect("the key is one of the header's");
        let own =
            self.variants.iter().find(|own| own.name == variant).expect("the key is one of the header's");
        let case = &own.cases[row];
        let (label, free) = (label_of(case), Some(0.0));
        let mut sample =
            Sample { variant, case: id, repeat, label, cost: free, scoring_cost: free, ..Sample::default() };
        let output = match own.runner.run(case.clone()).await {
            Ok(Observed { value, gaps, usage, duration, .. }) => {
                (sample.duration_ms, sample.tokens, sample.cost) =
                    (milliseconds(duration), usage.total_tokens, usage.estimated_cost);
                let kind = case.target.as_ref().map(|target| target.kind);
                sample.output = value[if kind == Some(Kind::Tool) { "result" } else { "reply" }].clone();
                match gaps.into_iter().next() {
                    Some(gap) => Err(gap),
                    None if value["status"] == "failed" && !case.may_fail() => {
                        Err(format!("the run failed{}", why_it_stopped(&value)))
                    }
                    None => Ok(value),
                }
            }
            Err(error) => Err(error.to_string()),
        };
        let zero = || Score { score: 0.0, reason: None };
        // A paused run has no reply yet, which alone would look like a wrong answer.
        let pause = output.as_ref().ok().filter(|value| value["status"] == "paused").map(why_it_stopped);
        let with_pause = |score: Score| match (&pause, score.reason) {
            (Some(why), Some(reason)) => {
                Score { reason: Some(format!("the run paused{why}\n{reason}")), ..score }
            }
            (_, reason) => Score { reason, ..score },
        };
        for scorer in &self.scorers {
            let (score, usage) = match &output {
                Ok(output) => scorer.score(&self.scoring, &self.rows[row], output).await,
                Err(_) => (Ok(zero()), None),
            };
            let cost = usage.map_or(free, |usage| usage.estimated_cost);
            sample.scoring_cost = sample.scoring_cost.zip(cost).map(|(total, more)| total + more);
            match score {
                Ok(score) => _ = sample.scores.insert(scorer.name.clone(), with_pause(score)),
                Err(cause) => {
                    sample.scorer_error = Some(format!("the scorer `{}` gave no score: {cause}", scorer.name))
                }
            }
        }
        if !case.expect.is_empty() {
            let score =
                output.as_ref().map_or_else(|_| zero(), |output| score_of_rule(&case.expectation(), output));
            sample.scores.insert(OWN_RULE.to_owned(), with_pause(score));
        }
        Sample { error: output.err(), ..sample }
    }
}

fn label_of(case: &Case) -> String {
    let input =
        case.message.as_deref().map(Into::into).or(case.input.clone()).unwrap_or_else(|| json!(case.state));
    abridged(&text_of(&input), MAX_LABEL_CHARS).into_owned()
}
