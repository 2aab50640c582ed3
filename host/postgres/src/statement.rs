//! A statement with its arguments, which can be sent again.

use std::time::Duration;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Arguments, Encode, PgConnection, Postgres, Type};

use crate::failure::PgError;

/// How long a statement may wait for a connection, and then for its answer.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const BULK_TIMEOUT: Duration = Duration::from_secs(120);
const SCAN_TIMEOUT: Duration = Duration::from_secs(3600);
const BULK_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Statement {
    sql: &'static str,
    /// The arguments, or `None` if one was too large to encode.
    arguments: Option<PgArguments>,
    pub timeout: Duration,
    pub is_repeatable: bool,
    pub is_urgent: bool,
    pub is_inline: bool,
}

impl Statement {
    pub fn new(sql: &'static str) -> Self {
        let arguments = Some(PgArguments::default());
        Self { sql, arguments, timeout: TIMEOUT, is_repeatable: true, is_urgent: false, is_inline: false }
    }

    pub fn bind<'q>(mut self, value: impl Encode<'q, Postgres> + Type<Postgres> + 'q) -> Self {
        self.arguments.take_if(|arguments| arguments.add(value).is_err());
        self
    }

    /// Binds bytes, and allows more time if they are large.
    pub fn bytes(self, bytes: Option<&[u8]>) -> Self {
        if bytes.is_some_and(|bytes| bytes.len() > BULK_BYTES) { self.in_bulk() } else { self }.bind(bytes)
    }

    /// Binds a name or a key.
    pub fn name(self, name: &str) -> Self {
        self.bind(name.as_bytes())
    }

    /// Allows time for a statement that may move many megabytes.
    pub fn in_bulk(self) -> Self {
        Self { timeout: BULK_TIMEOUT, ..self }
    }

    /// Allows time for a statement that may read all of a tenant's data.
    pub fn scanning(self) -> Self {
        Self { timeout: SCAN_TIMEOUT, ..self }
    }

    /// Forbids sending the statement again if its response is lost.
    pub fn once(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    /// Lets a statement that maintains claims skip the queue for connections.
    pub fn urgent(self, timeout: Duration) -> Self {
        Self { is_urgent: true, timeout, ..self }
    }

    /// Runs the statement in the caller's task, which avoids waking a second thread. No busy guest may be
    /// able to keep that caller from being polled.
    pub fn inline(self) -> Self {
        Self { is_inline: true, ..self }
    }

    pub async fn send(&self, connection: &mut PgConnection) -> Result<Vec<PgRow>, PgError> {
        let too_large = || PgError::permanent("a value is too large for it", "store less at once");
        let arguments = self.arguments.clone().ok_or_else(too_large)?;
        Ok(sqlx::query_with(self.sql, arguments).fetch_all(connection).await?)
    }
}
