//! The state as one guest call may read and write it.

use std::sync::Mutex;

use crate::component::Component;
use serde_json::Value;
use tenon_access::Grant;
use tenon_base::{Fault, fault, lock};
use tenon_graph::{SharedValue, State, StateDraft, Write, is_reserved};
use tenon_journal::Progress;

pub struct StateView {
    /// The state before the guest's own writes.
    pub initial: State,
    draft: Mutex<StateDraft>,
    writes: Writes,
}

pub enum Writes {
    /// The guest is a tool, which may not write.
    Nothing,
    /// The guest is a node, which may write its output key and whatever its grant allows.
    Node { output_key: Option<String> },
}

/// A guest's access to the state. The project's own guests have all the state unless a grant limits them.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub component: &'a Component,
    pub grant: &'a Grant,
}

impl Access<'_> {
    fn is_unlimited(self) -> bool {
        !self.component.is_plugin() && !self.grant.limits_state()
    }

    pub fn reads_everything(self) -> bool {
        self.is_unlimited() || self.grant.may_read_state("")
    }

    /// The result of a finished branch. It is made of what the branch wrote, so the guest must be allowed
    /// to read all of that.
    pub fn result_of(self, branch: Progress) -> Result<Value, Fault> {
        if !self.reads_everything() {
            let readable = self.readable(&branch.state);
            let is_hidden = |(key, value): &(&str, &Value)| readable.get(key).as_deref() != Some(*value);
            if let Some((key, _)) = branch.state.visible().into_iter().find(is_hidden) {
                return Err(Grant::state_denial(&self.component.name, key, false));
            }
        }
        Ok(branch.result())
    }

    /// As much of `state` as the guest may read.
    pub fn readable(self, state: &State) -> State {
        if self.reads_everything() {
            return state.clone();
        }
        let mut readable = State::default();
        for path in self.grant.readable_state().iter().filter(|path| !is_reserved(path)) {
            // Two granted paths cannot clash, since both come from one state.
            let _ = state.get_shared(path).map(|value| readable.apply(&Write(path.clone(), value)));
        }
        readable
    }
}

impl StateView {
    pub fn new(state: &State, writes: Writes) -> Self {
        Self { initial: state.clone(), draft: StateDraft::new(state).into(), writes }
    }

    pub fn readable(&self, access: Access) -> State {
        access.readable(lock(&self.draft).state_for(""))
    }

    pub fn get(&self, access: Access, path: &str) -> Result<Option<String>, Fault> {
        if path.is_empty() {
            return Ok(Some(serde_json::to_string(&self.readable(access).visible()).expect("keys are text")));
        }
        if is_reserved(path) {
            return Err(reserved(path));
        }
        if !access.is_unlimited() && !access.grant.may_read_state(path) {
            return Err(Grant::state_denial(&access.component.name, path, false));
        }
        Ok(lock(&self.draft).state_for(path).json_at(path))
    }

    pub fn set(&self, access: Access, path: &str, value: SharedValue) -> Result<(), Fault> {
        self.check_write(access, path)?;
        lock(&self.draft).write(Write(path.to_owned(), value))
    }

    /// The state on which a branch begins. The branch's nodes act on `over`, so each of its keys is a write.
    pub fn for_branch(&self, access: Access, over: Value) -> Result<State, Fault> {
        let Value::Object(over) = over else {
            return Err(fault!(InvalidInput,
                "the state for a branch must be an object, and is {}", tenon_graph::abridged(&over.to_string(), 80);
                "give the value a key, as in {{\"item\": VALUE}}"
            ));
        };
        let mut state = lock(&self.draft).state_for("").branch();
        for (path, value) in over {
            self.check_write(access, &path)?;
            state.apply(&Write::new(path, value))?;
        }
        Ok(state)
    }

    fn check_write(&self, access: Access, path: &str) -> Result<(), Fault> {
        let Writes::Node { output_key } = &self.writes else { return Err(tools_cannot_write()) };
        if is_reserved(path) {
            return Err(reserved(path));
        }
        if path.split('.').any(str::is_empty) {
            return Err(fault!(
                InvalidInput, "`{path}` is not a state path"; "write keys joined by single dots"
            ));
        }
        let beneath_output = output_key.as_deref().and_then(|key| path.strip_prefix(key));
        let is_output = beneath_output.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if !is_output && !access.is_unlimited() && !access.grant.may_write_state(path) {
            return Err(Grant::state_denial(&access.component.name, path, true));
        }
        Ok(())
    }

    pub fn take_writes(&self) -> Vec<Write> {
        lock(&self.draft).take_writes()
    }
}

pub fn tools_cannot_write() -> Fault {
    fault!(Denied, "a tool cannot write to the state"; "return the value instead")
}

fn reserved(path: &str) -> Fault {
    fault!(Denied, "`{path}` is the engine's own"; "use a key that does not begin with `__`")
}
