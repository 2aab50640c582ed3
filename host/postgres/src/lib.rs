//! Tenon's store on PostgreSQL, for several servers.
//!
//! A [`Database`] is one process's connections and claims, and a [`PostgresStore`] one tenant's part
//! of it. Each operation is one prepared statement; those with several steps are functions in
//! `migrations/`. `docs/postgres.md` describes the whole.

mod address;
mod append;
mod claims;
mod failure;
mod idle;
mod maintenance;
mod moving;
mod pool;
mod runs;
mod schema;
mod session;
mod statement;
mod store;
mod upkeep;

use std::sync::Arc;

use tenon_base::{StoreError, lock};

use self::address::DatabaseUrl;
use self::claims::Claims;
pub use self::moving::{Moved, MovedEntry};
use self::pool::ConnectionPool;
pub use self::store::PostgresStore;

/// How a process uses its database.
#[derive(Clone, Debug)]
pub struct Options {
    /// How long a claim lasts after its last renewal.
    pub lease_seconds: u16,
    /// The most connections for runs and requests. One extra connection renews the leases.
    pub connections: u16,
    /// The project's name. A database keeps the first that it is given, and refuses any other.
    pub name: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { lease_seconds: 15, connections: 16, name: None }
    }
}

/// A database that holds one project's store. Clones share their connections.
#[derive(Clone)]
pub struct Database {
    pool: Arc<ConnectionPool>,
    claims: Arc<Claims>,
}

impl Database {
    /// Checks the URL, and connects to nothing. The first connection creates or updates the tables.
    pub fn open(url: &str, options: Options) -> Result<Self, StoreError> {
        let pool = Arc::new(ConnectionPool::new(DatabaseUrl::parse(url)?, &options));
        Ok(Self { claims: Claims::new(pool.clone(), options.lease_seconds).into(), pool })
    }

    /// Returns the store of one tenant.
    pub fn store(&self, tenant: &str) -> PostgresStore {
        PostgresStore::new(self.clone(), tenant)
    }

    /// The database's location, without the password.
    pub fn place(&self) -> &str {
        &self.pool.address.shown
    }
}

fn random() -> i64 {
    getrandom::u64().expect("the system gives random numbers").cast_signed()
}

/// Converts a number, saturating at the largest `bigint`.
fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Names are stored as the bytes of their text.
fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
