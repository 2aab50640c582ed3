//! The server that counts POSTs, and holds some of them so that a fault finds them in flight.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex};

use crate::support::{Request, Response, wait_until};

#[derive(Default)]
pub struct Shop {
    ledger: Mutex<Ledger>,
    released: Condvar,
}

#[derive(Default)]
struct Ledger {
    /// How often each body has arrived.
    arrivals: HashMap<String, usize>,
    /// The name of the server whose POSTs get no answer for now.
    target: Option<String>,
    held: Vec<String>,
}

impl Shop {
    pub fn answer(&self, request: &Request) -> Response {
        let is_held = |ledger: &mut Ledger| ledger.target.as_deref() == request.header("x-server");
        let mut ledger = self.ledger.lock().unwrap();
        *ledger.arrivals.entry(request.body.clone()).or_default() += 1;
        if is_held(&mut ledger) {
            ledger.held.push(request.body.clone());
        }
        drop(self.released.wait_while(ledger, is_held).unwrap());
        Response::ok(&request.body)
    }

    pub fn hold(&self, server: &str) {
        let mut ledger = self.ledger.lock().unwrap();
        (ledger.target, ledger.held) = (Some(server.to_owned()), Vec::new());
    }

    /// The bodies that are held, once there are this many.
    pub fn until_held(&self, count: usize) -> Vec<String> {
        wait_until("POSTs are in flight", || self.ledger.lock().unwrap().held.len() >= count);
        self.ledger.lock().unwrap().held.clone()
    }

    pub fn release(&self) {
        self.ledger.lock().unwrap().target = None;
        self.released.notify_all();
    }

    pub fn arrivals(&self, body: &str) -> usize {
        self.ledger.lock().unwrap().arrivals.get(body).copied().unwrap_or(0)
    }
}
