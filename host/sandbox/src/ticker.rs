//! The thread that makes running guests yield. The thread sleeps while no guest runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::UpdateDeadline;

use crate::time_slices::TimeSlices;

const TICK: Duration = Duration::from_millis(1);
/// Waking the thread costs a good part of a call, so it keeps ticking through short gaps between calls.
const IDLE_TICKS: u32 = 100;

pub(crate) struct Ticker {
    shared: Arc<TickerState>,
    thread: Thread,
}

#[derive(Default)]
struct TickerState {
    calls: AtomicUsize,
    was_used: AtomicBool,
    slices: TimeSlices,
}

/// The ticker keeps running while this guard lives.
pub(crate) struct TickerGuard<'a>(&'a TickerState);

impl Ticker {
    pub fn start(engine: wasmtime::Engine) -> std::io::Result<Self> {
        let shared = Arc::<TickerState>::default();
        let state = shared.clone();
        let thread = thread::Builder::new().name("tenon-ticker".to_owned()).spawn(move || {
            loop {
                while !state.was_used.swap(false, SeqCst) && state.calls.load(SeqCst) == 0 {
                    thread::park();
                }
                for _ in 0..IDLE_TICKS {
                    thread::sleep(TICK);
                    engine.increment_epoch();
                    state.slices.tick();
                }
            }
        })?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    /// Returns the callback that makes one guest of `tenant` yield at each tick that finds it computing.
    pub fn yield_callback(&'static self, tenant: u64) -> impl FnMut() -> UpdateDeadline {
        let mut ticks = 0;
        move || {
            ticks += 1;
            UpdateDeadline::YieldCustom(1, Box::pin(self.shared.slices.wait(tenant, ticks)))
        }
    }

    pub fn hold(&self) -> TickerGuard<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        if !self.shared.was_used.swap(true, SeqCst) {
            self.thread.unpark();
        }
        TickerGuard(&self.shared)
    }
}

impl Drop for TickerGuard<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}
