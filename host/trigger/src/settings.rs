//! The `[triggers.NAME]` table.

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Map, Value};
use tenon_store::Status;

use crate::{Missed, Overlap, Schedule, Times, Verifier};

/// Most senders give up after 30 seconds.
const DEFAULT_WAIT_MS: u32 = 25_000;

#[derive(Clone, Deserialize)]
#[serde(try_from = "TriggerSettings")]
pub struct Trigger {
    pub target: Target,
    pub state: Map<String, Value>,
    pub timezone: Option<String>,
    pub source: Source,
}

#[derive(Clone)]
pub enum Target {
    Workflow(String),
    /// An event, whose name and key are templates over the request. Only a webhook sends one.
    Event {
        name: String,
        key: String,
    },
}

#[derive(Clone)]
pub enum Source {
    Schedule(Schedule),
    Webhook(Webhook),
    Run(RunWatch),
}

#[derive(Clone)]
pub struct Webhook {
    pub verifier: Verifier,
    /// How long to wait for the run's reply, if the sender is to get it.
    pub reply_within: Option<Duration>,
}

#[derive(Clone)]
pub struct RunWatch {
    pub status: Status,
    /// The workflows whose runs count. `None` means all but the trigger's own.
    pub workflows: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TriggerSettings {
    workflow: Option<String>,
    event: Option<String>,
    key: Option<String>,
    #[serde(default)]
    state: Map<String, Value>,
    timezone: Option<String>,
    cron: Option<String>,
    every: Option<String>,
    missed: Option<Missed>,
    overlap: Option<Overlap>,
    verify: Option<Verifier>,
    respond: Option<Respond>,
    wait_ms: Option<NonZeroU32>,
    on: Option<On>,
    watch: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Respond {
    Accepted,
    Reply,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum On {
    Failed,
    Paused,
    Completed,
}

impl Trigger {
    /// The workflow that the trigger starts, unless it sends an event.
    pub fn workflow(&self) -> Option<&str> {
        if let Target::Workflow(name) = &self.target { Some(name) } else { None }
    }

    /// Whether a run of `workflow` that has stopped with this status fires the trigger.
    pub fn watches(&self, workflow: &str, status: Status) -> bool {
        let Source::Run(watch) = &self.source else { return false };
        // A workflow that an MCP client calls runs as a tool.
        let workflow = workflow.strip_prefix("tool workflow:").unwrap_or(workflow);
        let is_listed = |listed: &Vec<String>| listed.iter().any(|name| name == workflow);
        watch.status == status
            && watch.workflows.as_ref().map_or(Some(workflow) != self.workflow(), is_listed)
    }
}

impl TryFrom<TriggerSettings> for Trigger {
    type Error = String;

    fn try_from(table: TriggerSettings) -> Result<Self, String> {
        table.check_options()?;
        let target = match (table.workflow, table.event, table.key) {
            (Some(name), None, None) => Target::Workflow(name),
            (None, Some(name), Some(key)) => Target::Event { name, key },
            (None, None, None) => {
                return Err("missing field `workflow`; a webhook may have `event` instead".into());
            }
            _ => return Err("a trigger has either `workflow`, or both `event` and `key`".into()),
        };
        let zone = table.timezone.as_deref().map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name)
                .map_err(|_| format!("there is no time zone `{name}`; give one such as Europe/Berlin"))
        })?;
        let (missed, overlap) = (table.missed.unwrap_or_default(), table.overlap.unwrap_or_default());
        let schedule = |times| Source::Schedule(Schedule { times, missed, overlap });
        let source = match (table.cron, table.every, table.verify, table.on) {
            (Some(pattern), None, None, None) => schedule(Times::cron(&pattern, zone)?),
            (None, Some(interval), None, None) => schedule(Times::every(&interval)?),
            (None, None, Some(verifier), None) => {
                let wait =
                    Duration::from_millis(table.wait_ms.map_or(DEFAULT_WAIT_MS, NonZeroU32::get).into());
                let reply_within = (table.respond == Some(Respond::Reply)).then_some(wait);
                Source::Webhook(Webhook { verifier, reply_within })
            }
            (None, None, None, Some(on)) => {
                let status = match on {
                    On::Failed => Status::Failed,
                    On::Paused => Status::Paused,
                    On::Completed => Status::Completed,
                };
                Source::Run(RunWatch { status, workflows: table.watch })
            }
            _ => {
                return Err(
                    "a trigger has only one of `cron`, `every`, `verify` and `on`; make two triggers".into(),
                );
            }
        };
        Ok(Self { target, state: table.state, timezone: table.timezone, source })
    }
}

impl TriggerSettings {
    fn check_options(&self) -> Result<(), String> {
        let is_schedule = self.cron.is_some() || self.every.is_some();
        if !is_schedule && self.verify.is_none() && self.on.is_none() {
            return Err(
                "missing field `cron`, `every`, `verify` or `on`; a schedule needs one of the first \
                        two, a webhook needs `verify`, and a trigger that follows other runs needs `on`"
                    .into(),
            );
        }
        if self.state.contains_key("trigger") {
            return Err("Tenon writes `trigger` in the state; choose another key".into());
        }
        let options = [
            ("missed", self.missed.is_some(), is_schedule, "`cron` or `every`"),
            ("overlap", self.overlap.is_some(), is_schedule, "`cron` or `every`"),
            ("respond", self.respond.is_some(), self.verify.is_some(), "`verify`"),
            (
                "wait_ms",
                self.wait_ms.is_some(),
                self.respond == Some(Respond::Reply),
                "`respond = \"reply\"`",
            ),
            ("event", self.event.is_some(), self.verify.is_some(), "`verify`"),
            ("respond", self.respond.is_some(), self.event.is_none(), "`workflow`"),
            ("state", !self.state.is_empty(), self.event.is_none(), "`workflow`"),
            ("timezone", self.timezone.is_some(), self.event.is_none(), "`workflow`"),
            ("watch", self.watch.is_some(), self.on.is_some(), "`on`"),
        ];
        match options.into_iter().find(|(_, is_given, applies, _)| *is_given && !applies) {
            Some((name, .., partner)) => Err(format!("`{name}` goes only with {partner}; remove it")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(table: &str) -> Result<Trigger, String> {
        toml::from_str(&format!("workflow = 'w'\n{table}")).map_err(|error| error.message().to_owned())
    }

    #[test]
    fn a_table_that_would_not_do_what_it_says_is_refused() {
        for (table, cause) in [
            ("", "a webhook needs `verify`"),
            ("cron = '0 8 * * *'\non = 'failed'", "only one of"),
            ("every = '1m'\nevent = 'e'", "`event` goes only with `verify`"),
            ("verify = { scheme = 'none' }\nevent = 'e'\nkey = 'k'", "either `workflow`"),
            ("cron = '0 0 8 * * *'", "five fields"),
            ("cron = '0 25 * * *'", "five fields"),
            ("cron = '0 8 30 2 *'", "never comes"),
            ("cron = '0 8 * * *'\ntimezone = 'Berlin'", "no time zone"),
            ("every = '10'", "as in 10m"),
            ("every = '500ms'", "as in 10m"),
            ("every = '-1m'", "as in 10m"),
            ("every = '1d'", "use `cron`"),
            ("on = 'failed'\nmissed = 'all'", "`missed` goes only with"),
            ("every = '1m'\nstate = { trigger = 1 }", "another key"),
            ("verify = { scheme = 'none' }\nwait_ms = 5", "`wait_ms` goes only with"),
            ("verify = { scheme = 'github' }", "needs a `secret`"),
            ("verify = { scheme = 'github', secret = '$HOOK_SECRET' }", "{{env.NAME}}"),
            ("verify = { scheme = 'hmac', secret = 's' }", "needs the `header`"),
            ("verify = { scheme = 'stripe', secret = 's', header = 'x' }", "takes no `header`"),
            ("verify = { scheme = 'none', secret = 's' }", "takes no `secret`"),
        ] {
            let message = parse(table).err().unwrap_or_else(|| panic!("{table} is accepted"));
            assert!(message.contains(cause), "{table}: {message}");
        }
    }

    #[test]
    fn a_trigger_watches_the_listed_workflows_or_all_but_its_own() {
        let [all, listed] =
            ["", "watch = ['a']"].map(|rest| parse(&format!("on = 'failed'\n{rest}")).unwrap());
        let watched = |trigger: &Trigger| {
            ["a", "tool workflow:a", "b", "w"].map(|workflow| trigger.watches(workflow, Status::Failed))
        };
        assert_eq!(watched(&all), [true, true, true, false]);
        assert_eq!(watched(&listed), [true, true, false, false]);
        assert!(!all.watches("a", Status::Completed));
    }
}
