//! Counts the memory that the host itself holds for runs and requests, against `host_memory_mb`.
//!
//! Sizes are those of parsed values. A reservation that does not fit is refused at once, since reservations
//! that waited for each other could deadlock.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crate::{Error, ErrorMessage, Fault, FaultKind, Refusal, Result, message};

/// A reservation or an addition up to this size counts as small.
const SMALL_BYTES: usize = 256 << 10;
/// The shared counters change in steps of this size, so that most workflow steps do not touch them.
const GRAIN: usize = 16 << 10;

/// The bytes that all accounts hold. Counters are signed, since a thread may subtract before another adds.
static TOTAL: AtomicIsize = AtomicIsize::new(0);

/// The part of `host_memory_mb` that one run or request holds. Dropping the reservation frees it.
pub struct MemoryReservation {
    /// The limits, or `None` if memory is not limited.
    limits: Option<MemoryLimits>,
    bytes: AtomicUsize,
    /// Whether `force_reserve` has taken the reservation past a limit.
    is_overdrawn: AtomicBool,
    first_shortage: OnceLock<Box<Shortage>>,
}

/// The memory that one tenant, or the project itself, holds.
#[derive(Default)]
pub struct MemoryAccount {
    tenant: Option<String>,
    held: AtomicIsize,
}

struct MemoryLimits {
    account: Arc<MemoryAccount>,
    account_limit: usize,
    process_limit: usize,
}

struct Shortage {
    /// The tenant's name, if the limit is a tenant's.
    tenant: Option<String>,
    limit: usize,
    needed: usize,
    /// Whether the reservation would not fit even if nothing else were held.
    can_never_fit: bool,
}

impl MemoryAccount {
    pub fn of_tenant(name: &str) -> Self {
        Self { tenant: Some(name.to_owned()), held: 0.into() }
    }

    pub fn held_by_all() -> usize {
        TOTAL.load(Relaxed).max(0).cast_unsigned()
    }

    /// The machine's physical memory.
    pub fn machine_bytes() -> usize {
        static BYTES: OnceLock<usize> = OnceLock::new();
        *BYTES.get_or_init(|| {
            #[allow(unsafe_code, reason = "this call takes a number and touches no memory")]
            let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
            usize::try_from(pages).unwrap_or(usize::MAX).saturating_mul(rustix::param::page_size())
        })
    }

    /// Starts an empty reservation. `limits` are the account's and the process's; without them nothing is
    /// counted.
    pub fn hold(self: &Arc<Self>, limits: Option<(usize, usize)>) -> MemoryReservation {
        let limits = limits.map(|(account_limit, process_limit)| MemoryLimits {
            account: self.clone(),
            account_limit,
            process_limit,
        });
        MemoryReservation {
            limits,
            bytes: 0.into(),
            is_overdrawn: false.into(),
            first_shortage: OnceLock::new(),
        }
    }
}

impl MemoryReservation {
    /// Reserves more for a request, or refuses the request.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.shortage(bytes).map_or(Ok(()), |shortage| Err(shortage.refusal())).map(|()| self.add(bytes))
    }

    /// Reserves more for a cache, and returns whether there was room. A cache cannot be asked to give memory
    /// back, so caches get only the first quarter of a limit.
    pub fn reserve_spare(&self, bytes: usize) -> bool {
        let fits = |held: &AtomicIsize, limit: usize| {
            held.load(Relaxed).max(0).cast_unsigned().saturating_add(bytes) <= limit / 4
        };
        let has_room = self.limits.as_ref().is_none_or(|limits| {
            fits(&limits.account.held, limits.account_limit) && fits(&TOTAL, limits.process_limit)
        });
        if has_room {
            self.add(bytes);
        }
        has_room
    }

    /// Reserves more for data that exists already, even past a limit. Other reservations are refused instead.
    pub fn force_reserve(&self, bytes: usize) {
        if self.run_shortage(bytes).is_some() {
            self.is_overdrawn.store(true, Relaxed);
        }
        self.add(bytes);
    }

    /// Releases the whole reservation.
    pub fn clear(&self) {
        self.release(self.bytes());
    }

    /// Runs work whose time grows with the reservation's size, without blocking other tasks.
    pub fn compute<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_large() { crate::block_in_place(work) } else { work() }
    }

    /// Like [`Self::compute`], for a future.
    pub async fn compute_each_poll<Work: Future>(&self, mut work: Pin<&mut Work>) -> Work::Output {
        poll_fn(|context| self.compute(|| work.as_mut().poll(context))).await
    }

    pub fn counts(&self) -> bool {
        self.limits.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Reserves more for a run, or fails the run.
    pub fn grow(&self, bytes: usize) -> Result<(), Fault> {
        if let Some(shortage) = self.run_shortage(bytes) {
            let fault = shortage.fault();
            self.first_shortage.get_or_init(|| shortage.into());
            return Err(fault);
        }
        self.is_overdrawn.store(false, Relaxed);
        self.add(bytes);
        Ok(())
    }

    pub fn release(&self, bytes: usize) {
        if let Some(limits) = self.limits.as_ref().filter(|_| bytes > 0) {
            let before = self.bytes.fetch_sub(bytes, Relaxed);
            limits.count(before, before - bytes);
        }
    }

    /// A reader holds a journal's text and up to two copies of its values, within three quarters of the
    /// limit. An eighth is left for what cannot be refused: the results of effects, and the run's end.
    pub fn check_journal(&self, length: usize, parsed_size: usize) -> Result<(), Fault> {
        let max_bytes = self
            .limits
            .as_ref()
            .map_or(usize::MAX, |limits| limits.account_limit.min(limits.process_limit) / 8 * 5);
        if length + 2 * parsed_size <= max_bytes {
            return Ok(());
        }
        let message = format!(
            "the run would record more than can be read back in {} MB, five eighths of `host_memory_mb`; write less in each step, or raise that in tenon.toml",
            max_bytes >> 20
        );
        Err(Fault::new(FaultKind::HostMemory, message))
    }

    /// Returns the first failure of [`Self::grow`], worded as the refusal of a request.
    pub fn first_refusal(&self) -> Option<Error> {
        self.first_shortage.get().map(|shortage| shortage.refusal())
    }

    pub fn is_large(&self) -> bool {
        self.bytes() > SMALL_BYTES
    }

    fn add(&self, bytes: usize) {
        if let Some(limits) = self.limits.as_ref().filter(|_| bytes > 0) {
            let before = self.bytes.fetch_add(bytes, Relaxed);
            limits.count(before, before + bytes);
        }
    }

    /// A small run that has begun never fails because of what others hold, since `max_runs` bounds small
    /// runs.
    fn run_shortage(&self, more: usize) -> Option<Shortage> {
        let before = self.bytes();
        let takes_more = grains(before + more) > grains(before) || self.is_overdrawn.load(Relaxed);
        if before + more > SMALL_BYTES && takes_more { self.shortage(more) } else { None }
    }

    /// Large additions stop at three quarters of a limit, and large reservations at seven eighths.
    fn shortage(&self, more: usize) -> Option<Shortage> {
        let (MemoryLimits { account, account_limit, process_limit }, needed) =
            (self.limits.as_ref()?, self.bytes() + more);
        let eighths = 8 - usize::from(needed > SMALL_BYTES) - usize::from(more > SMALL_BYTES);
        [(&account.held, *account_limit, account.tenant.as_ref()), (&TOTAL, *process_limit, None)]
            .into_iter()
            .find_map(|(held, limit, tenant)| {
                let available = limit / 8 * eighths;
                (held.load(Relaxed).max(0).cast_unsigned() + more > available).then(|| Shortage {
                    tenant: tenant.cloned(),
                    limit,
                    needed,
                    can_never_fit: needed > available,
                })
            })
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.clear();
    }
}

impl MemoryLimits {
    fn count(&self, before: usize, after: usize) {
        let change = (grains(after).cast_signed() - grains(before).cast_signed()) * GRAIN.cast_signed();
        if change != 0 {
            self.account.held.fetch_add(change, Relaxed);
            TOTAL.fetch_add(change, Relaxed);
        }
    }
}

impl Shortage {
    fn message(&self, what: &str) -> ErrorMessage {
        let who = self.tenant.as_ref().map_or("the server".to_owned(), |name| format!("the tenant `{name}`"));
        let (needed, limit) = (self.needed.div_ceil(1 << 20), self.limit >> 20);
        let remedy =
            if self.can_never_fit { "keep less data in it" } else { "try again when other work has ended" };
        message!(
            "{what} needs about {needed} MB of memory, for which {who} has no room within its {limit} MB";
            "{remedy}, or raise `host_memory_mb` in tenon.toml"
        )
    }

    fn refusal(&self) -> Error {
        let refusal = match self.tenant {
            _ if self.can_never_fit => Refusal::TooLarge,
            Some(_) => Refusal::TenantBusy,
            None => Refusal::Busy,
        };
        Error::Refused(refusal, self.message("the request"))
    }

    fn fault(&self) -> Fault {
        Fault::new(FaultKind::HostMemory, self.message("the run"))
    }
}

fn grains(bytes: usize) -> usize {
    bytes.div_ceil(GRAIN)
}
