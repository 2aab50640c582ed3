//! Everything that `tenon-service` needs beyond the library's interface. The crate `tenon` exports none of
//! it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use serde_json::Value;
use tenon_base::Result;
use tenon_engine::{CrashLoopGuard, Environment, Runner, StartReason, drive};
use tenon_journal::{Attachment, History, Journal, Outcome, Start, StoredAlarm};
use tenon_link::{Catalog, Linker, Pin, Program, Workspace};

pub use crate::chat_records::{ANSWERS, CHATS};
pub use crate::events::{ContinueRun, Posted, Woken};
pub use crate::isolated::Isolated;
pub use crate::question_id::QuestionId;
use crate::resume::IsAwaited;
pub use crate::resume::{Reopened, answer_token, cancel_claimed, poll_interval};
pub use crate::start::{check_same, input_bytes};
pub use crate::triggers::{Firing, event_of};
use crate::{Called, Input, NewEvent, Project, Resume, Tool, Workflow};

/// The layers below a [`Project`], and the steps that its methods are made of.
#[derive(Clone, Copy)]
pub struct Internals<'a> {
    project: &'a Project,
    pub workspace: &'a Workspace,
    pub environment: &'a Environment,
    pub runner: &'a Runner,
}

impl<'a> Internals<'a> {
    pub(crate) fn of(project: &'a Project) -> Self {
        Self {
            project,
            workspace: project.workspace(),
            environment: project.environment(),
            runner: &project.runner,
        }
    }

    /// A handle for one run of a service. Resuming the run sets `event_shift`.
    pub fn for_launch(self, uses_timers: bool, event_shift: Arc<AtomicU64>) -> Project {
        let runner = Runner { uses_timers, is_served: true, ..self.runner.clone() };
        Project { shared: self.project.shared.clone(), runner, event_shift: Some(event_shift), actor: None }
    }

    /// A workflow whose runs go through this handle.
    pub fn workflow(self, program: Arc<Program>) -> Workflow {
        Workflow { project: self.project.clone(), program }
    }

    /// Makes the tool's calls go through this handle.
    pub fn adopt(self, mut tool: Tool) -> Tool {
        tool.wrapper.project = self.project.clone();
        tool
    }

    /// Links a tool of an agent that the host has made, and that is in no file.
    pub async fn tool_with(self, reference: &str, agent_file: &str, agent: Value) -> Result<Tool> {
        let mut linker = self.project.linker().await?;
        linker.catalog.add_generated_agent(agent_file, agent);
        self.project.guests().link_tool(linker, reference).await
    }

    pub async fn linker(self) -> Result<Linker<'a>> {
        self.project.linker().await
    }

    pub fn catalog(self) -> Catalog {
        self.project.catalog()
    }

    /// Returns `None` if this process is to apply `[retention]` now, and otherwise the time to wait.
    pub async fn take_retention_round(self, interval: Duration) -> Result<Option<Duration>> {
        self.project.store().take_retention_round(interval).await
    }

    /// Writes or deletes a file of the project if it has this version, as saving a definition does.
    pub fn change_file(self, file: &str, version: Option<&str>, text: Option<&str>) -> Result<()> {
        self.project.definitions().change_file(file, version, text)
    }

    pub fn free_permits(self) -> usize {
        self.project.capacity().free_permits()
    }

    pub async fn history(self, run_id: &str) -> Result<History> {
        self.project.journals().history(run_id).await
    }

    pub async fn pin_of(self, history: &History) -> Result<Pin> {
        self.project.journals().pin_of(history).await
    }

    /// Like [`Project::resume`], but the caller chooses the token that the journal stores with the answer.
    pub async fn resume(
        self,
        run_id: &str,
        resume: Resume,
        token: String,
        is_approver: bool,
        is_awaited: IsAwaited<'_>,
    ) -> Result<Outcome> {
        self.project.resumer().resume(run_id, resume, token, is_approver, is_awaited).await
    }

    /// The first half of sending an event. `keeps_receipt` says that the event's id is never forgotten.
    pub async fn post(self, event: NewEvent, keeps_receipt: bool) -> Result<Posted> {
        self.project.events().post(event, keeps_receipt).await
    }

    /// Does an alarm's work, and deletes the alarm. `takers` gets the id of each run that takes an event.
    pub async fn ring(
        self,
        alarm: &StoredAlarm,
        continue_run: ContinueRun<'_>,
        takers: &mut Vec<String>,
    ) -> Result<()> {
        self.project.events().ring(alarm, continue_run, takers).await
    }

    pub async fn continue_woken(self, Woken { mut history, journal }: Woken) -> Result<Outcome> {
        let Reopened { program, permit: _permit } = self.recover(&mut history, &journal).await?;
        let reason = StartReason::Recovered(CrashLoopGuard::begin().await.after(0));
        drive(self.runner, program, history, journal, reason).await
    }

    /// Links the program of a claimed run that nobody asked to resume, and records that the run continues.
    pub async fn recover(self, history: &mut History, journal: &Journal) -> Result<Reopened> {
        self.project.resumer().reopen(history, journal, None, None, true).await
    }
}

pub fn program_of(workflow: &Workflow) -> &Arc<Program> {
    &workflow.program
}

/// The workflow of one step in which a tool's calls are journaled.
pub fn wrapper_of(tool: &Tool) -> &Workflow {
    &tool.wrapper
}

/// The result of a tool call that was journaled as a run.
pub fn tool_result(outcome: Outcome) -> Called {
    Called::of_tool(outcome)
}

/// The first half of [`Workflow::run`], which checks the input and chooses the run's id.
pub fn start_of(workflow: &Workflow, input: Input, trigger: Option<Value>) -> Result<Start> {
    match trigger {
        Some(trigger) => workflow.triggered_start(input, trigger),
        None => workflow.start_of(input),
    }
}

/// The second half of [`Workflow::run`].
pub fn begin(
    workflow: &Workflow,
    start: Start,
    attachments: Vec<Attachment>,
) -> impl Future<Output = Result<Outcome>> {
    workflow.begin(start, attachments, Default::default())
}

/// The workflow name that listings show for an agent's turn.
pub fn chat_name(agent: &str) -> String {
    format!("chat {agent}")
}
