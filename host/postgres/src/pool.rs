//! The connections. sqlx's own pool pings each one that is returned, whatever its options, which
//! would double the round trips; here a dead connection is found by using it.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sqlx::postgres::PgRow;
use sqlx::{Connection, FromRow, PgConnection};
use tenon_base::StoreError;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::address::{Address, DEFAULT_CONNECT_TIMEOUT};
use crate::failure::Failure;
use crate::idle::{Idle, Offer, RETRY_WHEN_FULL};
use crate::session::Sessions;
use crate::statement::{PATIENCE, Statement};
use crate::{Options, lock, schema};

/// A row, as a tuple of its columns.
pub trait Row: for<'r> FromRow<'r, PgRow> + Send {}
impl<T: for<'r> FromRow<'r, PgRow> + Send> Row for T {}

pub struct Pool {
    pub address: Address,
    name: Option<String>,
    sessions: Sessions,
    turns: Arc<Semaphore>,
    idle: Mutex<Idle>,
    last_outage: Mutex<Option<Instant>>,
}

impl Pool {
    pub fn new(address: Address, options: &Options) -> Self {
        let connections = options.connections.min(address.connection_limit.unwrap_or(u16::MAX));
        Self {
            address,
            sessions: Sessions::default(),
            name: options.name.clone(),
            turns: Semaphore::new(connections.max(1).into()).into(),
            idle: Mutex::default(),
            last_outage: Mutex::default(),
        }
    }

    pub async fn rows<T: Row>(self: &Arc<Self>, statement: Statement) -> Result<Vec<T>, StoreError> {
        self.attempt(statement.into()).await.map_err(|failure| failure.explain(&self.address))
    }

    pub async fn row<T: Row>(self: &Arc<Self>, statement: Statement) -> Result<Option<T>, StoreError> {
        Ok(self.rows(statement).await?.pop())
    }

    /// The one value that a statement selects.
    pub async fn value<T: Default>(self: &Arc<Self>, statement: Statement) -> Result<T, StoreError>
    where
        (T,): Row,
    {
        Ok(self.row::<(T,)>(statement).await?.map(|(value,)| value).unwrap_or_default())
    }

    pub async fn attempt<T: Row>(self: &Arc<Self>, statement: Arc<Statement>) -> Result<Vec<T>, Failure> {
        let turn = match statement.is_urgent {
            true => None,
            false => within(PATIENCE, async { Ok(self.turns.clone().acquire_owned().await.ok()) }).await?,
        };
        let (pool, is_attended) = (self.clone(), statement.is_attended);
        let sending = Box::pin(async move {
            let (_turn, sent) = (turn, pool.send(&statement).await);
            if sent.as_ref().is_err_and(|failure| failure.is_outage) {
                *lock(&pool.last_outage) = Some(Instant::now());
            }
            sent
        });
        // A caller that is left unpolled would keep its turn from all others, so only an attended
        // statement goes without a task. Either way, a caller that stops waiting costs no connection.
        let rows = match is_attended {
            true => Unfinished(Some(sending)).finish().await?,
            false => tokio::spawn(sending)
                .await
                .map_err(|cause| Failure::lasting(cause.to_string(), "try again"))??,
        };
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    /// Whether the database was out of reach within this long.
    pub fn had_outage(&self, period: Duration) -> bool {
        lock(&self.last_outage).is_some_and(|outage| outage.elapsed() < period)
    }

    /// A connection of the caller's own, to tables that are up to date.
    pub async fn connect(&self) -> Result<PgConnection, Failure> {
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

    async fn send(&self, statement: &Statement) -> Result<Vec<PgRow>, Failure> {
        let (mut connection, is_new) = self.acquire(statement).await?;
        if is_new {
            return self.send_on(connection, statement).await;
        }
        let began = Instant::now();
        let probe = match statement.is_repeatable {
            true => Ok(()),
            false => within(PATIENCE, async { Ok(connection.ping().await?) }).await,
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
        // What ended this one has probably ended the others, and may be over.
        lock(&self.idle).take_all();
        *lock(&self.last_outage) = Some(Instant::now());
        if !may_repeat || began.elapsed() > DEFAULT_CONNECT_TIMEOUT {
            return sent;
        }
        self.send_on(self.acquire(statement).await?.0, statement).await
    }

    /// A connection, and whether it is new. If the database allows no more, this waits for one in use.
    async fn acquire(&self, statement: &Statement) -> Result<(PgConnection, bool), Failure> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let offer = lock(&self.idle).take(statement.is_urgent);
            match offer {
                Offer::Ready(connection) => return Ok((connection, false)),
                Offer::Connect => match self.connect().await {
                    Err(failure) if failure.is_full() => {
                        failure.log("PostgreSQL allows no further connection, so a statement waits for one");
                        lock(&self.idle).note_full();
                    }
                    connected => {
                        lock(&self.idle).note_room();
                        return connected.map(|connection| (connection, true));
                    }
                },
                Offer::Wait(mut returned) => {
                    let waited = tokio::time::timeout(RETRY_WHEN_FULL, &mut returned).await;
                    // One may arrive just as the wait ends.
                    returned.close();
                    if let Some(connection) = waited.map_or_else(|_| returned.try_recv().ok(), Result::ok) {
                        return Ok((connection, false));
                    }
                }
            }
        }
        Err(Failure::full(format!("it had no free connection for {} seconds", PATIENCE.as_secs())))
    }

    async fn send_on(
        &self,
        mut connection: PgConnection,
        statement: &Statement,
    ) -> Result<Vec<PgRow>, Failure> {
        let rows = tokio::select! {
            biased;
            rows = within(statement.patience, statement.send(&mut connection)) => rows?,
            failure = self.until_silent(), if statement.patience > PATIENCE => return Err(failure),
        };
        connection.shrink_buffers();
        lock(&self.idle).put(connection);
        Ok(rows)
    }

    /// Tells a database that is gone from one that is busy with a long statement.
    async fn until_silent(&self) -> Failure {
        loop {
            tokio::time::sleep(PATIENCE - DEFAULT_CONNECT_TIMEOUT).await;
            let probe = async { Ok::<_, Failure>(self.address.connect().await?.close().await?) };
            // Even a refusal is an answer.
            if Box::pin(probe).await.is_err_and(|failure| failure.is_silence) {
                return Failure::silence(PATIENCE);
            }
        }
    }
}

type Sending = Pin<Box<dyn Future<Output = Result<Vec<PgRow>, Failure>> + Send>>;

/// A statement under way in its caller's task, which gets one of its own if the caller leaves.
struct Unfinished(Option<Sending>);

impl Unfinished {
    async fn finish(mut self) -> Result<Vec<PgRow>, Failure> {
        let sent = self.0.as_mut().expect("only this and `drop` take it").await;
        self.0 = None;
        sent
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(sending) = self.0.take().filter(|_| !std::thread::panicking())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(sending);
        }
    }
}

/// Says goodbye, which spares PostgreSQL's log a complaint.
pub async fn close(connection: PgConnection) {
    if let Err(failure) = within(DEFAULT_CONNECT_TIMEOUT, async { Ok(connection.close().await?) }).await {
        failure.log("a connection to PostgreSQL did not close in good order");
    }
}

pub async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    tokio::time::timeout(patience, work).await.unwrap_or_else(|_| Err(Failure::silence(patience)))
}
