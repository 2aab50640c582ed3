//! Making guests that compute for long give way.
//!
//! Such a guest goes on only when it is given a turn, which lasts until the next tick. There are as
//! many turns in a tick as processors, so other work finds at most one guest ahead of it on a
//! thread, however many are spinning. A turn is never held, so none can be left unreturned.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use tenon_graph::lock;
use tokio::sync::Notify;

/// A nested guest is not polled while its caller computes, and must not keep others waiting.
const TICKS_TO_TAKE_A_TURN: u64 = 10;

pub(crate) struct Turns {
    lanes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tick: u64,
    /// How many of this tick's turns nobody was waiting for.
    free: usize,
    /// Turns that have not been taken up, and the tick of each.
    given: Vec<(Weak<Notify>, u64)>,
    /// Counts arrivals and turns, to put them in order.
    clock: u64,
    tenants: BTreeMap<u64, Tenant>,
}

#[derive(Default)]
struct Tenant {
    last_served: u64,
    /// By the ticks that each has had, so that one that is nearly done passes those that spin.
    line: BTreeMap<(u64, u64), Weak<Notify>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { lanes: thread::available_parallelism().map_or(1, NonZeroUsize::get), state: Mutex::default() }
    }
}

impl Turns {
    /// Called when a tick has interrupted a guest for the `ticks`-th time. The first may come at its very start.
    pub async fn wait(&self, tenant: u64, ticks: u64) {
        let turn = (ticks > 1).then(|| lock(&self.state).join(tenant, ticks)).flatten();
        if let Some(turn) = &turn {
            turn.notified().await;
        }
        // Lets the thread look for other work, and for I/O, first.
        tokio::task::yield_now().await;
    }

    pub fn tick(&self) {
        let state = &mut *lock(&self.state);
        state.tick += 1;
        state
            .given
            .retain(|(turn, tick)| turn.strong_count() > 0 && tick + TICKS_TO_TAKE_A_TURN > state.tick);
        state.free = self.lanes.saturating_sub(state.given.len());
        while state.free > 0 {
            let waiting = state.tenants.values_mut().filter(|tenant| !tenant.line.is_empty());
            let Some(tenant) = waiting.min_by_key(|tenant| tenant.last_served) else { return };
            let Some(turn) = tenant.line.pop_first().and_then(|(_, turn)| turn.upgrade()) else { continue };
            turn.notify_one();
            (state.clock, state.free) = (state.clock + 1, state.free - 1);
            tenant.last_served = state.clock;
            state.given.push((Arc::downgrade(&turn), state.tick));
        }
    }
}

impl State {
    /// `None` if a turn was free.
    fn join(&mut self, tenant: u64, ticks: u64) -> Option<Arc<Notify>> {
        if self.free > 0 {
            self.free -= 1;
            return None;
        }
        self.clock += 1;
        let (turn, line) = (Arc::<Notify>::default(), &mut self.tenants.entry(tenant).or_default().line);
        // The last in line may never be reached, so those that have timed out there are cleared here.
        while let Some(last) = line.last_entry().filter(|last| last.get().strong_count() == 0) {
            last.remove();
        }
        line.insert((ticks, self.clock), Arc::downgrade(&turn));
        Some(turn)
    }
}
