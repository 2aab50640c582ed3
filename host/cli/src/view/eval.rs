//! The results of evaluations.

use tenon::testing::eval::{Comparison, EvaluationSummary, Results, Sample, ScoreChange, Verdict};

use super::{STRONG, brief, count, error, print_styled, table, warning};

/// Longer lists are cut to this, unless every case is asked for.
const FEW: usize = 10;

pub fn show(results: &Results, summary: &EvaluationSummary, comparisons: &[Comparison], all_cases: bool) {
    let most = if all_cases { usize::MAX } else { FEW };
    let (cases, repeats) = (count(summary.cases, "case"), count(summary.repeats.into(), "run"));
    print_styled(&format!("Evaluation {}: {cases}, {repeats} of each\n\n", brief(&summary.id, 80)));
    let variants = summary.variants.iter().map(|it| {
        let scores = it.scores.iter().map(|(name, mean)| format!("{name} {}", score(*mean)));
        let (errors, tokens) = (it.errors.to_string(), format!("{:.0}", it.tokens.unwrap_or_default()));
        let (time, scores) = (seconds(it.duration_ms.unwrap_or_default()), Vec::from_iter(scores).join(", "));
        [
            it.name.clone(),
            score(it.score),
            errors,
            time,
            tokens,
            dollars(it.cost),
            dollars(it.scoring_cost),
            scores,
        ]
    });
    table(
        ["VARIANT", "SCORE", "ERRORS", "TIME/RUN", "TOKENS/RUN", "COST", "JUDGING", "SCORERS"],
        variants.collect(),
        "",
    );

    let mut shown = Vec::from_iter(
        results.samples().filter(|it| all_cases || it.mean_score().is_none_or(|mean| mean < 1.0)),
    );
    if !all_cases {
        shown.sort_by(|left, right| {
            left.mean_score().unwrap_or(0.0).total_cmp(&right.mean_score().unwrap_or(0.0))
        });
    }
    if !shown.is_empty() {
        print_styled(if all_cases { "" } else { "\nThe lowest scores (--cases shows all):" });
        table(
            ["CASE", "VARIANT", "SCORE", "TIME", "COST", "INPUT", "WHY"],
            shown.into_iter().take(most).map(row).collect(),
            "",
        );
    }
    comparisons.iter().for_each(|it| comparison(it, most));
    if let Some(cause) = results.samples().find_map(|it| it.error.as_ref().or(it.scorer_error.as_ref())) {
        warning(format_args!(
            "to run the cases with errors again, add `--resume {}`. The first error: {cause}",
            summary.id
        ));
    }
    summary.failures.iter().for_each(error);
}

fn row(sample: &Sample) -> [String; 7] {
    let lowest = sample
        .scores
        .iter()
        .filter(|(_, it)| it.score < 1.0)
        .min_by(|(_, left), (_, right)| left.score.total_cmp(&right.score));
    let reason =
        lowest.map(|(name, it)| format!("{name}: {}", it.reason.as_deref().unwrap_or("no reason is given")));
    let why = sample
        .error
        .clone()
        .or(sample.scorer_error.clone())
        .or(reason)
        .unwrap_or_default()
        .replace('\n', " ");
    let (time, cost) = (seconds(sample.duration_ms), dollars(sample.cost));
    [
        sample.case.clone(),
        sample.variant.clone(),
        score(sample.mean_score()),
        time,
        cost,
        brief(&sample.label, 40),
        brief(&why, 100),
    ]
}

fn comparison(it: &Comparison, most: usize) {
    let (candidate, baseline, cases) =
        (brief(&it.candidate, 80), brief(&it.baseline, 80), count(it.overall.cases, "case"));
    print_styled(&format!("\n{STRONG}{candidate} against {baseline}{STRONG:#}, on {cases}:"));
    let scorers =
        it.scorers.iter().map(|(name, change)| (name.as_str(), change)).filter(|_| it.scorers.len() > 1);
    let changes = [("(all)", &it.overall)].into_iter().chain(scorers).map(change_row);
    table(["SCORER", "BASELINE", "CANDIDATE", "CHANGE", "95% INTERVAL", "VERDICT"], changes.collect(), "");
    if !it.changed_cases.is_empty() {
        let worse = it.changed_cases.iter().filter(|case| case.candidate < case.baseline).count();
        print_styled(&format!(
            "\n{} got worse, and {} got better:",
            count(worse, "case"),
            it.changed_cases.len() - worse
        ));
        let rows = it.changed_cases.iter().take(most).map(|case| {
            [case.case.clone(), score(Some(case.baseline)), score(Some(case.candidate)), case.label.clone()]
        });
        table(["CASE", "BASELINE", "CANDIDATE", "INPUT"], rows.collect(), "");
    }
    if it.skipped_cases > 0 {
        warning(format_args!(
            "not compared, since changed or on one side only: {}",
            count(it.skipped_cases, "case")
        ));
    }
    if !it.skipped_scorers.is_empty() {
        warning(format_args!(
            "not compared, since changed or on one side only: {}",
            it.skipped_scorers.join(", ")
        ));
    }
}

fn change_row((name, change): (&str, &ScoreChange)) -> [String; 6] {
    let verdict = match change.verdict {
        Verdict::Better => "better",
        Verdict::Worse => "worse",
        Verdict::WithinNoise => "within noise",
        Verdict::TooFewCases => "too few cases to tell",
    };
    let interval = change.interval.map_or("-".to_owned(), |[low, high]| format!("{low:+.3} to {high:+.3}"));
    let (baseline, candidate) = (score(Some(change.baseline)), score(Some(change.candidate)));
    [name.to_owned(), baseline, candidate, format!("{:+.3}", change.difference), interval, verdict.to_owned()]
}

pub fn score(score: Option<f64>) -> String {
    score.map_or("-".to_owned(), |score| format!("{score:.3}"))
}

fn seconds(milliseconds: f64) -> String {
    format!("{:.2} s", milliseconds / 1000.0)
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".to_owned(), |cost| format!("${:.4}", cost.abs()))
}
