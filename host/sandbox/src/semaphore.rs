//! The one queue that is fair among tenants. It admits runs, guest instances, and the turns of long steps.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenon_base::lock;
use tokio::sync::oneshot;

/// A freed permit goes to the waiting tenant that holds the fewest. Each tenant's queue is in order.
#[derive(Default)]
pub struct FairSemaphore(Mutex<Queues>);

/// The tenant that asks for a permit, and the current limits.
#[derive(Clone, Copy, Debug)]
pub struct PermitLimits {
    /// A number that identifies the tenant.
    pub tenant: u64,
    /// The most permits that this tenant may hold.
    pub per_tenant: usize,
    /// The most permits that all tenants may hold together.
    pub total: usize,
}

/// How many permits are held, and how many are waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// The permits in use.
    pub held: usize,
    /// The length of the queue.
    pub waiting: usize,
}

/// A permit, or a position in the queue for a permit. Dropping the value gives up either.
pub struct Permit {
    semaphore: Arc<FairSemaphore>,
    tenant: u64,
    ticket: u64,
    granted: Option<oneshot::Receiver<()>>,
}

#[derive(Default)]
struct Queues {
    all: Load,
    tickets: u64,
    tenants: BTreeMap<u64, TenantQueue>,
}

#[derive(Default)]
struct TenantQueue {
    held: usize,
    /// The waiting requests, keyed by ticket.
    queue: BTreeMap<u64, (PermitLimits, oneshot::Sender<()>)>,
}

impl FairSemaphore {
    /// Takes a permit if one is free, and otherwise joins the queue.
    pub fn enqueue(self: &Arc<Self>, limits: PermitLimits) -> Permit {
        let Queues { all, tickets, tenants } = &mut *lock(&self.0);
        let tenant = tenants.entry(limits.tenant).or_default();
        *tickets += 1;
        let mut permit =
            Permit { semaphore: self.clone(), tenant: limits.tenant, ticket: *tickets, granted: None };
        if tenant.queue.is_empty() && tenant.held < limits.per_tenant && all.held < limits.total {
            tenant.held += 1;
            all.held += 1;
        } else {
            let (sender, granted) = oneshot::channel();
            tenant.queue.insert(permit.ticket, (limits, sender));
            all.waiting += 1;
            permit.granted = Some(granted);
        }
        permit
    }

    /// Waits for a permit.
    pub async fn acquire(self: &Arc<Self>, limits: PermitLimits) -> Permit {
        let mut permit = self.enqueue(limits);
        permit.ready().await;
        permit
    }

    /// Returns the load of one tenant, and the load of all tenants together.
    pub fn load(&self, tenant: u64) -> (Load, Load) {
        let state = lock(&self.0);
        let own =
            state.tenants.get(&tenant).map(|tenant| Load { held: tenant.held, waiting: tenant.queue.len() });
        (own.unwrap_or_default(), state.all)
    }
}

impl Queues {
    fn grant_waiting(&mut self) {
        while self.all.waiting > 0 {
            let ready = self.tenants.values_mut().filter_map(|tenant| {
                let (ticket, (limits, _)) = tenant.queue.first_key_value()?;
                let rank = (tenant.held, *ticket);
                (tenant.held < limits.per_tenant && self.all.held < limits.total).then_some((rank, tenant))
            });
            let Some((_, tenant)) = ready.min_by_key(|(rank, _)| *rank) else { return };
            tenant.held += 1;
            self.all = Load { held: self.all.held + 1, waiting: self.all.waiting - 1 };
            // The send fails only if the permit is about to be dropped.
            let _ = tenant.queue.pop_first().map(|(_, (_, sender))| sender.send(()));
        }
    }
}

impl Permit {
    /// Whether the request was queued, and [`Permit::ready`] has not returned since.
    pub fn is_waiting(&self) -> bool {
        self.granted.is_some()
    }

    /// Returns once the permit is held.
    pub async fn ready(&mut self) {
        if let Some(granted) = &mut self.granted {
            let _ = granted.await;
            self.granted = None;
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let state = &mut *lock(&self.semaphore.0);
        let tenant = state.tenants.get_mut(&self.tenant).expect("`enqueue` added the tenant");
        if tenant.queue.remove(&self.ticket).is_some() {
            state.all.waiting -= 1;
        } else {
            tenant.held -= 1;
            state.all.held -= 1;
        }
        state.grant_waiting();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn limits_hold_and_nobody_waits_while_a_permit_is_free() {
        const OWN: [usize; 3] = [1, 3, 5];
        const ALL: usize = 6;
        let (semaphore, mut random, mut permits) =
            (Arc::<FairSemaphore>::default(), fastrand::Rng::with_seed(6), Vec::new());
        for _ in 0..20_000 {
            if random.usize(..24) < permits.len() {
                permits.remove(random.usize(..permits.len()));
            } else {
                let tenant = random.usize(..OWN.len());
                let limits = PermitLimits { tenant: tenant as u64, per_tenant: OWN[tenant], total: ALL };
                permits.push(semaphore.enqueue(limits));
            }
            let mut seen = [Load::default(); 3];
            for permit in &mut permits {
                let load = &mut seen[permit.tenant as usize];
                let is_held = permit.ready().now_or_never().is_some();
                assert!(!is_held || load.waiting == 0, "a permit was given out of order");
                *(if is_held { &mut load.held } else { &mut load.waiting }) += 1;
            }
            let held: usize = seen.iter().map(|load| load.held).sum();
            for (tenant, load) in seen.into_iter().enumerate() {
                assert_eq!(
                    semaphore.load(tenant as u64),
                    (load, Load { held, waiting: permits.len() - held })
                );
                assert!(load.held <= OWN[tenant] && held <= ALL);
                assert!(load.waiting == 0 || load.held == OWN[tenant] || held == ALL);
            }
        }
    }
}
