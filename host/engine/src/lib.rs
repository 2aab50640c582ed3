//! The engine runs a linked program: it visits nodes, performs their effects and records them.
//!
//! | Term | Meaning | File |
//! |---|---|---|
//! | Run | A tree of frames that share one journal | `run.rs` |
//! | Frame | One path through a workflow: the main path, a branch or a child workflow | `frame.rs` |
//! | Visit | One arrival at a node. A retry is a new *attempt* of the same visit | `visit.rs` |
//! | Call | The sequence of effects that a node makes in one attempt. A tool has a nested call | `call/mod.rs` |
//! | Effect | One contact with the outside, such as a request, a model's reply or a person's answer | `call/effect.rs` |
//!
//! The journal identifies an effect by its frame, visit, attempt, call and position in the call.
//!
//! # How a paused tool call resumes
//!
//! No task or guest stays alive during a pause. The run unwinds, and later runs again, while the
//! journal supplies everything that has already happened. Suppose that an agent calls a tool, and the
//! tool sends a request and then asks a person a question.
//!
//! 1. `call/effect.rs`: `Call::begin` records each effect. The request is sent and its response is
//!    recorded. The question has no outcome yet, so `PendingEffect::question` records a pause and
//!    returns `Halt::Suspended`, which a guest cannot catch.
//! 2. `stop.rs`, `drive.rs`: the halt unwinds the tool, the agent, the step and the frame as
//!    `Stop::Suspended`. [`drive`] syncs the journal and returns a paused outcome. The process may exit.
//! 3. The crate `tenon-project` adds the person's answer to the journal as the question's outcome,
//!    reads the journal into a `History`, links the same definitions, and calls [`drive`] again.
//! 4. `frame.rs`: each frame applies the state changes of its finished steps without running them,
//!    and so arrives at the agent's node.
//! 5. `step.rs`, `nodes.rs`, `agent/`: the node runs again from its beginning, in the same attempt.
//!    The agent asks for the same model reply, and `Call::begin` finds that reply in the journal.
//! 6. `tools/`, `call/capability/`: the reply names the same tool, which starts in a fresh instance
//!    and sees the recorded clock and random numbers. The tool therefore makes the same request,
//!    and gets the recorded response. Nothing is sent. A different request would fail as `diverged`.
//! 7. `call/effect.rs`: the question now has an outcome, so the tool gets the answer. Later effects
//!    are new, and are performed.
//!
//! An approval pauses in the same way, before the tool starts (`tools/approval.rs`). Recovery from a
//! crash is steps 3 to 7 without an answer, except that an unsafe request with no recorded response
//! pauses the run, because only a person can tell whether the request arrived. A retry reuses what
//! earlier attempts sent (`journal/earlier_attempts.rs`). A replay runs the finished steps too, and
//! compares them with the journal (`mode.rs`, `replay.rs`).

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod agent;
mod branches;
mod call;
mod call_context;
mod checkpoint;
mod children;
mod crash_loop;
mod drive;
mod files;
mod frame;
mod frame_memory;
mod guests;
mod mocked;
mod mode;
mod nodes;
mod policy;
mod rehearsal;
mod replay;
mod run;
mod step;
mod stop;
mod stop_notice;
mod store_wait;
mod tools;
mod visit;
mod waits;

pub use tenon_environment::{Environment, Runner};

pub use self::call::{ARGUMENTS, DirectCall, WaitingGuest, call_directly};
use self::call_context::CallContext;
pub use self::crash_loop::CrashLoopGuard;
pub use self::drive::{Signal, StartReason, drive};
pub use self::rehearsal::{Conflict, Rehearsal, rehearse};
pub use self::replay::{Difference, replay};
use self::run::Run;
use self::stop::{Stop, is_fatal, unreadable};
pub use self::stop_notice::{STOP_NOTICES, StopNotice};
