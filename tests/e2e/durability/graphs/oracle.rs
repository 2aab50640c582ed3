//! What `docs/workflows.md` says that the blocks do, with no journal, pause or concurrency.

use serde_json::{Map, Value, json};

use super::shape::{ALWAYS, Block, Kind};
use crate::durability::fixture::text;
use crate::durability::storm::answer_to;

#[derive(Default)]
pub struct Oracle {
    pub posts: Vec<String>,
    /// Whether a failure may have left other branches unfinished, so that not all `posts` need come.
    pub may_stop_short: bool,
}

pub struct Failed;

#[derive(Default)]
pub struct Frame {
    pub state: Map<String, Value>,
    written: Map<String, Value>,
}

impl Frame {
    pub fn opening(message: &str) -> Self {
        let state = ["input", "trail"].map(|key| (key.to_owned(), message.into()));
        Self { state: state.into_iter().collect(), ..Self::default() }
    }

    fn branch(&self) -> Self {
        Self { state: self.state.clone(), ..Self::default() }
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.written.insert(key.to_owned(), value.into());
        self.state.insert(key.to_owned(), self.written[key].clone());
    }

    fn trail_with(&self, word: &str) -> String {
        format!("{} {word}", text(&self.state["trail"]))
    }

    fn result(&self) -> Value {
        match self.written.values().next() {
            Some(only) if self.written.len() == 1 => only.clone(),
            _ => self.written.clone().into(),
        }
    }
}

impl Oracle {
    /// Runs a whole workflow.
    pub fn run(&mut self, blocks: &[Block], frame: &mut Frame) -> Result<(), Failed> {
        self.sequence(blocks, frame)?;
        frame.set("reply", frame.state["trail"].clone());
        Ok(())
    }

    fn sequence(&mut self, blocks: &[Block], frame: &mut Frame) -> Result<(), Failed> {
        for block in blocks {
            match self.block(block, frame) {
                Err(Failed) if block.catches => {
                    frame.set("error", json!({ "kind": "guest_error" }));
                    frame.set("trail", frame.trail_with(&format!("{} caught guest_error", block.id)));
                }
                ended => ended?,
            }
        }
        Ok(())
    }

    fn block(&mut self, Block { id, kind, .. }: &Block, frame: &mut Frame) -> Result<(), Failed> {
        let mut trail = frame.trail_with(id);
        match kind {
            Kind::Set => frame.set("trail", trail),
            Kind::Human => frame.set("trail", answer_to(&trail)),
            Kind::Work { asks, failures } => {
                self.posts.push(trail.clone());
                if *asks {
                    trail = answer_to(&trail);
                    self.posts.push(trail.clone());
                }
                if *failures == ALWAYS {
                    return Err(Failed);
                }
                frame.set("trail", trail);
            }
            Kind::Loop { passes, body } => (0..*passes).try_for_each(|_| self.sequence(body, frame))?,
            Kind::Fork(branches) => {
                let ended = branches.iter().map(|body| self.branch(body, frame.branch())).collect();
                let mut results = Map::new();
                for (index, branch) in self.all(ended)?.into_iter().enumerate() {
                    results.insert(format!("b{index}"), branch.result());
                    branch.written.into_iter().for_each(|(key, value)| frame.set(&key, value));
                }
                frame.set(id, results);
            }
            Kind::Each { items, fails_fast, body, .. } => {
                frame.set("items", (0..*items).collect::<Value>());
                let (mut ended, mut errors) = (Vec::new(), Vec::new());
                for index in 0..*items {
                    let mut branch = frame.branch();
                    branch.set("trail", frame.trail_with(&format!("#{index}")));
                    ended.push(match self.branch(body, branch) {
                        Err(Failed) if !fails_fast => {
                            errors.push(json!({ "index": index, "kind": "guest_error" }));
                            Ok(Value::Null)
                        }
                        ended => ended.map(|branch| branch.result()),
                    });
                }
                frame.set(id, self.all(ended)?);
                frame.set("errors", errors);
            }
            Kind::Child { body, .. } => {
                let mut child = Frame::opening(text(&frame.state["trail"]));
                self.run(body, &mut child)?;
                frame.set("trail", child.state["reply"].clone());
            }
        }
        Ok(())
    }

    fn branch(&mut self, body: &[Block], mut frame: Frame) -> Result<Frame, Failed> {
        self.sequence(body, &mut frame).map(|()| frame)
    }

    fn all<T>(&mut self, ended: Vec<Result<T, Failed>>) -> Result<Vec<T>, Failed> {
        self.may_stop_short |= ended.iter().any(Result::is_err);
        ended.into_iter().collect()
    }
}
