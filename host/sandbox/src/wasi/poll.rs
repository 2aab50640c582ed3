//! Polling and timers. Everything that takes time is a task, so the journal records what was ready when.

use std::collections::HashMap;

use tenon_access::Effect;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::io::poll::{self, HostPollable};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::http::SharedRequest;
use super::{MAX_HANDLES, NANOS_PER_MILLI};
use crate::instance_state::{InstanceState, halt};

/// The pollables that may not be ready, by handle. All others are backed by memory and always ready.
pub(super) type Waits = HashMap<u32, Wait>;

#[derive(Clone)]
pub(super) enum Wait {
    Timer(u32),
    Response(SharedRequest),
}

pub(super) enum Readiness {
    Ready,
    After(u32),
    /// Only the guest can make the pollable ready, so waiting for it would never end.
    Stuck,
}

struct Placeholder;

#[wasmtime_wasi::async_trait]
impl Pollable for Placeholder {
    async fn ready(&mut self) {}
}

impl InstanceState {
    pub(super) fn pollable(&mut self, wait: Option<Wait>) -> Result<Resource<DynPollable>> {
        let wasi = self.wasi();
        let placeholder = wasi.table.push(Placeholder)?;
        let pollable = subscribe(&mut wasi.table, placeholder)?;
        wasi.waits.extend(wait.map(|wait| (pollable.rep(), wait)));
        Ok(pollable)
    }

    /// Returns the indexes of some ready pollables. With `must_find`, waits until there is one.
    async fn ready_among(&mut self, pollables: &[u32], must_find: bool) -> Result<Vec<u32>> {
        let (mut ready, mut pending) = (Vec::new(), Vec::new());
        for (position, &handle) in (0..).zip(pollables) {
            match self.readiness(handle).await? {
                Readiness::Ready => ready.push(position),
                Readiness::After(task) => pending.push((position, task)),
                Readiness::Stuck => {}
            }
        }
        let must_wait = must_find && ready.is_empty();
        if pending.is_empty() {
            ensure!(
                !must_wait,
                "it waits for nothing, or for the response to a body that it has not finished"
            );
            return Ok(ready);
        }
        let tasks: Vec<_> = pending.iter().map(|(_, task)| *task).collect();
        let first =
            self.tasks.first_of(&tasks, must_wait, &*self.host, &mut self.usage).await.map_err(halt)?;
        for (position, _) in pending.into_iter().filter(|(_, task)| Some(*task) == first) {
            if let Some(Wait::Response(exchange)) = self.wasi().waits.remove(&pollables[position as usize]) {
                self.receive(&exchange).await?;
            }
            ready.push(position);
        }
        Ok(ready)
    }

    async fn readiness(&mut self, handle: u32) -> Result<Readiness> {
        match self.wasi().waits.get(&handle).cloned() {
            Some(Wait::Timer(task)) => Ok(Readiness::After(task)),
            Some(Wait::Response(exchange)) => self.response_readiness(&exchange),
            None => self.wasi().table.block(Resource::new_borrow(handle)).await.map(|()| Readiness::Ready),
        }
    }
}

impl poll::Host for InstanceState {
    async fn poll(&mut self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        ensure!(pollables.len() <= MAX_HANDLES, "it waits for more than {MAX_HANDLES} things at once");
        self.ready_among(&pollables.iter().map(Resource::rep).collect::<Vec<_>>(), true).await
    }
}

impl HostPollable for InstanceState {
    async fn ready(&mut self, pollable: Resource<DynPollable>) -> Result<bool> {
        Ok(!self.ready_among(&[pollable.rep()], false).await?.is_empty())
    }

    async fn block(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.ready_among(&[pollable.rep()], true).await.map(drop)
    }

    fn drop(&mut self, pollable: Resource<DynPollable>) -> Result<()> {
        self.wasi().waits.remove(&pollable.rep());
        HostPollable::drop(&mut self.wasi().table, pollable)
    }
}

impl monotonic_clock::Host for InstanceState {
    /// The host's clock, made monotonic: this clock stands still if the host's clock is set back.
    fn now(&mut self) -> Result<u64> {
        let (now, latest) = (self.host.now() * NANOS_PER_MILLI, &mut self.wasi().latest_instant);
        *latest = now.max(*latest);
        Ok(*latest)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(NANOS_PER_MILLI)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let left = when.saturating_sub(monotonic_clock::Host::now(self)?);
        self.subscribe_duration(left)
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let timer = match nanoseconds.div_ceil(NANOS_PER_MILLI) {
            0 => None,
            milliseconds => Some(self.begin(Effect::Sleep { milliseconds }, 0)?),
        };
        timer.inspect(|task| self.tasks.hide_from_next(*task));
        self.pollable(timer.map(Wait::Timer))
    }
}
