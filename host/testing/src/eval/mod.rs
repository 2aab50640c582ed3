//! Evaluations, which score what real models make of a data set.
//!
//! An [`Evaluation`] is read from `evals/NAME.yaml`. Running it appends one [`Sample`] for each variant, case
//! and repeat to a file of [`Results`], from which it can resume. An [`EvaluationSummary`] and a [`Comparison`] are
//! computed from those files alone.

mod background;
mod cases;
mod compare;
mod data;
mod definition;
mod edits;
mod results;
mod run;
mod scorer;
mod statistics;
mod summary;

pub use self::background::{BackgroundEvaluations, BackgroundProgress};
pub use self::cases::{CaseRow, CaseSide};
pub use self::compare::{CaseChange, Comparison, ScoreChange, Verdict};
pub(crate) use self::data::check_rows;
pub use self::definition::{EvalOptions, Evaluation, EvaluationPlan};
pub(crate) use self::definition::{FOLDER, file_of};
pub use self::results::{Results, Sample, Score};
pub use self::run::EvaluationProgress;
pub use self::summary::{EvaluationSummary, VariantSummary};
