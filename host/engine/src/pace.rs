//! Sharing the processor among runs whose built-in steps compute for long.
//!
//! A step cannot be interrupted. So once a run has used a small allowance, its steps are made in
//! turns, on threads that serve nothing else meanwhile. Turns go round the tenants, and a turn ends
//! as soon as the run waits for anything, so none is held by a run that needs another.

use std::cell::Cell;
use std::future::poll_fn;
use std::num::NonZeroUsize;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use tenon_sandbox::{FairSemaphore, PermitLimits};
use tokio::sync::Semaphore;

use crate::Environment;

const TURN: Duration = Duration::from_millis(2);
/// Work is reckoned in the bytes that it may go through. This is some milliseconds of it.
const ALLOWANCE: usize = 8 << 20;
const LEAST_WORK: usize = 8 << 10;

static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
static TURNS: LazyLock<Arc<FairSemaphore>> = LazyLock::new(Arc::default);

thread_local! {
    /// When the turn that this thread is taking began.
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Whether what has just been polled stopped in order to be given a turn.
    static WANTS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Pace {
    /// `None` where the load is not limited.
    bounds: Option<PermitLimits>,
    /// Keeps a run's branches from filling the line ahead of its party's other runs.
    in_line: Semaphore,
    work: AtomicUsize,
    /// How many of its tasks compute or wait for a turn, and for how long all have computed.
    busy: AtomicUsize,
    computed_us: AtomicU64,
}

struct Busy<'a>(&'a Pace, Instant);

impl Pace {
    pub fn new(project: &Environment) -> Self {
        let bounds = project.limits_load.load(Relaxed).then(|| PermitLimits {
            tenant: project.config.recent().tenant_id.unwrap_or(0),
            per_tenant: if project.tenant_name().is_some() { PROCESSORS.div_ceil(2) } else { *PROCESSORS },
            total: 2 * *PROCESSORS,
        });
        let in_line = Semaphore::new(bounds.map_or(0, |bounds| bounds.per_tenant));
        Self { bounds, in_line, work: 0.into(), busy: 0.into(), computed_us: 0.into() }
    }

    /// Comes before work that goes through at most `bytes`.
    pub async fn give_way(&self, bytes: usize) {
        if self.bounds.is_none() {
            return;
        }
        let mut must_wait = match TURN_BEGAN.get() {
            Some(began) => began.elapsed() > TURN,
            None => {
                let work = bytes.clamp(LEAST_WORK, ALLOWANCE);
                self.work.fetch_add(work, Relaxed) + work >= ALLOWANCE
            }
        };
        poll_fn(|context| {
            if !std::mem::take(&mut must_wait) {
                return Poll::Ready(());
            }
            WANTS_TURN.set(true);
            // What lies between this and the task may poll only what has been woken.
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Does the whole work of one task, with a turn whenever it gives way.
    pub async fn around<NodeContext: Future + Unpin>(&self, mut work: NodeContext) -> NodeContext::Output {
        loop {
            let mut polled = poll_fn(|context| {
                let _busy = Busy::new(self);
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
    pub async fn once<T>(project: &Environment, work: impl FnOnce() -> T) -> T {
        let pace = Self::new(project);
        let in_turn = Box::pin(async {
            pace.give_way(ALLOWANCE).await;
            work()
        });
        pace.around(in_turn).await
    }

    /// For how long the run has computed so far. `None` while it does.
    pub fn computed(&self) -> Option<Duration> {
        (self.busy.load(Relaxed) == 0).then(|| Duration::from_micros(self.computed_us.load(Relaxed)))
    }

    /// Until `work` ends, or waits for something else than a turn.
    async fn in_turns<NodeContext: Future + Unpin>(
        &self,
        work: &mut NodeContext,
    ) -> Poll<NodeContext::Output> {
        let (_busy, bounds) = (Busy::new(self), self.bounds.expect("only a limited run gives way"));
        loop {
            // Lets the task hear of a cancel.
            tokio::task::yield_now().await;
            let _in_line = self.in_line.acquire().await;
            let mut turn = TURNS.enqueue(bounds);
            turn.ready().await;
            let (polled, wants_another) = poll_fn(|context| {
                Poll::Ready(tenon_base::block_in_place(|| {
                    let _turn = TurnOfThread::begin();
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

struct TurnOfThread;

impl TurnOfThread {
    fn begin() -> Self {
        WANTS_TURN.set(false);
        TURN_BEGAN.set(Some(Instant::now()));
        Self
    }
}

impl Drop for TurnOfThread {
    fn drop(&mut self) {
        TURN_BEGAN.set(None);
    }
}

impl<'a> Busy<'a> {
    fn new(pace: &'a Pace) -> Self {
        pace.busy.fetch_add(1, Relaxed);
        Self(pace, Instant::now())
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.computed_us.fetch_add(self.1.elapsed().as_micros() as u64, Relaxed);
        self.0.busy.fetch_sub(1, Relaxed);
    }
}
