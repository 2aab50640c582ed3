//! A limited number of places, shared among parties that each have a limit of their own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenon_graph::lock;
use tokio::sync::oneshot;

/// A freed place goes to the waiting party that holds the fewest, and within it to the first in line.
#[derive(Default)]
pub struct Gate(Mutex<State>);

/// Who asks for a place, and the limits as they now stand.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Any number that tells it from the others.
    pub party: u64,
    /// The most places that it may hold.
    pub own: usize,
    /// The most that all parties may hold together.
    pub all: usize,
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
pub struct Place {
    gate: Arc<Gate>,
    party: u64,
    ticket: u64,
    called: Option<oneshot::Receiver<()>>,
}

#[derive(Default)]
struct State {
    all: Load,
    tickets: u64,
    parties: BTreeMap<u64, Party>,
}

#[derive(Default)]
struct Party {
    held: usize,
    /// By ticket.
    line: BTreeMap<u64, (Bounds, oneshot::Sender<()>)>,
}

impl Gate {
    /// Takes a place if one is free, and otherwise joins the line.
    pub fn join(self: &Arc<Self>, bounds: Bounds) -> Place {
        let State { all, tickets, parties } = &mut *lock(&self.0);
        let party = parties.entry(bounds.party).or_default();
        *tickets += 1;
        let mut place = Place { gate: self.clone(), party: bounds.party, ticket: *tickets, called: None };
        if party.line.is_empty() && party.held < bounds.own && all.held < bounds.all {
            party.held += 1;
            all.held += 1;
        } else {
            let (call, called) = oneshot::channel();
            party.line.insert(place.ticket, (bounds, call));
            all.waiting += 1;
            place.called = Some(called);
        }
        place
    }

    /// That of one party, and that of all together.
    pub fn load(&self, party: u64) -> (Load, Load) {
        let state = lock(&self.0);
        let own = state.parties.get(&party).map(|party| Load { held: party.held, waiting: party.line.len() });
        (own.unwrap_or_default(), state.all)
    }
}

impl State {
    fn call_waiting(&mut self) {
        while self.all.waiting > 0 {
            let ready = self.parties.values_mut().filter_map(|party| {
                let (ticket, (bounds, _)) = party.line.first_key_value()?;
                let rank = (party.held, *ticket);
                (party.held < bounds.own && self.all.held < bounds.all).then_some((rank, party))
            });
            let Some((_, party)) = ready.min_by_key(|(rank, _)| *rank) else { return };
            party.held += 1;
            self.all = Load { held: self.all.held + 1, waiting: self.all.waiting - 1 };
            // If nobody listens, the place is about to be dropped.
            let _ = party.line.pop_first().map(|(_, (_, call))| call.send(()));
        }
    }
}

impl Place {
    /// Whether it had to join the line, and [`Place::ready`] has not returned since.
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

impl Drop for Place {
    fn drop(&mut self) {
        let state = &mut *lock(&self.gate.0);
        let party = state.parties.get_mut(&self.party).expect("joining entered the party");
        if party.line.remove(&self.ticket).is_some() {
            state.all.waiting -= 1;
        } else {
            party.held -= 1;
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
            (Arc::<Gate>::default(), fastrand::Rng::with_seed(6), Vec::new());
        for _ in 0..20_000 {
            if random.usize(..24) < places.len() {
                places.remove(random.usize(..places.len()));
            } else {
                let party = random.usize(..OWN.len());
                places.push(gate.join(Bounds { party: party as u64, own: OWN[party], all: ALL }));
            }
            let mut seen = [Load::default(); 3];
            for place in &mut places {
                let load = &mut seen[place.party as usize];
                let is_held = place.ready().now_or_never().is_some();
                assert!(!is_held || load.waiting == 0, "a place was given out of order");
                *(if is_held { &mut load.held } else { &mut load.waiting }) += 1;
            }
            let held: usize = seen.iter().map(|load| load.held).sum();
            for (party, load) in seen.into_iter().enumerate() {
                assert_eq!(gate.load(party as u64), (load, Load { held, waiting: places.len() - held }));
                assert!(load.held <= OWN[party] && held <= ALL);
                assert!(load.waiting == 0 || load.held == OWN[party] || held == ALL);
            }
        }
    }
}
