//! What a case consists of.

pub use self::Action::*;
pub use self::Response::*;

pub type Workflows = &'static [(&'static str, &'static str)];

#[derive(Clone, Copy)]
pub struct Case {
    /// The nodes of each workflow, by name, one node a line. The run starts at the first node of `main`.
    ///
    /// A node may use the webhooks `get`, `post`, `put` (idempotent) and `guarded` (a POST that needs
    /// approval), which send a request to `/{path}`. The scripted model calls `post`, `guarded` or the
    /// workflow `inner` with the path `order`. It then replies, or fails if the model's name is `flaky`.
    ///
    /// The custom nodes `in_turn`, `together` and `settled` (which catches failures) run their branch `item`
    /// for each of `items`. The node `race` runs `left` against `right`. All write their result at `out`.
    pub workflows: Workflows,
    /// More of `tenon.toml`.
    pub settings: &'static str,
    /// The server's first responses to each path. All later responses are 200, with the body `ok`.
    pub responses: &'static [(&'static str, &'static [Response])],
    /// What happens to the run, each with the outcome that must follow.
    pub script: &'static [(Action, &'static str)],
    /// The requests that the server must have received, in order.
    pub sent: &'static [&'static str],
    /// Whether the script is also run with a crash at each commit, with and without a power failure.
    /// The outcomes and requests must be the same, though safe requests may repeat and the order may change.
    pub crashes_at_every_commit: bool,
}

pub const DEFAULTS: Case = Case {
    workflows: &[],
    settings: "",
    responses: &[],
    script: &[],
    sent: &[],
    crashes_at_every_commit: false,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Response {
    Status(u16),
    /// The server closes the connection without a response.
    HangUp,
    /// The server responds with 200, but the host dies before it can record the response.
    HostDies,
}

/// Each action happens in a new process. An answer goes to the open pause whose prompt sorts first.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Start,
    Resume,
    /// Drops the unsynced end of the journal, and resumes.
    ResumeAfterPowerFailure,
    Say(&'static str),
    Approve,
    Reject,
    /// Answers that a request did not arrive.
    SendAgain,
    /// Answers that a request arrived, and gives the body of its response.
    MarkDone(&'static str),
    /// Answers that a request failed.
    MarkFailed,
    Replay,
    /// Replays the run after replacing the first text with the second in every workflow.
    ReplayEdited(&'static str, &'static str),
}
