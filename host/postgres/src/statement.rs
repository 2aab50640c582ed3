//! A statement with its arguments, which can be sent again.

use std::time::Duration;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Arguments, Encode, PgConnection, Postgres, Type};

use crate::failure::Failure;

/// How long a statement may wait for a connection, and then for its answer.
pub const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_IN_BULK: Duration = Duration::from_secs(120);
const PATIENCE_TO_SCAN: Duration = Duration::from_secs(3600);
const BULK_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Statement {
    sql: &'static str,
    /// `None` if one was too large to encode.
    arguments: Option<PgArguments>,
    pub patience: Duration,
    pub is_repeatable: bool,
    pub is_urgent: bool,
    pub is_attended: bool,
}

impl Statement {
    pub fn new(sql: &'static str) -> Self {
        let arguments = Some(PgArguments::default());
        Self { sql, arguments, patience: PATIENCE, is_repeatable: true, is_urgent: false, is_attended: false }
    }

    pub fn bind<'q>(mut self, value: impl Encode<'q, Postgres> + Type<Postgres> + 'q) -> Self {
        self.arguments.take_if(|arguments| arguments.add(value).is_err());
        self
    }

    /// Binds bytes, and allows time for them if they are many.
    pub fn bytes(self, bytes: Option<&[u8]>) -> Self {
        if bytes.is_some_and(|bytes| bytes.len() > BULK_BYTES) { self.in_bulk() } else { self }.bind(bytes)
    }

    /// Binds a name or a key.
    pub fn name(self, name: &str) -> Self {
        self.bind(name.as_bytes())
    }

    /// For what may move many megabytes.
    pub fn in_bulk(self) -> Self {
        Self { patience: PATIENCE_IN_BULK, ..self }
    }

    /// For what may read all of a tenant's data.
    pub fn scanning(self) -> Self {
        Self { patience: PATIENCE_TO_SCAN, ..self }
    }

    /// For what must not be sent again if its answer is lost.
    pub fn once(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    /// For the upkeep of claims, which waits behind nothing.
    pub fn urgent(self, patience: Duration) -> Self {
        Self { is_urgent: true, patience, ..self }
    }

    /// For a caller that no busy guest keeps from being polled. It needs no task of its own, and so
    /// wakes no second thread.
    pub fn attended(self) -> Self {
        Self { is_attended: true, ..self }
    }

    pub async fn send(&self, connection: &mut PgConnection) -> Result<Vec<PgRow>, Failure> {
        let too_large = || Failure::lasting("a value is too large for it", "store less at once");
        let arguments = self.arguments.clone().ok_or_else(too_large)?;
        Ok(sqlx::query_with(self.sql, arguments).fetch_all(connection).await?)
    }
}
