//! What the settings allow a run: its permissions, and its limits on spending, memory and steps.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tenon_base::{Fault, FaultKind, QualifiedName, lock};
use tenon_link::Bundled;
use tenon_link::config::{Config, Loan};

use crate::Run;

impl Run {
    /// A revoked grant stops the very next effect, and so does a file that cannot be read.
    pub(crate) fn current_config(&self) -> Result<Arc<Config>, Fault> {
        self.environment
            .config
            .current()
            .map_err(|problem| Fault::new(FaultKind::Config, problem.to_string()))
    }

    /// Refuses a trial what no canned reply can stand in for. `action` follows "may not".
    pub(crate) fn check_is_no_trial(&self, action: &str) -> Result<(), Fault> {
        if self.trial_writes.is_none() {
            return Ok(());
        }
        let message = format!(
            "a call with canned replies may not {action}, since that would be real; to allow it, leave out `--http`"
        );
        Err(Fault::new(FaultKind::Denied, message))
    }

    pub(crate) fn bundle(&self) -> Option<&Bundled> {
        self.program.pin.bundle.as_ref()
    }

    /// Refuses a bundle what the operator has not lent it.
    pub(crate) fn check_loan(&self, loan: Loan) -> Result<(), Fault> {
        self.bundle().map_or(Ok(()), |bundle| self.current_config()?.check_loan(bundle, loan))
    }

    /// The name that something of this program's is granted or kept under.
    pub(crate) fn own_name(&self, name: String) -> QualifiedName {
        match self.bundle() {
            Some(bundle) => QualifiedName::in_bundle(&bundle.key, &name),
            None => QualifiedName::parse(name),
        }
    }

    /// Refuses a further call of a model once the run has used what it may.
    pub(crate) fn check_spending(&self, config: &Config) -> Result<(), Fault> {
        let (usage, (max_tokens, max_cost)) = (*lock(&self.usage), config.max_spending());
        let (cause, remedy) = match (usage.cost, max_cost) {
            _ if max_tokens.is_some_and(|most| usage.total_tokens() >= most) => {
                (format!("has used {} tokens", usage.total_tokens()), "raise `max_tokens` under [limits]")
            }
            (Some(cost), Some(most)) if cost >= most => {
                (format!("has cost ${cost:.6}"), "raise `max_cost` under [limits]")
            }
            (None, Some(_)) => (
                "has used a model of unknown price, so `max_cost` cannot hold".to_owned(),
                "before the next run, give the provider its `prices`",
            ),
            _ => return Ok(()),
        };
        Err(Fault::new(FaultKind::Budget, format!("the run {cause}; {remedy} in tenon.toml")))
    }

    /// Refuses further work to a run that holds, or has recorded, more than it may.
    pub(crate) fn check_capacity(&self) -> Result<(), Fault> {
        self.check_journal(0)?;
        self.memory.grow(0)
    }

    /// Refuses to record values of this size if the journal could then not be read.
    pub(crate) fn check_journal(&self, more: usize) -> Result<(), Fault> {
        self.mode.journal().map_or(Ok(()), |journal| {
            // Their text is seldom longer than they are.
            self.memory.check_journal(journal.length() + more, journal.parsed_size() + more)
        })
    }

    /// Comes before work that goes through what the run holds, at most this often.
    pub(crate) fn give_way(&self, passes: usize) -> impl Future<Output = ()> {
        self.scheduler.give_way(self.memory.bytes().saturating_mul(passes))
    }

    /// A step is counted when it begins, so that branches cannot overshoot together.
    pub(crate) fn count_step(&self) -> Result<(), Fault> {
        if self.steps.fetch_add(1, Ordering::Relaxed) < self.max_steps || !self.mode.applies_current_policy()
        {
            return Ok(());
        }
        let message = format!(
            "the run took more than {} steps; to allow more, raise `max_steps` under [limits] in tenon.toml",
            self.max_steps
        );
        Err(Fault::new(FaultKind::StepLimit, message))
    }
}
