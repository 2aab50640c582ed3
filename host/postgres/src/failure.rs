//! Database errors: their causes, their remedies, and whether a retry may succeed.

use std::io::{self, ErrorKind};
use std::time::Duration;

use sqlx::postgres::PgDatabaseError;
use tenon_base::StoreError;

use crate::address::DatabaseUrl;

const WAIT: &str = "check that PostgreSQL is running and can be reached, then try again";
const MAKE_ROOM: &str = "lower `store_connections` in the processes that use it, or raise `max_connections`, \
                         the role's connection limit or the pooler's pool size";
const LOG_IN: &str = "check the user and the password in the URL, and pg_hba.conf";
pub const USE_SESSION_MODE: &str = "connect directly, or through a pooler in session mode \
                                    (on Neon, remove `-pooler` from the host; on Supabase, use port 5432)";
const TRUST: &str = "name the server's certificate or its authority with `sslrootcert=FILE` in the URL, \
                     or choose another `sslmode`";

#[derive(Debug)]
pub struct PgError {
    cause: String,
    remedy: &'static str,
    /// Whether the same statement may succeed later, with nothing changed on this side.
    pub is_outage: bool,
    /// Whether a time limit ended with no answer at all.
    pub is_timeout: bool,
}

impl PgError {
    pub fn permanent(cause: impl Into<String>, remedy: &'static str) -> Self {
        Self { cause: cause.into(), remedy, is_outage: false, is_timeout: false }
    }

    pub fn timed_out(waited: Duration) -> Self {
        Self {
            is_timeout: true,
            ..Self::outage(format!("it gave no answer in {} seconds", waited.as_secs()), WAIT)
        }
    }

    /// The database allows no further connection.
    pub fn full(cause: String) -> Self {
        Self::outage(cause, MAKE_ROOM)
    }

    pub fn read_only(cause: impl Into<String>) -> Self {
        Self::outage(cause.into(), "give the URL of the primary, or wait for the failover to end")
    }

    pub fn is_full(&self) -> bool {
        self.remedy == MAKE_ROOM
    }

    pub fn outage(cause: String, remedy: &'static str) -> Self {
        Self { cause, remedy, is_outage: true, is_timeout: false }
    }

    /// Logs a failure that Tenon works around.
    pub fn log(&self, consequence: &str) {
        tracing::debug!(cause = self.cause, "{consequence}");
    }

    /// Names the database, the cause and the remedy.
    pub fn explain(&self, address: &DatabaseUrl) -> StoreError {
        let Self { cause, remedy, .. } = self;
        let message = format!("cannot use the PostgreSQL store {}: {cause}; {remedy}", address.shown);
        if self.is_outage { StoreError::Outage(message) } else { StoreError::Unavailable(message) }
    }

    /// Classifies an error from PostgreSQL by its SQLSTATE.
    fn of_server(code: &str, cause: String) -> Self {
        match (code.get(..2).unwrap_or_default(), code) {
            (_, "53300") => Self::full(cause),
            ("53", _) => Self::outage(cause, "give PostgreSQL more disk space or memory, then try again"),
            (_, "25006") => Self::read_only(cause),
            // The last two say that another client has used the session's prepared statements.
            (_, "08P01" | "26000" | "42P05") => Self::permanent(cause, USE_SESSION_MODE),
            ("08" | "40" | "57", _) | (_, "55P03") => Self::outage(cause, WAIT),
            ("28", _) => Self::permanent(cause, LOG_IN),
            (_, "3D000") => Self::permanent(cause, "create it with `createdb`, or correct the URL"),
            (_, "42501") => Self::permanent(cause, "connect as the database's owner"),
            _ => Self::permanent(cause, "see PostgreSQL's log"),
        }
    }

    /// A pooler gives nearly all its errors one code, so only their text tells them apart.
    fn of_pooler(code: &str, cause: String) -> Self {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase));
        if says(&["no more connections", "max client"]) {
            Self::full(cause)
        } else if code != "08P01" {
            Self::of_server(code, cause)
        } else if says(&["startup parameter"]) {
            Self::permanent(cause, "its pooler refuses that, so remove it from the URL and from PGOPTIONS")
        } else if says(&["authentication failed", "no such user", "login rejected"]) {
            Self::permanent(cause, LOG_IN)
        } else if says(&["no such database", "ssl required"]) {
            Self::permanent(cause, "correct the URL, or the pooler's settings")
        } else {
            Self::outage(cause, WAIT)
        }
    }
}

impl From<io::Error> for PgError {
    fn from(error: io::Error) -> Self {
        sqlx::Error::Io(error).into()
    }
}

impl From<sqlx::Error> for PgError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(error) => {
                let (code, cause) = (error.code().unwrap_or_default(), error.message().to_owned());
                // PostgreSQL itself always names the routine that raised an error.
                match error.try_downcast_ref().and_then(PgDatabaseError::routine) {
                    Some(_) => Self::of_server(&code, cause),
                    None => Self::of_pooler(&code, cause),
                }
            }
            sqlx::Error::Tls(cause) => Self::permanent(format!("TLS failed: {cause}"), TRUST),
            // This is how rustls refuses a certificate.
            sqlx::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => {
                Self::permanent(format!("TLS failed: {cause}"), TRUST)
            }
            sqlx::Error::Io(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) =>
            {
                Self::outage(
                    cause.to_string(),
                    "check the socket and the certificate files that the URL names, and that PostgreSQL is running",
                )
            }
            sqlx::Error::Io(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                Self::outage("it closed the connection".to_owned(), WAIT)
            }
            sqlx::Error::Io(cause) => Self::outage(cause.to_string(), WAIT),
            sqlx::Error::PoolTimedOut => Self::outage("it takes no connections".to_owned(), WAIT),
            other => Self::permanent(other.to_string(), "check that the URL names a PostgreSQL server"),
        }
    }
}
