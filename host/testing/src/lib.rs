//! Tests and evaluations of a project.
//!
//! Both run *cases* (`case.rs`) on the real engine. Each case gets a store in memory, and mocks that answer
//! for the outside world (`mocks.rs`). What the run did is gathered as one JSON value (`runner.rs`), which a
//! test compares with patterns, and an evaluation gives to scorers.

#![recursion_limit = "256"]

mod answers;
mod case;
mod diff;
pub mod eval;
mod files;
mod junit;
mod mocks;
mod pattern;
mod record;
mod replies;
mod runner;
mod scratch;
mod suite;
mod watch;
mod yaml;

pub use self::record::{RecordedCase, record_case};
pub use self::suite::{CaseFailure, CaseResult, Suite, TestFilter, TestReport};
pub use self::watch::Watcher;
