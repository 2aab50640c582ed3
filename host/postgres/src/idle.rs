//! The connections that are not in use, and the queue for them while the database allows no more.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use sqlx::PgConnection;
use tokio::sync::oneshot;

/// Firewalls forget a quiet connection without telling either end.
const MAX_IDLE: Duration = Duration::from_secs(120);
/// How often a database that has refused a further connection is asked again.
pub const RETRY_WHEN_FULL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct IdleConnections {
    /// Each connection with the time of its last use, oldest first.
    connections: Vec<(PgConnection, Instant)>,
    waiting: VecDeque<oneshot::Sender<PgConnection>>,
    /// No connection is opened before this time.
    full_until: Option<Instant>,
}

/// How a statement gets its connection.
pub enum Checkout {
    Ready(PgConnection),
    Connect,
    Wait(oneshot::Receiver<PgConnection>),
}

impl IdleConnections {
    /// An urgent caller goes to the front of the queue.
    pub fn take(&mut self, is_urgent: bool) -> Checkout {
        let stale = self.connections.partition_point(|(_, used)| used.elapsed() > MAX_IDLE);
        self.connections.drain(..stale);
        if let Some((connection, _)) = self.connections.pop() {
            return Checkout::Ready(connection);
        }
        match self.full_until {
            None => return Checkout::Connect,
            // One caller finds out whether there is room by now, and the others go on waiting.
            Some(until) if until <= Instant::now() => {
                self.note_full();
                return Checkout::Connect;
            }
            Some(_) => {}
        }
        let (sender, receiver) = oneshot::channel();
        self.waiting.retain(|waiter| !waiter.is_closed());
        self.waiting.insert(if is_urgent { 0 } else { self.waiting.len() }, sender);
        Checkout::Wait(receiver)
    }

    pub fn put(&mut self, mut connection: PgConnection) {
        while let Some(waiter) = self.waiting.pop_front() {
            let Err(unwanted) = waiter.send(connection) else { return };
            connection = unwanted;
        }
        self.connections.push((connection, Instant::now()));
    }

    pub fn take_all(&mut self) -> Vec<PgConnection> {
        self.connections.drain(..).map(|(connection, _)| connection).collect()
    }

    pub fn note_full(&mut self) {
        self.full_until = Some(Instant::now() + RETRY_WHEN_FULL);
    }

    pub fn note_room(&mut self) {
        self.full_until = None;
    }
}
