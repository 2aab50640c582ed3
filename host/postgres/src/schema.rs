//! Making a new connection ready: its settings, the tables' version, and whether they were restored.

use std::time::Duration;

use pgmq::PgmqError;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgConnection};
use tenon_store::RESTORED_ENTRY;

use crate::address::Address;
use crate::failure::Failure;
use crate::pool::within;
use crate::statement::PATIENCE;

/// Version N is reached by running the first N. A released one never changes.
const MIGRATIONS: [&str; 2] = [include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];
const PATIENCE_TO_MIGRATE: Duration = Duration::from_secs(300);

/// The functions count on each of their statements seeing the latest commits. Their plans are kept, so
/// one that was made for an empty table must suit a full one; the cost that this puts on the few
/// scans that remain would start the JIT compiler. A backend that waits for a lock does not notice
/// that its client has given up, so without a limit each new try would take one more connection.
const SETTINGS: &str = "SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; \
    SET jit = off; SET idle_in_transaction_session_timeout = '60s'; SET lock_timeout = '8s'";

pub async fn prepare(
    connection: &mut PgConnection,
    address: &Address,
    name: Option<&str>,
) -> Result<(), Failure> {
    let (mut version, mut owner) = within(PATIENCE, stored(connection, SETTINGS)).await?;
    if version < MIGRATIONS.len() || owner.is_none() && name.is_some() {
        (version, owner) = within(PATIENCE_TO_MIGRATE, migrate(connection, address, name)).await?;
    }
    if version > MIGRATIONS.len() {
        let cause = format!("its schema has version {version}, and this Tenon knows {}", MIGRATIONS.len());
        return Err(Failure::lasting(cause, "use a newer Tenon"));
    }
    match owner.filter(|owner| Some(owner.as_str()) != name) {
        Some(owner) => Err(Failure::lasting(
            format!("it belongs to the project with `store_name = {owner:?}`"),
            "give each project a database of its own, or set that name in tenon.toml if this is the same one",
        )),
        None => within(PATIENCE_TO_MIGRATE, notice_restore(connection)).await,
    }
}

/// Every connection asks, since one that follows an outage may have reached another server.
async fn notice_restore(connection: &mut PgConnection) -> Result<(), Failure> {
    connection.execute(sqlx::query("SELECT tenon.notice_restore($1)").bind(RESTORED_ENTRY)).await?;
    Ok(())
}

/// The version, and the project's name. `first` is SQL that gives no rows, and shares a round trip.
async fn stored(connection: &mut PgConnection, first: &str) -> Result<(usize, Option<String>), Failure> {
    let present =
        format!("{first}; SELECT FROM pg_tables WHERE schemaname = 'tenon' AND tablename = 'store'");
    if connection.fetch_all(present.as_str()).await?.is_empty() {
        return Ok((0, None));
    }
    let (version, name): (i32, _) =
        sqlx::query_as("SELECT version, name FROM tenon.store").fetch_one(connection).await?;
    Ok((version.try_into().unwrap_or(usize::MAX), name))
}

/// Those who start together take turns, and all but the first find nothing to do. After a failure
/// the connection is dropped, and the transaction with it.
async fn migrate(
    connection: &mut PgConnection,
    address: &Address,
    name: Option<&str>,
) -> Result<(usize, Option<String>), Failure> {
    connection.execute("SET lock_timeout = 0; SELECT pg_advisory_lock(hashtext('tenon.schema'))").await?;
    let (version, _) = stored(connection, "").await?;
    if version <= MIGRATIONS.len() {
        install_pgmq(connection, address).await?;
        connection.execute("BEGIN").await?;
        for migration in &MIGRATIONS[version..] {
            connection.execute(*migration).await?;
        }
        let record = sqlx::query("UPDATE tenon.store SET version = $1, name = coalesce(name, $2)");
        connection.execute(record.bind(MIGRATIONS.len() as i32).bind(name)).await?;
        connection.execute("COMMIT").await?;
    }
    connection.execute("SELECT pg_advisory_unlock(hashtext('tenon.schema'))").await?;
    stored(connection, SETTINGS).await
}

/// As plain SQL, unless the database has pgmq already.
async fn install_pgmq(connection: &mut PgConnection, address: &Address) -> Result<(), Failure> {
    let present = "SELECT FROM pg_tables WHERE schemaname = 'pgmq' AND tablename = 'meta'";
    if connection.fetch_optional(present).await?.is_some() {
        return check_pgmq(connection).await;
    }
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(address.options_for_one().await?);
    let installed = pgmq::install::install_sql_from_embedded(&pool).await;
    pool.close().await;
    installed.map_err(|error| match error {
        PgmqError::DatabaseError(error) => error.into(),
        other => Failure::lasting(format!("pgmq cannot be installed: {other}"), "see PostgreSQL's log"),
    })
}

/// PostgreSQL looks a function up only when it is called, which for some is at the first failover.
async fn check_pgmq(connection: &mut PgConnection) -> Result<(), Failure> {
    // Of the functions that the schema calls, these are the newest.
    let present = "SELECT WHERE to_regprocedure('pgmq.read(text, integer, integer, jsonb)') IS NOT NULL
        AND to_regprocedure('pgmq.send(text, jsonb, jsonb, timestamptz)') IS NOT NULL";
    let remedy =
        "run `ALTER EXTENSION pgmq UPDATE`, or use a database without pgmq, where Tenon installs its own";
    let found = connection.fetch_optional(present).await?;
    found.map(drop).ok_or_else(|| Failure::lasting("its pgmq is older than 1.5.0", remedy))
}
