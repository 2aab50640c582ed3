-- A blob is kept while something names it. Pruning finds those names by reading, so the rows of
-- version 1 need no change.

-- When it was last stored, until a run that named it since is deleted.
ALTER TABLE tenon.blobs ADD leased_ms bigint;

-- Each stretch of 64 hex digits. The bytes are read in overlapping parts, since a pattern needs many
-- times their size. A byte beyond ASCII is escaped as three digits, which join a stretch after it.
CREATE FUNCTION tenon.digests_in(bytes_ bytea) RETURNS SETOF bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT right(found[1], 64)::bytea
    FROM generate_series(1, length(bytes_), 8000000) AS start,
        regexp_matches(encode(substring(bytes_ FROM start FOR 8000064), 'escape'), '[0-9a-f]{64,}', 'g') AS found
    WHERE length(found[1]) IN (64, 67)
$$;

-- False only if the bytes hold none of the digests. For a few, this is far quicker than the pattern.
CREATE FUNCTION tenon.may_name(bytes_ bytea, digests_ bytea[]) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    digest_ bytea;
BEGIN
    IF cardinality(digests_) > 16 THEN
        RETURN true;
    END IF;
    FOREACH digest_ IN ARRAY digests_ LOOP
        IF position(digest_ IN bytes_) > 0 THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

DROP FUNCTION tenon.prune;

-- Deletes those of the runs that are unclaimed and still as they were listed. Leases that began at
-- `cutoff_ms_` or before have run out.
CREATE FUNCTION tenon.prune(
    tenant_ bytea, runs_ bytea[], statuses_ text[], updated_ms_ bigint[], cutoff_ms_ bigint,
    OUT count_ bigint, OUT bytes_ bigint)
LANGUAGE plpgsql AS $$
DECLARE
    doomed bigint[];
    messages bigint[];
    tokens bigint[];
BEGIN
    doomed := ARRAY(
        SELECT id FROM unnest(runs_, statuses_, updated_ms_) AS listed (run, status, updated_ms)
        JOIN tenon.runs USING (run, status, updated_ms)
        WHERE tenant = tenant_ FOR UPDATE OF runs SKIP LOCKED);
    doomed := ARRAY(SELECT id FROM tenon.standing WHERE id = ANY (doomed) AND NOT is_claimed);
    UPDATE tenon.blobs SET leased_ms = NULL
    FROM (
        SELECT digest, max(updated_ms) AS updated_ms FROM tenon.runs, LATERAL (
            SELECT tenon.digests_in(entries) FROM tenon.batches WHERE batches.run = runs.id
            UNION ALL
            SELECT digest FROM tenon.needs JOIN tenon.blobs ON blobs.id = blob WHERE needs.run = runs.id
        ) AS named (digest)
        WHERE runs.id = ANY (doomed) AND updated_ms > cutoff_ms_ GROUP BY digest) AS released
    WHERE (blobs.digest, tenant) = (released.digest, tenant_) AND leased_ms <= released.updated_ms;
    WITH gone AS (DELETE FROM tenon.runs WHERE id = ANY (doomed) RETURNING message, token)
    SELECT count(*), array_agg(message), array_agg(token) INTO count_, messages, tokens FROM gone;
    PERFORM pgmq.delete('tenon_runs', messages);
    DELETE FROM tenon.signals WHERE token = ANY (tokens);
    WITH gone AS (DELETE FROM tenon.batches WHERE run = ANY (doomed) RETURNING pg_column_size(entries) AS size)
    SELECT coalesce(sum(size), 0) INTO bytes_ FROM gone;
    DELETE FROM tenon.needs WHERE run = ANY (doomed);
END $$;

-- The digests of the blobs that have no owner. Being stable, it reads one snapshot, and so misses no
-- name that moves from one owner to another. It reads values and journals only while any are left.
CREATE FUNCTION tenon.unowned_blobs(tenant_ bytea, cutoff_ms_ bigint) RETURNS bytea[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    unowned bytea[];
    owners bytea[];
BEGIN
    unowned := ARRAY(
        SELECT digest FROM tenon.blobs
        WHERE tenant = tenant_ AND coalesce(leased_ms, 0) <= cutoff_ms_
            AND NOT EXISTS (SELECT FROM tenon.needs WHERE blob = blobs.id));
    IF unowned <> '{}' THEN
        unowned := ARRAY(
            SELECT unnest(unowned) EXCEPT
            SELECT tenon.digests_in(value) FROM tenon.kv WHERE tenant = tenant_ AND tenon.may_name(value, unowned));
    END IF;
    IF unowned <> '{}' THEN
        unowned := ARRAY(
            SELECT unnest(unowned) EXCEPT
            SELECT tenon.digests_in(entries) FROM tenon.runs JOIN tenon.batches ON batches.run = id
            WHERE tenant = tenant_ AND tenon.may_name(entries, unowned));
    END IF;
    owners := ARRAY(SELECT digest FROM tenon.blobs WHERE tenant = tenant_ EXCEPT SELECT unnest(unowned));
    WHILE unowned <> '{}' AND owners <> '{}' LOOP
        owners := ARRAY(
            SELECT unnest(unowned) INTERSECT
            SELECT tenon.digests_in(content) FROM unnest(owners) AS owner (digest) JOIN tenon.blobs USING (digest)
            WHERE tenant = tenant_ AND substring(content FOR 1) IN ('{', '[', '"'));
        unowned := ARRAY(SELECT unnest(unowned) EXCEPT SELECT unnest(owners));
    END LOOP;
    RETURN unowned;
END $$;

-- Deletes those of the blobs that have not been stored again or needed since, and returns their size.
CREATE FUNCTION tenon.delete_blobs(tenant_ bytea, digests_ bytea[], cutoff_ms_ bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    bytes bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('tenon.blobs'));
    WITH gone AS (
        DELETE FROM tenon.blobs
        WHERE tenant = tenant_ AND digest = ANY (digests_) AND coalesce(leased_ms, 0) <= cutoff_ms_
            AND NOT EXISTS (SELECT FROM tenon.needs WHERE blob = blobs.id)
        RETURNING pg_column_size(content) AS size)
    SELECT coalesce(sum(size), 0) INTO bytes FROM gone;
    RETURN bytes;
END $$;

-- Where the tables were when they were last used. Null takes the present place on trust.
ALTER TABLE tenon.store
    ADD origin text,
    ADD timeline text,
    -- Whether a promoted standby is sure to have every flushed commit.
    ADD trusts_failover boolean NOT NULL DEFAULT false;

-- If the tables are a copy, which may lack the latest commits, adds `entry_` to the journal of each run
-- that can still go on. Raising the fence stops a process that holds one and knows more than its journal.
CREATE FUNCTION tenon.notice_restore(entry_ bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    origin_ text;
    timeline_ text;
    it tenon.store;
BEGIN
    IF pg_is_in_recovery() OR current_setting('transaction_read_only')::boolean THEN
        RETURN;
    END IF;
    -- The table's id shows a dump that was restored into its own database.
    SELECT concat_ws(':', system_identifier, pg_database.oid, 'tenon.store'::regclass::oid) INTO origin_
    FROM pg_control_system(), pg_database WHERE datname = current_database();
    timeline_ := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    SELECT * INTO it FROM tenon.store WHERE (origin, timeline) IS DISTINCT FROM (origin_, timeline_) FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    PERFORM tenon.flush(true);
    IF it.origin <> origin_ OR (it.origin = origin_ AND NOT it.trusts_failover) THEN
        WITH marked AS (
            UPDATE tenon.runs SET batches = batches + 1, fence = fence + 1
            WHERE status IN ('running', 'paused', 'failed') RETURNING id, batches)
        INSERT INTO tenon.batches SELECT id, batches - 1, entry_ FROM marked;
    END IF;
    UPDATE tenon.store SET origin = origin_, timeline = timeline_;
END $$;

-- `pgmq.set_vt` takes several messages only from pgmq 1.8, and a time only from 1.10. These two
-- functions therefore set the column themselves.
CREATE OR REPLACE FUNCTION tenon.renew(ids_ bigint[], tokens_ bigint[], lease_ integer) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    kept bigint[];
    messages bigint[];
BEGIN
    PERFORM tenon.flush(false);
    SELECT coalesce(array_agg(runs.token), '{}'), array_agg(runs.message) INTO kept, messages
    FROM unnest(ids_, tokens_) AS held (id, token) JOIN tenon.runs USING (id, token);
    UPDATE pgmq.q_tenon_runs SET vt = clock_timestamp() + make_interval(secs => lease_) WHERE msg_id = ANY (messages);
    RETURN kept;
END $$;

CREATE OR REPLACE FUNCTION tenon.release(id_ bigint, token_ bigint, wake_ms_ bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    it tenon.runs;
    is_queued boolean;
BEGIN
    SELECT * INTO it FROM tenon.runs WHERE id = id_ AND token = token_ FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    DELETE FROM tenon.signals WHERE token = token_;
    is_queued := it.status IS NOT NULL AND (it.status = 'running' OR wake_ms_ IS NOT NULL);
    IF is_queued THEN
        UPDATE pgmq.q_tenon_runs SET vt = coalesce(to_timestamp(wake_ms_ / 1000.0), now()) WHERE msg_id = it.message;
    ELSE
        PERFORM pgmq.delete('tenon_runs', it.message);
    END IF;
    IF it.status IS NULL THEN
        DELETE FROM tenon.runs WHERE id = id_;
    ELSE
        UPDATE tenon.runs
        SET token = NULL, process = NULL, holder = NULL, message = CASE WHEN is_queued THEN message END,
            wakes_ms = wake_ms_
        WHERE id = id_;
    END IF;
END $$;

-- An older pgmq makes a queue part of its extension, and pg_dump leaves such tables out.
DO $$
DECLARE
    member record;
BEGIN
    FOR member IN
        SELECT objid::regclass AS name, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END AS kind
        FROM pg_extension
        JOIN pg_depend ON (refobjid, classid, deptype) = (pg_extension.oid, 'pg_class'::regclass, 'e')
        JOIN pg_class ON pg_class.oid = objid
        WHERE extname = 'pgmq' AND pg_has_role(extowner, 'USAGE')
            AND relname IN ('q_tenon_runs', 'q_tenon_runs_msg_id_seq', 'a_tenon_runs')
    LOOP
        EXECUTE format('ALTER EXTENSION pgmq DROP %s %s', member.kind, member.name);
    END LOOP;
END $$;

-- Being volatile, this takes a new snapshot. After a claim it therefore sees the id that a prune remembered
-- while the claim waited for it.
CREATE FUNCTION tenon.has_key(tenant_ bytea, scope_ bytea, key_ bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM tenon.kv WHERE (tenant, scope, key) = (tenant_, scope_, key_));
END $$;
