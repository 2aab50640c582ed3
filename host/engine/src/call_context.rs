//! What a frame or a call inherits from the frames and calls that enclose it.

use crate::tools::Callee;

#[derive(Clone, Default)]
pub(crate) struct CallContext {
    /// The number of enclosing frames.
    pub frames: usize,
    /// The number of enclosing child workflows.
    pub workflows: usize,
    /// The number of guests that wait for the call.
    pub guests: usize,
    /// The thread in which agents keep their conversations. `None` keeps them in the frame's state.
    pub thread: Option<String>,
    /// The labels of the enclosing fork branches, each of which has conversations of its own.
    pub branches: String,
    /// The tools for which the enclosing agents require approval.
    pub gated: Vec<String>,
    /// The enclosing tools and nodes that ran without approval.
    pub unapproved: Vec<Callee>,
}

impl CallContext {
    pub fn within_frame(&self) -> Self {
        Self { frames: self.frames + 1, ..self.clone() }
    }
}
