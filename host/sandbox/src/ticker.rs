//! The thread that makes running guests yield, and that sleeps while there are none.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::UpdateDeadline;

use crate::turns::Turns;

const TICK: Duration = Duration::from_millis(1);
/// Waking the thread costs a good part of a call, so it outlasts the gaps between calls.
const IDLE_TICKS: u32 = 100;

pub(crate) struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    calls: AtomicUsize,
    was_used: AtomicBool,
    turns: Turns,
}

/// Keeps the ticker going.
pub(crate) struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub fn start(engine: wasmtime::Engine) -> std::io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let state = shared.clone();
        let thread = thread::Builder::new().name("tenon-ticker".to_owned()).spawn(move || {
            loop {
                while !state.was_used.swap(false, SeqCst) && state.calls.load(SeqCst) == 0 {
                    thread::park();
                }
                for _ in 0..IDLE_TICKS {
                    thread::sleep(TICK);
                    engine.increment_epoch();
                    state.turns.tick();
                }
            }
        })?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    /// What one guest of `party` does at each tick that finds it computing.
    pub fn giving_way(&'static self, tenant: u64) -> impl FnMut() -> UpdateDeadline {
        let mut ticks = 0;
        move || {
            ticks += 1;
            UpdateDeadline::YieldCustom(1, Box::pin(self.shared.turns.wait(tenant, ticks)))
        }
    }

    pub fn hold(&self) -> Ticking<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        if !self.shared.was_used.swap(true, SeqCst) {
            self.thread.unpark();
        }
        Ticking(&self.shared)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}
