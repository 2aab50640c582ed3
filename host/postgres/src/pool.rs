//! The connection pool. sqlx's own pool always pings a returned connection, which would double the round
//! trips. This pool finds a dead connection by using it.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sqlx::postgres::PgRow;
use sqlx::{Connection, FromRow, PgConnection};
use tenon_base::StoreError;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::address::{DEFAULT_CONNECT_TIMEOUT, DatabaseUrl};
use crate::failure::PgError;
use crate::idle::{Checkout, IdleConnections, RETRY_WHEN_FULL};
use crate::session::SessionOpener;
use crate::statement::{Statement, TIMEOUT};
use crate::{Options, lock, schema};

/// A row, as a tuple of its columns.
pub trait RowTuple: for<'r> FromRow<'r, PgRow> + Send {}
impl<T: for<'r> FromRow<'r, PgRow> + Send> RowTuple for T {}

pub struct ConnectionPool {
    pub address: DatabaseUrl,
    name: Option<String>,
    sessions: SessionOpener,
    permits: Arc<Semaphore>,
    idle: Mutex<IdleConnections>,
    last_outage: Mutex<Option<Instant>>,
}

impl ConnectionPool {
    pub fn new(address: DatabaseUrl, options: &Options) -> Self {
        let connections = options.connections.min(address.connection_limit.unwrap_or(u16::MAX));
        Self {
            address,
            sessions: SessionOpener::default(),
            name: options.name.clone(),
            permits: Semaphore::new(connections.max(1).into()).into(),
            idle: Mutex::default(),
            last_outage: Mutex::default(),
        }
    }

    pub async fn rows<T: RowTuple>(self: &Arc<Self>, statement: Statement) -> Result<Vec<T>, StoreError> {
        self.attempt(statement.into()).await.map_err(|failure| failure.explain(&self.address))
    }

    pub async fn row<T: RowTuple>(self: &Arc<Self>, statement: Statement) -> Result<Option<T>, StoreError> {
        Ok(self.rows(statement).await?.pop())
    }

    /// The one value that a statement selects.
    pub async fn value<T: Default>(self: &Arc<Self>, statement: Statement) -> Result<T, StoreError>
    where
        (T,): RowTuple,
    {
        Ok(self.row::<(T,)>(statement).await?.map(|(value,)| value).unwrap_or_default())
    }

    pub async fn attempt<T: RowTuple>(
        self: &Arc<Self>,
        statement: Arc<Statement>,
    ) -> Result<Vec<T>, PgError> {
        let permit = match statement.is_urgent {
            true => None,
            false => {
                with_timeout(TIMEOUT, async { Ok(self.permits.clone().acquire_owned().await.ok()) }).await?
            }
        };
        let (pool, is_inline) = (self.clone(), statement.is_inline);
        let sending = Box::pin(async move {
            let (_permit, sent) = (permit, pool.send(&statement).await);
            if sent.as_ref().is_err_and(|failure| failure.is_outage) {
                *lock(&pool.last_outage) = Some(Instant::now());
            }
            sent
        });
        // A caller that is not polled would keep its permit from all others, so a statement gets its own task
        // unless it is inline. Either way, a caller that stops waiting costs no connection.
        let rows = match is_inline {
            true => SpawnOnDrop(Some(sending)).finish().await?,
            false => tokio::spawn(sending)
                .await
                .map_err(|cause| PgError::permanent(cause.to_string(), "try again"))??,
        };
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    /// Whether the database was unreachable within the last `period`.
    pub fn had_outage(&self, period: Duration) -> bool {
        lock(&self.last_outage).is_some_and(|outage| outage.elapsed() < period)
    }

    /// Opens a connection outside the pool, and brings the tables up to date.
    pub async fn connect(&self) -> Result<PgConnection, PgError> {
        let mut connection = Box::pin(self.sessions.open(&self.address)).await?;
        schema::prepare(&mut connection, &self.address, self.name.as_deref()).await?;
        Ok(connection)
    }

    /// Closes the idle connections.
    pub async fn close(&self) {
        let idle = lock(&self.idle).take_all();
        for connection in idle {
            close(connection).await;
        }
    }

    async fn send(&self, statement: &Statement) -> Result<Vec<PgRow>, PgError> {
        let (mut connection, is_new) = self.acquire(statement).await?;
        if is_new {
            return self.send_on(connection, statement).await;
        }
        let began = Instant::now();
        let probe = match statement.is_repeatable {
            true => Ok(()),
            false => with_timeout(TIMEOUT, async { Ok(connection.ping().await?) }).await,
        };
        let may_repeat = statement.is_repeatable || probe.is_err();
        let sent = match probe {
            Ok(()) => self.send_on(connection, statement).await,
            Err(failure) => Err(failure),
        };
        match &sent {
            Err(failure) if failure.is_outage => failure.log("a connection to PostgreSQL was lost"),
            _ => return sent,
        }
        // The outage has probably ended the idle connections too, and may be over by now.
        lock(&self.idle).take_all();
        *lock(&self.last_outage) = Some(Instant::now());
        if !may_repeat || began.elapsed() > DEFAULT_CONNECT_TIMEOUT {
            return sent;
        }
        self.send_on(self.acquire(statement).await?.0, statement).await
    }

    /// Returns a connection and whether it is new. If the database is full, this waits for one in use.
    async fn acquire(&self, statement: &Statement) -> Result<(PgConnection, bool), PgError> {
        let began = Instant::now();
        while began.elapsed() < TIMEOUT {
            let checkout = lock(&self.idle).take(statement.is_urgent);
            match checkout {
                Checkout::Ready(connection) => return Ok((connection, false)),
                Checkout::Connect => match self.connect().await {
                    Err(failure) if failure.is_full() => {
                        failure.log("PostgreSQL allows no further connection, so a statement waits for one");
                        lock(&self.idle).note_full();
                    }
                    connected => {
                        lock(&self.idle).note_room();
                        return connected.map(|connection| (connection, true));
                    }
                },
                Checkout::Wait(mut returned) => {
                    let waited = tokio::time::timeout(RETRY_WHEN_FULL, &mut returned).await;
                    // A connection may arrive just as the wait ends.
                    returned.close();
                    if let Some(connection) = waited.map_or_else(|_| returned.try_recv().ok(), Result::ok) {
                        return Ok((connection, false));
                    }
                }
            }
        }
        Err(PgError::full(format!("it had no free connection for {} seconds", TIMEOUT.as_secs())))
    }

    async fn send_on(
        &self,
        mut connection: PgConnection,
        statement: &Statement,
    ) -> Result<Vec<PgRow>, PgError> {
        let rows = tokio::select! {
            biased;
            rows = with_timeout(statement.timeout, statement.send(&mut connection)) => rows?,
            failure = self.until_unreachable(), if statement.timeout > TIMEOUT => return Err(failure),
        };
        connection.shrink_buffers();
        lock(&self.idle).put(connection);
        Ok(rows)
    }

    /// Returns once the database stops answering new connections. That tells an outage from a long statement.
    async fn until_unreachable(&self) -> PgError {
        loop {
            tokio::time::sleep(TIMEOUT - DEFAULT_CONNECT_TIMEOUT).await;
            let probe = async { Ok::<_, PgError>(self.address.connect().await?.close().await?) };
            // Even a refusal is an answer.
            if Box::pin(probe).await.is_err_and(|failure| failure.is_timeout) {
                return PgError::timed_out(TIMEOUT);
            }
        }
    }
}

type SendFuture = Pin<Box<dyn Future<Output = Result<Vec<PgRow>, PgError>> + Send>>;

/// A statement that runs in its caller's task. If the caller drops it, it finishes in a new task.
struct SpawnOnDrop(Option<SendFuture>);

impl SpawnOnDrop {
    async fn finish(mut self) -> Result<Vec<PgRow>, PgError> {
        let sent = self.0.as_mut().expect("only this and `drop` take it").await;
        self.0 = None;
        sent
    }
}

impl Drop for SpawnOnDrop {
    fn drop(&mut self) {
        if let Some(sending) = self.0.take().filter(|_| !std::thread::panicking())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(sending);
        }
    }
}

/// Closes a connection cleanly, so that PostgreSQL logs no complaint.
pub async fn close(connection: PgConnection) {
    if let Err(failure) = with_timeout(DEFAULT_CONNECT_TIMEOUT, async { Ok(connection.close().await?) }).await
    {
        failure.log("a connection to PostgreSQL did not close in good order");
    }
}

pub async fn with_timeout<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, PgError>>,
) -> Result<T, PgError> {
    tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| Err(PgError::timed_out(timeout)))
}
