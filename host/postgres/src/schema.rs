//! Making a new connection ready: its settings, the tables' version, and whether they were restored.

use std::time::Duration;

use pgmq::PgmqError;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgConnection};
use tenon_store::RESTORED_ENTRY;

use crate::address::DatabaseUrl;
use crate::failure::PgError;
use crate::pool::with_timeout;
use crate::statement::TIMEOUT;

/// The first N migrations produce version N. A released migration never changes.
const MIGRATIONS: [&str; 2] = [include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(300);

/// Each setting has a reason. Isolation: each statement in a function must see the latest commits. Sequential
/// scans: plans are cached, so a plan made for an empty table must suit a full one. JIT: the high cost of the
/// remaining scans would start the compiler. Lock timeout: a backend that waits for a lock does not notice
/// that its client has gone, so each retry would take one more connection.
const SETTINGS: &str = "SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; \
    SET jit = off; SET idle_in_transaction_session_timeout = '60s'; SET lock_timeout = '8s'";

pub async fn prepare(
    connection: &mut PgConnection,
    address: &DatabaseUrl,
    name: Option<&str>,
) -> Result<(), PgError> {
    let (mut version, mut owner) = with_timeout(TIMEOUT, stored(connection, SETTINGS)).await?;
    if version < MIGRATIONS.len() || owner.is_none() && name.is_some() {
        (version, owner) = with_timeout(MIGRATION_TIMEOUT, migrate(connection, address, name)).await?;
    }
    if version > MIGRATIONS.len() {
        let cause = format!("its schema has version {version}, and this Tenon knows {}", MIGRATIONS.len());
        return Err(PgError::permanent(cause, "use a newer Tenon"));
    }
    match owner.filter(|owner| Some(owner.as_str()) != name) {
        Some(owner) => Err(PgError::permanent(
            format!("it belongs to the project with `store_name = {owner:?}`"),
            "give each project a database of its own, or set that name in tenon.toml if this is the same one",
        )),
        None => with_timeout(MIGRATION_TIMEOUT, notice_restore(connection)).await,
    }
}

/// Checks for a restore. Every connection does so, since it may reach another server after an outage.
async fn notice_restore(connection: &mut PgConnection) -> Result<(), PgError> {
    connection.execute(sqlx::query("SELECT tenon.notice_restore($1)").bind(RESTORED_ENTRY)).await?;
    Ok(())
}

/// Reads the version and the project's name. `first` is SQL with no rows, sent in the same round trip.
async fn stored(connection: &mut PgConnection, first: &str) -> Result<(usize, Option<String>), PgError> {
    let present =
        format!("{first}; SELECT FROM pg_tables WHERE schemaname = 'tenon' AND tablename = 'store'");
    if connection.fetch_all(present.as_str()).await?.is_empty() {
        return Ok((0, None));
    }
    let (version, name): (i32, _) =
        sqlx::query_as("SELECT version, name FROM tenon.store").fetch_one(connection).await?;
    Ok((version.try_into().unwrap_or(usize::MAX), name))
}

/// Processes that start together migrate one at a time, and all but the first find nothing to do. After a
/// failure the connection is dropped, which rolls the transaction back.
async fn migrate(
    connection: &mut PgConnection,
    address: &DatabaseUrl,
    name: Option<&str>,
) -> Result<(usize, Option<String>), PgError> {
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

/// Installs pgmq as plain SQL, unless the database has pgmq already.
async fn install_pgmq(connection: &mut PgConnection, address: &DatabaseUrl) -> Result<(), PgError> {
    let present = "SELECT FROM pg_tables WHERE schemaname = 'pgmq' AND tablename = 'meta'";
    if connection.fetch_optional(present).await?.is_some() {
        return check_pgmq(connection).await;
    }
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(address.options_for_one().await?);
    let installed = pgmq::install::install_sql_from_embedded(&pool).await;
    pool.close().await;
    installed.map_err(|error| match error {
        PgmqError::DatabaseError(error) => error.into(),
        other => PgError::permanent(format!("pgmq cannot be installed: {other}"), "see PostgreSQL's log"),
    })
}

/// Checks pgmq's version now. Otherwise a missing function might be noticed only at the first failover.
async fn check_pgmq(connection: &mut PgConnection) -> Result<(), PgError> {
    // Of the functions that the schema calls, these are the newest.
    let present = "SELECT WHERE to_regprocedure('pgmq.read(text, integer, integer, jsonb)') IS NOT NULL
        AND to_regprocedure('pgmq.send(text, jsonb, jsonb, timestamptz)') IS NOT NULL";
    let remedy =
        "run `ALTER EXTENSION pgmq UPDATE`, or use a database without pgmq, where Tenon installs its own";
    let found = connection.fetch_optional(present).await?;
    found.map(drop).ok_or_else(|| PgError::permanent("its pgmq is older than 1.5.0", remedy))
}
