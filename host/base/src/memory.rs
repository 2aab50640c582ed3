//! The account of what the host itself holds for runs and requests: `host_memory_mb`.
//!
//! Sizes are those of parsed values. Whoever is short is refused at once, since holders that
//! waited for each other could wait for ever.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crate::{Error, ErrorMessage, Fault, FaultKind, Refusal, Result, message};

/// Up to this, a holder or an addition is small.
const SMALL_BYTES: usize = 256 << 10;
/// The shared counts move by this much, so that most steps leave them alone.
const GRAIN: usize = 16 << 10;

/// What all parties hold. Counts are signed, since one thread may take off what another has yet to add.
static ALL: AtomicIsize = AtomicIsize::new(0);

/// The memory that one run or request holds of `host_memory_mb`. Dropping it gives that back.
pub struct MemoryReservation {
    /// `None` where the load is not limited.
    terms: Option<Terms>,
    bytes: AtomicUsize,
    /// Whether it has taken what it would have been refused.
    is_overdrawn: AtomicBool,
    first_shortage: OnceLock<Box<Shortage>>,
}

/// What one party holds: the project itself, or a tenant.
#[derive(Default)]
pub struct MemoryAccount {
    tenant: Option<String>,
    held: AtomicIsize,
}

struct Terms {
    party: Arc<MemoryAccount>,
    own: usize,
    all: usize,
}

struct Shortage {
    /// Set if the limit is a tenant's.
    tenant: Option<String>,
    limit: usize,
    needed: usize,
    /// Whether it would not fit even if nothing else were held.
    is_hopeless: bool,
}

impl MemoryAccount {
    pub fn of_tenant(name: &str) -> Self {
        Self { tenant: Some(name.to_owned()), held: 0.into() }
    }

    pub fn held_by_all() -> usize {
        ALL.load(Relaxed).max(0).cast_unsigned()
    }

    /// `limits` are the party's own and that of the process. Without them, nothing is counted.
    pub fn hold(self: &Arc<Self>, limits: Option<(usize, usize)>) -> MemoryReservation {
        let terms = limits.map(|(own, all)| Terms { party: self.clone(), own, all });
        MemoryReservation {
            terms,
            bytes: 0.into(),
            is_overdrawn: false.into(),
            first_shortage: OnceLock::new(),
        }
    }
}

impl MemoryReservation {
    /// Takes more for a request, or refuses it.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.shortage(bytes).map_or(Ok(()), |shortage| Err(shortage.refusal())).map(|()| self.add(bytes))
    }

    /// Takes more for what exists already, so that others are refused in its place.
    pub fn force_reserve(&self, bytes: usize) {
        if self.run_shortage(bytes).is_some() {
            self.is_overdrawn.store(true, Relaxed);
        }
        self.add(bytes);
    }

    /// Gives all of it back.
    pub fn clear(&self) {
        self.release(self.bytes());
    }

    /// Does work that is as long as this is large, without keeping other tasks waiting.
    pub fn compute<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_large() { crate::block_in_place(work) } else { work() }
    }

    /// The same, for work that also waits.
    pub async fn compute_each_poll<Work: Future>(&self, mut work: Pin<&mut Work>) -> Work::Output {
        poll_fn(|context| self.compute(|| work.as_mut().poll(context))).await
    }

    pub fn counts(&self) -> bool {
        self.terms.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Takes more for a run, or fails it.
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
        if let Some(terms) = self.terms.as_ref().filter(|_| bytes > 0) {
            let before = self.bytes.fetch_sub(bytes, Relaxed);
            terms.count(before, before - bytes);
        }
    }

    /// A reader holds a journal's text and up to two copies of its values, within three quarters of the
    /// limit. An eighth is left for what cannot be refused: the results of effects, and the run's end.
    pub fn check_journal(&self, length: usize, parsed_size: usize) -> Result<(), Fault> {
        let most = self.terms.as_ref().map_or(usize::MAX, |terms| terms.own.min(terms.all) / 8 * 5);
        if length + 2 * parsed_size <= most {
            return Ok(());
        }
        let message = format!(
            "the run would record more than can be read back in {} MB, five eighths of `host_memory_mb`; write less in each step, or raise that in tenon.toml",
            most >> 20
        );
        Err(Fault::new(FaultKind::HostMemory, message))
    }

    /// The first time that it could not grow, as the refusal of a request.
    pub fn first_refusal(&self) -> Option<Error> {
        self.first_shortage.get().map(|shortage| shortage.refusal())
    }

    pub fn is_large(&self) -> bool {
        self.bytes() > SMALL_BYTES
    }

    fn add(&self, bytes: usize) {
        if let Some(terms) = self.terms.as_ref().filter(|_| bytes > 0) {
            let before = self.bytes.fetch_add(bytes, Relaxed);
            terms.count(before, before + bytes);
        }
    }

    /// A small run that has begun never fails for what others hold: `max_runs` bounds those.
    fn run_shortage(&self, more: usize) -> Option<Shortage> {
        let before = self.bytes();
        let takes_more = grains(before + more) > grains(before) || self.is_overdrawn.load(Relaxed);
        if before + more > SMALL_BYTES && takes_more { self.shortage(more) } else { None }
    }

    /// Large additions stop at three quarters of a limit, and large holders at seven eighths.
    fn shortage(&self, more: usize) -> Option<Shortage> {
        let (Terms { party, own, all }, needed) = (self.terms.as_ref()?, self.bytes() + more);
        let eighths = 8 - usize::from(needed > SMALL_BYTES) - usize::from(more > SMALL_BYTES);
        [(&party.held, *own, party.tenant.as_ref()), (&ALL, *all, None)].into_iter().find_map(
            |(held, limit, tenant)| {
                let room = limit / 8 * eighths;
                (held.load(Relaxed).max(0).cast_unsigned() + more > room).then(|| Shortage {
                    tenant: tenant.cloned(),
                    limit,
                    needed,
                    is_hopeless: needed > room,
                })
            },
        )
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Terms {
    fn count(&self, before: usize, after: usize) {
        let change = (grains(after).cast_signed() - grains(before).cast_signed()) * GRAIN.cast_signed();
        if change != 0 {
            self.party.held.fetch_add(change, Relaxed);
            ALL.fetch_add(change, Relaxed);
        }
    }
}

impl Shortage {
    fn message(&self, what: &str) -> ErrorMessage {
        let who = self.tenant.as_ref().map_or("the server".to_owned(), |name| format!("the tenant `{name}`"));
        let (needed, limit) = (self.needed.div_ceil(1 << 20), self.limit >> 20);
        let remedy =
            if self.is_hopeless { "keep less data in it" } else { "try again when other work has ended" };
        message!(
            "{what} needs about {needed} MB of memory, for which {who} has no room within its {limit} MB";
            "{remedy}, or raise `host_memory_mb` in tenon.toml"
        )
    }

    fn refusal(&self) -> Error {
        let refusal = match self.tenant {
            _ if self.is_hopeless => Refusal::TooLarge,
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
