//! A limited number of places, shared among parties that each have a limit of their own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenon_graph::lock;
use tokio::sync::oneshot;

/// A freed place goes to the waiting party that holds the fewest, and within it to the first in line.
#[derive(Default)]
pub struct FairSemaphore(Mutex<State>);

/// Who asks for a place, and the limits as they now stand.
#[derive(Clone, Copy, Debug)]
pub struct PermitLimits {
    /// Any number that tells it from the others.
    pub tenant: u64,
    /// The most places that it may hold.
    pub per_tenant: usize,
    /// The most that all parties may hold together.
    pub total: usize,
}

/// How many places are held, and how many are waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// Held.
    pub held: usize,
    /// Waited for.
    pub waiting: usize,
}

/// A place, or a position in the line for one. Dropping it gives either up.
pub struct Permit {
    gate: Arc<FairSemaphore>,
    tenant: u64,
    ticket: u64,
    called: Option<oneshot::Receiver<()>>,
}

#[derive(Default)]
struct State {
    all: Load,
    tickets: u64,
    tenants: BTreeMap<u64, Tenant>,
}

#[derive(Default)]
struct Tenant {
    held: usize,
    /// By ticket.
    line: BTreeMap<u64, (PermitLimits, oneshot::Sender<()>)>,
}

impl FairSemaphore {
    /// Takes a place if one is free, and otherwise joins the line.
    pub fn enqueue(self: &Arc<Self>, bounds: PermitLimits) -> Permit {
        let State { all, tickets, tenants } = &mut *lock(&self.0);
        let tenant = tenants.entry(bounds.tenant).or_default();
        *tickets += 1;
        let mut place = Permit { gate: self.clone(), tenant: bounds.tenant, ticket: *tickets, called: None };
        if tenant.line.is_empty() && tenant.held < bounds.per_tenant && all.held < bounds.total {
            tenant.held += 1;
            all.held += 1;
        } else {
            let (call, called) = oneshot::channel();
            tenant.line.insert(place.ticket, (bounds, call));
            all.waiting += 1;
            place.called = Some(called);
        }
        place
    }

    /// That of one party, and that of all together.
    pub fn load(&self, tenant: u64) -> (Load, Load) {
        let state = lock(&self.0);
        let own = state.tenants.get(&tenant).map(|tenant| Load { held: tenant.held, waiting: tenant.line.len() });
        (own.unwrap_or_default(), state.all)
    }
}

impl State {
    fn call_waiting(&mut self) {
        while self.all.waiting > 0 {
            let ready = self.tenants.values_mut().filter_map(|tenant| {
                let (ticket, (bounds, _)) = tenant.line.first_key_value()?;
                let rank = (tenant.held, *ticket);
                (tenant.held < bounds.per_tenant && self.all.held < bounds.total).then_some((rank, tenant))
            });
            let Some((_, tenant)) = ready.min_by_key(|(rank, _)| *rank) else { return };
            tenant.held += 1;
            self.all = Load { held: self.all.held + 1, waiting: self.all.waiting - 1 };
            // If nobody listens, the place is about to be dropped.
            let _ = tenant.line.pop_first().map(|(_, (_, call))| call.send(()));
        }
    }
}

impl Permit {
    /// Whether it had to join the line, and [`Permit::ready`] has not returned since.
    pub fn is_waiting(&self) -> bool {
        self.called.is_some()
    }

    /// Returns once the place is held.
    pub async fn ready(&mut self) {
        if let Some(called) = &mut self.called {
            let _ = called.await;
            self.called = None;
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let state = &mut *lock(&self.gate.0);
        let tenant = state.tenants.get_mut(&self.tenant).expect("joining entered the party");
        if tenant.line.remove(&self.ticket).is_some() {
            state.all.waiting -= 1;
        } else {
            tenant.held -= 1;
            state.all.held -= 1;
        }
        state.call_waiting();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn no_limit_is_passed_and_no_free_place_is_waited_for() {
        const OWN: [usize; 3] = [1, 3, 5];
        const ALL: usize = 6;
        let (gate, mut random, mut places) =
            (Arc::<FairSemaphore>::default(), fastrand::Rng::with_seed(6), Vec::new());
        for _ in 0..20_000 {
            if random.usize(..24) < places.len() {
                places.remove(random.usize(..places.len()));
            } else {
                let tenant = random.usize(..OWN.len());
                places.push(gate.enqueue(PermitLimits { tenant: tenant as u64, per_tenant: OWN[tenant], total: ALL }));
            }
            let mut seen = [Load::default(); 3];
            for place in &mut places {
                let load = &mut seen[place.tenant as usize];
                let is_held = place.ready().now_or_never().is_some();
                assert!(!is_held || load.waiting == 0, "a place was given out of order");
                *(if is_held { &mut load.held } else { &mut load.waiting }) += 1;
            }
            let held: usize = seen.iter().map(|load| load.held).sum();
            for (tenant, load) in seen.into_iter().enumerate() {
                assert_eq!(gate.load(tenant as u64), (load, Load { held, waiting: places.len() - held }));
                assert!(load.held <= OWN[tenant] && held <= ALL);
                assert!(load.waiting == 0 || load.held == OWN[tenant] || held == ALL);
            }
        }
    }
}
