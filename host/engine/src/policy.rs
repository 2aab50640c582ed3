//! What the settings allow a run: its permissions, and its limits on spending, memory and steps.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tenon_base::{Fault, QualifiedName, fault, lock};
use tenon_link::Bundled;
use tenon_link::config::{BundlePermission, Config};

use crate::Run;

impl Run {
    /// Reads the settings afresh, so that a revoked grant or an unreadable file stops the very next effect.
    pub(crate) fn current_config(&self) -> Result<Arc<Config>, Fault> {
        self.environment.config.current().map_err(|problem| fault!(Config, problem.to_string()))
    }

    /// Refuses, in a trial, an action that no canned reply can replace. `action` completes "may not …".
    pub(crate) fn check_is_no_trial(&self, action: &str) -> Result<(), Fault> {
        if self.trial_writes.is_none() {
            return Ok(());
        }
        Err(fault!(Denied,
            "a call with canned replies may not {action}, since that would be real";
            "to allow it, leave out `--http`"
        ))
    }

    pub(crate) fn bundle(&self) -> Option<&Bundled> {
        self.program.pin.bundle.as_ref()
    }

    /// Fails if the program is a bundle, and the operator has not allowed the bundle to use this resource.
    pub(crate) fn check_bundle_permission(&self, loan: BundlePermission) -> Result<(), Fault> {
        self.bundle().map_or(Ok(()), |bundle| self.current_config()?.check_bundle_permission(bundle, loan))
    }

    /// Prefixes a name with the program's bundle, if any, for looking up grants and stored data.
    pub(crate) fn own_name(&self, name: String) -> QualifiedName {
        match self.bundle() {
            Some(bundle) => QualifiedName::in_bundle(&bundle.key, &name),
            None => QualifiedName::parse(name),
        }
    }

    /// Refuses another model call once the run has reached `max_tokens` or `max_cost`, or its tenant a quota.
    pub(crate) fn check_spending(&self, config: &Config) -> Result<(), Fault> {
        let (daily, monthly) = config.author_policy.spending();
        self.environment.meters.iter().try_for_each(|meters| meters.spending.check(daily, monthly))?;
        let (usage, (max_tokens, max_cost)) = (*lock(&self.usage), config.max_spending());
        let (cause, remedy) = match (usage.cost, max_cost) {
            _ if max_tokens.is_some_and(|most| usage.total_tokens() >= most) => {
                (format!("has used {} tokens", usage.total_tokens()), "raise `max_tokens` under [limits]")
            }
            (Some(cost), Some(most)) if cost >= most => {
                (format!("has cost ${cost:.6}"), "raise `max_cost` under [limits]")
            }
            (None, most) if most.is_some() || config.author_policy.limits_cost() => (
                "has used a model of unknown price, so `max_cost` or a quota of cost cannot hold".to_owned(),
                "before the next run, give the provider its `prices`",
            ),
            _ => return Ok(()),
        };
        Err(fault!(Budget, "the run {cause}"; "{remedy} in tenon.toml"))
    }

    /// Refuses more work to a run whose memory, journal or disk space is over its limit.
    pub(crate) fn check_capacity(&self) -> Result<(), Fault> {
        self.check_journal(0)?;
        self.environment.meters.iter().try_for_each(|meters| meters.disk.check_run())?;
        self.memory.grow(0)
    }

    /// Fails if `more` bytes of values would make the journal too large to read back.
    pub(crate) fn check_journal(&self, more: usize) -> Result<(), Fault> {
        self.mode.journal().map_or(Ok(()), |journal| {
            // The JSON text of values is seldom longer than their size in memory.
            self.memory.check_journal(journal.length() + more, journal.parsed_size() + more)
        })
    }

    /// Lets other runs go first, before work that reads the run's memory at most `passes` times.
    pub(crate) fn give_way(&self, passes: usize) -> impl Future<Output = ()> {
        self.scheduler.give_way(self.memory.bytes().saturating_mul(passes))
    }

    /// A step is counted when it begins, so that branches cannot overshoot together.
    pub(crate) fn count_step(&self) -> Result<(), Fault> {
        if self.steps.fetch_add(1, Ordering::Relaxed) < self.max_steps || !self.mode.applies_current_policy()
        {
            return Ok(());
        }
        Err(fault!(StepLimit,
            "the run took more than {} steps", self.max_steps;
            "to allow more, raise `max_steps` under [limits] in tenon.toml"
        ))
    }
}
