//! The arguments of `test` and `eval`.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct TestArgs {
    /// Files or folders of tests/; the default is all
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// Run only the cases whose names contain this
    #[arg(long, value_name = "TEXT")]
    pub case: Option<String>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Run again whenever a file of the project changes
    #[arg(long)]
    pub watch: bool,
    /// How many cases run at once
    #[arg(long, value_name = "N", default_value = "8")]
    pub jobs: NonZeroUsize,
    /// Write a test that repeats this run, and run it
    #[arg(long, value_name = "RUN", conflicts_with_all = ["names", "case", "watch"])]
    pub from_run: Option<String>,
}

#[derive(clap::Args)]
pub struct EvalArgs {
    /// The NAME of evals/NAME.yaml
    pub name: String,
    /// Run only this variant; may be repeated
    #[arg(long = "variant", value_name = "NAME")]
    pub variants: Vec<String>,
    /// How often each case runs
    #[arg(long, value_name = "N")]
    pub repeats: Option<NonZeroU16>,
    /// Run only the first N cases
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// How many cases run at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub jobs: NonZeroUsize,
    /// Fail if a variant's mean score is below this
    #[arg(long, value_name = "SCORE")]
    pub threshold: Option<f64>,
    /// Compare with an earlier evaluation: its id, `latest`, `previous` or a file, and optionally `:VARIANT`
    #[arg(long, value_name = "EVALUATION")]
    pub baseline: Option<String>,
    /// Fail if a comparison finds a loss that is more than noise
    #[arg(long)]
    pub fail_if_worse: bool,
    /// Also write the results to this .jsonl file, which can be a baseline
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Start anew, even if an unfinished evaluation could go on
    #[arg(long, conflicts_with = "resume")]
    pub fresh: bool,
    /// Go on with this evaluation, and run the cases again that had errors
    #[arg(long, value_name = "EVALUATION")]
    pub resume: Option<String>,
    /// Run nothing, and show this earlier evaluation
    #[arg(long, value_name = "EVALUATION", conflicts_with_all = ["variants", "repeats", "limit", "threshold", "fresh", "resume"])]
    pub show: Option<String>,
    /// Show the score, time and cost of every case
    #[arg(long)]
    pub cases: bool,
    /// Run nothing, and list the earlier evaluations
    #[arg(long, conflicts_with_all = ["variants", "repeats", "limit", "threshold", "fresh", "resume", "show", "baseline", "out"])]
    pub list: bool,
}
