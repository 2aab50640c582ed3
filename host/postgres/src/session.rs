//! Making sure that a new connection has a session of its own, on a server of the wanted kind.
//!
//! A pooler in transaction mode passes one session from client to client. Tenon's settings would then
//! reach other clients, and the server behind a connection could be replaced by a restored one
//! unnoticed. So such a pooler is refused before anything is set.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::{Executor, PgConnection, Row};
use tokio::time::timeout;

use crate::address::{DatabaseUrl, SessionTarget};
use crate::failure::{PgError, USE_SESSION_MODE};
use crate::pool::{close, with_timeout};
use crate::random;
use crate::statement::TIMEOUT;

/// A pooler with no free session accepts a connection, and then leaves its first statement unanswered.
const POOLER_TIMEOUT: Duration = Duration::from_secs(1);
/// Other clients' traffic can hide a shared session in one round, but hardly in all.
const ROUNDS: usize = 4;

/// Setting null gives the value with which the session began, and lasts only for this statement.
const DESCRIBE: &str = "SELECT set_config('application_name', NULL, true), pg_is_in_recovery(), \
    current_setting('transaction_read_only')::boolean";

/// Opens connections, and remembers whether a pooler stands before the database.
#[derive(Default)]
pub struct SessionOpener {
    is_pooled: AtomicBool,
    is_in_session_mode: AtomicBool,
}

impl SessionOpener {
    pub async fn open(&self, address: &DatabaseUrl) -> Result<PgConnection, PgError> {
        let mut connection = address.connect().await?;
        let describing = async { Ok(connection.fetch_one(DESCRIBE).await?) };
        let session = match self.is_pooled.load(Ordering::Relaxed) {
            true => unless_queued(describing).await?,
            false => with_timeout(TIMEOUT, describing).await?,
        };
        match address.target {
            SessionTarget::Primary if session.try_get(1)? => {
                return Err(PgError::read_only("it is a standby"));
            }
            SessionTarget::ReadWrite if session.try_get(2)? => {
                return Err(PgError::read_only("it is read-only"));
            }
            _ => {}
        }
        // A session that began under another name was opened by a pooler, and not by this process.
        let is_pooled = session.try_get::<Option<&str>, _>(0)? != address.application_name();
        self.is_pooled.store(is_pooled, Ordering::Relaxed);
        if is_pooled && !self.is_in_session_mode.load(Ordering::Relaxed) {
            with_timeout(TIMEOUT * 2, self.check_mode(&mut connection, address)).await?;
        }
        Ok(connection)
    }

    /// Marks two connections, and requires each to keep its own mark.
    async fn check_mode(&self, first: &mut PgConnection, address: &DatabaseUrl) -> Result<(), PgError> {
        let first_mark = mark(first).await?;
        let marking = async {
            let mut second = address.connect().await?;
            Ok::<_, PgError>((unless_queued(mark(&mut second)).await?, second))
        };
        let (second_mark, mut second) = match marking.await {
            // The first connection keeps the last session though it is idle, as in session mode.
            Err(failure) if failure.is_full() => return expect_mark(first, &first_mark).await,
            marked => marked?,
        };
        for _ in 0..ROUNDS {
            // Asking twice in a row finds a pooler that takes its sessions in turn.
            expect_mark(first, &first_mark).await?;
            expect_mark(first, &first_mark).await?;
            expect_mark(&mut second, &second_mark).await?;
        }
        self.is_in_session_mode.store(true, Ordering::Relaxed);
        close(second).await;
        Ok(())
    }
}

async fn unless_queued<T>(first_statement: impl Future<Output = Result<T, PgError>>) -> Result<T, PgError> {
    let answer = timeout(POOLER_TIMEOUT, first_statement).await;
    answer.unwrap_or_else(|_| Err(PgError::full("its pooler has no free session".to_owned())))
}

/// Marks a session with `SET`, since some poolers stop sharing a session once they see that word.
async fn mark(connection: &mut PgConnection) -> Result<String, PgError> {
    let mark = random().to_string();
    connection.execute(format!("SET tenon.session = '{mark}'").as_str()).await?;
    Ok(mark)
}

async fn expect_mark(connection: &mut PgConnection, mark: &str) -> Result<(), PgError> {
    let found = connection.fetch_one("SELECT current_setting('tenon.session', true)").await?;
    if found.try_get::<Option<&str>, _>(0)? == Some(mark) {
        return Ok(());
    }
    Err(PgError::permanent("it is behind a pooler in transaction or statement mode", USE_SESSION_MODE))
}
