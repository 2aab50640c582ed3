//! Fires the triggers that follow other runs, from the notices that those runs have left.

use serde_json::json;
use tenon_base::{Error, Refusal, Result, digest, throttled};
use tenon_engine::{STOP_NOTICES, StopNotice};
use tenon_journal::{Outcome, Pause, now_us};
use tenon_link::config::Config;
use tenon_project::internals::Firing;
use tenon_store::{Durability, KvWrite, Status};
use tenon_trigger::{TriggerSource, earlier_triggers, run_id};
use tokio::time::sleep;

use super::{RETRY_DELAY, ROUND, occasion};
use crate::{Health, Service};

const NOTICES_A_PAGE: usize = 64;
/// How long servers may have different settings, as they are updated one by one.
const UPDATE_MICROSECONDS: u64 = 3_600_000_000;

impl Service {
    /// Never returns.
    pub(super) async fn follow_stopped_runs(&self) {
        loop {
            let config = self.trigger_settings();
            if config.triggers.values().any(|trigger| matches!(trigger.source, TriggerSource::Run(_)))
                && self.health() == Health::Ok
                && let Err(error) = self.take_notices(&config).await
            {
                throttled!(tracing::error!(
                    "a trigger that follows other runs cannot start its run: {error}"
                ));
                sleep(RETRY_DELAY).await;
            }
            sleep(ROUND).await;
        }
    }

    /// A notice whose run cannot start stays, and does not hold up the others.
    async fn take_notices(&self, config: &Config) -> Result<()> {
        let (mut pages, mut result) = (self.store().kv_pages(STOP_NOTICES, "", NOTICES_A_PAGE), Ok(()));
        while let Some(page) = pages.next().await? {
            let taking = page.iter().map(|(key, json)| self.take_notice(config, key, json));
            result = futures_util::future::join_all(taking).await.into_iter().fold(result, Result::and);
        }
        result
    }

    async fn take_notice(&self, config: &Config, key: &str, json: &[u8]) -> Result<()> {
        match serde_json::from_slice::<StopNotice>(json) {
            Ok(notice) if notice.profile != config.profile() => return Ok(()),
            Ok(notice) if is_for_newer_settings(&notice, config) => return Ok(()),
            Ok(notice) => self.fire_for(config, key, notice).await?,
            Err(_) => {
                tracing::error!(key, "the notice of a stopped run is damaged, so its triggers do not fire")
            }
        }
        Ok(self.store().kv_put(KvWrite::new(STOP_NOTICES, key, None), Durability::Process).await?)
    }

    async fn fire_for(&self, config: &Config, key: &str, notice: StopNotice) -> Result<()> {
        let StopNotice { run_id: stopped, workflow, status, error, questions, triggers, .. } = notice;
        // A failed run's journal is left unread, because reading it may be what crashed the last server.
        let outcome = match status {
            Status::Failed => None,
            _ => match self.project().outcome(&stopped).await {
                Err(Error::Refused(Refusal::Missing, _)) => None,
                read => Some(read?),
            },
        };
        let Outcome { reply, pauses, .. } =
            outcome.unwrap_or_else(|| Outcome::empty(stopped.clone(), status));
        let pauses: Vec<_> = pauses.into_iter().filter(Pause::is_question).collect();
        // The questions may have been answered since.
        if status == Status::Paused && !pauses.iter().any(|pause| questions.contains(&pause.id)) {
            return Ok(());
        }
        let details = json!({ "run_id": stopped, "workflow": workflow, "error": error, "reply": reply, "pauses": pauses });
        let (earlier, mut result) = (earlier_triggers(&stopped), Ok(()));
        for name in triggers.iter().map(String::as_str) {
            let Some(trigger) =
                config.triggers.get(name).filter(|trigger| trigger.watches(&workflow, status))
            else {
                continue;
            };
            if earlier.contains(&name) {
                tracing::warn!(
                    run_id = stopped,
                    "the trigger `{name}` led to this run, so it does not fire again"
                );
                continue;
            }
            let id = run_id(&[&earlier[..], &[name]].concat(), occasion(&digest(key)));
            match self.fire_durably(Firing::new(name, trigger, id, details.clone())).await {
                // Trying again would not change the input.
                Err(error @ Error::Refused(Refusal::Invalid | Refusal::TooLarge, _)) => {
                    tracing::error!(run_id = stopped, "the trigger `{name}` cannot follow this run: {error}");
                }
                fired => result = result.and(fired),
            }
        }
        result
    }
}

/// Whether the notice names a trigger that another server may have already.
fn is_for_newer_settings(notice: &StopNotice, config: &Config) -> bool {
    now_us() < notice.time + UPDATE_MICROSECONDS
        && !notice.triggers.iter().all(|name| config.triggers.contains_key(name.as_str()))
}
