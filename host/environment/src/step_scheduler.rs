//! Shares the processors among runs whose built-in steps compute for a long time.
//!
//! A step cannot be interrupted. So once a run has used a small allowance, its steps run in turns, on threads
//! that serve nothing else meanwhile. A turn is a permit of a [`FairSemaphore`]. A turn ends as soon as the
//! run waits for anything, so no run holds a turn while it needs another.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use tenon_sandbox::{FairSemaphore, PROCESSORS, PermitLimits};
use tokio::sync::Semaphore;

use crate::Environment;

const TURN: Duration = Duration::from_millis(2);
/// The work that a run may do without a turn, in bytes processed. It takes a few milliseconds.
const ALLOWANCE: usize = 8 << 20;
const MIN_WORK: usize = 8 << 10;

static TURNS: LazyLock<Arc<FairSemaphore>> = LazyLock::new(Arc::default);

thread_local! {
    /// The start of the turn that this thread is running.
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Whether the future that was just polled returned `Pending` in order to get a turn.
    static WANTS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub struct StepScheduler {
    /// The limits on turns, or `None` if the load is not limited.
    limits: Option<PermitLimits>,
    /// Keeps a run's branches from filling the queue ahead of the tenant's other runs.
    queued_tasks: Semaphore,
    work: AtomicUsize,
    /// The number of the run's tasks that are computing or waiting for a turn.
    busy: AtomicUsize,
    computed_us: AtomicU64,
}

struct ComputeGuard<'a>(&'a StepScheduler, Instant);

impl StepScheduler {
    pub fn new(environment: &Environment) -> Self {
        let limits = environment.limits_load.load(Relaxed).then(|| PermitLimits {
            tenant: environment.config.recent().tenant_id.unwrap_or(0),
            per_tenant: if environment.tenant_name().is_some() {
                PROCESSORS.div_ceil(2)
            } else {
                *PROCESSORS
            },
            total: 2 * *PROCESSORS,
        });
        let queued_tasks = Semaphore::new(limits.map_or(0, |limits| limits.per_tenant));
        Self { limits, queued_tasks, work: 0.into(), busy: 0.into(), computed_us: 0.into() }
    }

    /// Waits for a turn if one is due. Call this before work that processes at most `bytes`.
    pub async fn give_way(&self, bytes: usize) {
        if self.limits.is_none() {
            return;
        }
        let mut must_wait = match TURN_BEGAN.get() {
            Some(began) => began.elapsed() > TURN,
            None => {
                let work = bytes.clamp(MIN_WORK, ALLOWANCE);
                self.work.fetch_add(work, Relaxed) + work >= ALLOWANCE
            }
        };
        poll_fn(|context| {
            if !std::mem::take(&mut must_wait) {
                return Poll::Ready(());
            }
            WANTS_TURN.set(true);
            // A combinator around this future may poll only the futures that were woken.
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Runs one task to its end, and gets the task a turn whenever it gives way.
    pub async fn run<Work: Future + Unpin>(&self, mut work: Work) -> Work::Output {
        loop {
            let mut polled = poll_fn(|context| {
                let _busy = ComputeGuard::new(self);
                WANTS_TURN.set(false);
                match Pin::new(&mut work).poll(context) {
                    Poll::Pending if !WANTS_TURN.get() => Poll::Pending,
                    polled => Poll::Ready(polled),
                }
            })
            .await;
            if polled.is_pending() {
                polled = Box::pin(self.in_turns(&mut work)).await;
            }
            if let Poll::Ready(output) = polled {
                return output;
            }
        }
    }

    /// Does one long piece of work that belongs to no run, in a turn.
    pub async fn once<T>(environment: &Environment, work: impl FnOnce() -> T) -> T {
        let scheduler = Self::new(environment);
        let in_turn = Box::pin(async {
            scheduler.give_way(ALLOWANCE).await;
            work()
        });
        scheduler.run(in_turn).await
    }

    /// Returns how long the run has computed so far, or `None` while the run is computing.
    pub fn compute_time(&self) -> Option<Duration> {
        (self.busy.load(Relaxed) == 0).then(|| Duration::from_micros(self.computed_us.load(Relaxed)))
    }

    /// Polls `work` in turns, until it ends or waits for something other than a turn.
    async fn in_turns<Work: Future + Unpin>(&self, work: &mut Work) -> Poll<Work::Output> {
        let (_busy, limits) = (ComputeGuard::new(self), self.limits.expect("only a limited run gives way"));
        loop {
            // Yielding lets the task notice a cancellation.
            tokio::task::yield_now().await;
            let _queued_tasks = self.queued_tasks.acquire().await;
            let _turn = TURNS.acquire(limits).await;
            let (polled, wants_another) = poll_fn(|context| {
                Poll::Ready(tenon_base::block_in_place(|| {
                    let _guard = TurnGuard;
                    WANTS_TURN.set(false);
                    TURN_BEGAN.set(Some(Instant::now()));
                    (Pin::new(&mut *work).poll(context), WANTS_TURN.get())
                }))
            })
            .await;
            if polled.is_ready() || !wants_another {
                return polled;
            }
        }
    }
}

/// Ends the thread's turn, even if a step panics.
struct TurnGuard;

impl Drop for TurnGuard {
    fn drop(&mut self) {
        TURN_BEGAN.set(None);
    }
}

impl<'a> ComputeGuard<'a> {
    fn new(scheduler: &'a StepScheduler) -> Self {
        scheduler.busy.fetch_add(1, Relaxed);
        Self(scheduler, Instant::now())
    }
}

impl Drop for ComputeGuard<'_> {
    fn drop(&mut self) {
        self.0.computed_us.fetch_add(self.1.elapsed().as_micros() as u64, Relaxed);
        self.0.busy.fetch_sub(1, Relaxed);
    }
}
