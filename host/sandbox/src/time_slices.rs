//! Shares the processors among guests that compute for a long time.
//!
//! Such a guest continues only when it gets a time slice, which lasts until the next tick. Each tick has one
//! slice per processor, so other work waits behind at most one guest, however many are spinning. A slice
//! expires by itself, so a guest cannot leak it. That expiry, and letting short calls go first, is why slices
//! are not permits of a `FairSemaphore`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::thread;

use tenon_base::lock;
use tokio::sync::Notify;

/// An unused slice expires, because a nested guest is not polled while its caller computes.
const EXPIRY_TICKS: u64 = 10;

/// The number of processors that the process may use.
pub static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

#[derive(Default)]
pub(crate) struct TimeSlices(Mutex<SliceSchedule>);

#[derive(Default)]
struct SliceSchedule {
    tick: u64,
    /// How many of this tick's slices nobody was waiting for.
    free: usize,
    /// The slices that were given but are not used yet, each with the tick at which it was given.
    given: Vec<(Weak<Notify>, u64)>,
    /// A counter that orders arrivals and slices.
    clock: u64,
    tenants: BTreeMap<u64, SliceQueue>,
}

#[derive(Default)]
struct SliceQueue {
    last_served: u64,
    /// The waiting guests, ordered by ticks used, so that short calls overtake guests that spin.
    queue: BTreeMap<(u64, u64), Weak<Notify>>,
}

impl TimeSlices {
    /// Waits for a slice after a guest's `ticks`-th interruption. The first can come at the very start of a
    /// call, so it only yields.
    pub async fn wait(&self, tenant: u64, ticks: u64) {
        let slice = (ticks > 1).then(|| lock(&self.0).enqueue(tenant, ticks)).flatten();
        if let Some(slice) = &slice {
            slice.notified().await;
        }
        // Yielding lets the thread serve other tasks and I/O first.
        tokio::task::yield_now().await;
    }

    pub fn tick(&self) {
        let state = &mut *lock(&self.0);
        state.tick += 1;
        state.given.retain(|(slice, tick)| slice.strong_count() > 0 && tick + EXPIRY_TICKS > state.tick);
        state.free = PROCESSORS.saturating_sub(state.given.len());
        while state.free > 0 {
            let waiting = state.tenants.values_mut().filter(|tenant| !tenant.queue.is_empty());
            let Some(tenant) = waiting.min_by_key(|tenant| tenant.last_served) else { return };
            let Some(slice) = tenant.queue.pop_first().and_then(|(_, slice)| slice.upgrade()) else {
                continue;
            };
            slice.notify_one();
            (state.clock, state.free) = (state.clock + 1, state.free - 1);
            tenant.last_served = state.clock;
            state.given.push((Arc::downgrade(&slice), state.tick));
        }
    }
}

impl SliceSchedule {
    /// Joins the queue, or returns `None` if a slice was free.
    fn enqueue(&mut self, tenant: u64, ticks: u64) -> Option<Arc<Notify>> {
        if self.free > 0 {
            self.free -= 1;
            return None;
        }
        self.clock += 1;
        let (slice, queue) = (Arc::<Notify>::default(), &mut self.tenants.entry(tenant).or_default().queue);
        // The end of the queue may never be served, so guests that timed out there are removed here.
        while let Some(last) = queue.last_entry().filter(|last| last.get().strong_count() == 0) {
            last.remove();
        }
        queue.insert((ticks, self.clock), Arc::downgrade(&slice));
        Some(slice)
    }
}
