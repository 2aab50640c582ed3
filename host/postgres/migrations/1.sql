-- Names and keys are bytea: they may hold NUL, and they sort by their bytes.

CREATE SCHEMA tenon;

-- One row.
CREATE TABLE tenon.store (
    version integer NOT NULL,
    -- The `store_name` of the project whose data this is.
    name text,
    -- Which local store was moved here, and how far its log went.
    moved_from text
);
INSERT INTO tenon.store (version) VALUES (0);

-- A run that is claimed and has no batch yet has a row without a status.
CREATE TABLE tenon.runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant bytea NOT NULL,
    run bytea NOT NULL,
    workflow bytea,
    status text,
    started_ms bigint,
    updated_ms bigint,
    batches bigint NOT NULL DEFAULT 0,
    -- Raised by each claim.
    fence bigint NOT NULL DEFAULT 0,
    -- Random, and null without a claim. A crash can take a claim back, and its fence is then given
    -- out again; its token is not.
    token bigint,
    process bigint,
    holder text,
    -- Its message in pgmq, whose visibility time is the lease, or without a claim the timer.
    message bigint,
    -- When its timer ends, until it is next claimed.
    wakes_ms bigint,
    UNIQUE (run, tenant)
) WITH (fillfactor = 80);
CREATE INDEX runs_listing ON tenon.runs (status, tenant, started_ms, run) WHERE status IS NOT NULL;

CREATE TABLE tenon.batches (
    run bigint,
    seq bigint,
    entries bytea NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE tenon.kv (
    tenant bytea,
    scope bytea,
    key bytea,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, scope, key)
);

CREATE TABLE tenon.blobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant bytea NOT NULL,
    -- SHA-256, in hex.
    digest bytea NOT NULL,
    content bytea NOT NULL,
    UNIQUE (digest, tenant)
);

-- The blobs that each run needs.
CREATE TABLE tenon.needs (
    run bigint,
    blob bigint,
    PRIMARY KEY (run, blob)
);
CREATE INDEX needs_by_blob ON tenon.needs (blob);

-- A row lasts until its process has read it, or the claim ends.
CREATE TABLE tenon.signals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    process bigint NOT NULL,
    token bigint NOT NULL,
    message bytea NOT NULL
);

SELECT pgmq.create('tenon_runs');

CREATE VIEW tenon.standing AS
SELECT runs.*,
    token IS NOT NULL
        AND coalesce((SELECT vt FROM pgmq.q_tenon_runs WHERE msg_id = runs.message) > now(), false) AS is_claimed
FROM tenon.runs;

-- A run that waits for its timer is running, as one is that waits on a server.
CREATE VIEW tenon.summaries AS
SELECT id, tenant, run, workflow, started_ms, updated_ms, status AS stored_status,
    CASE WHEN status = 'running' AND NOT is_claimed AND coalesce(wakes_ms, 0) <= extract(epoch FROM now()) * 1000
        THEN 'interrupted' ELSE status END AS status
FROM tenon.standing
WHERE status IS NOT NULL;

-- Decides whether this transaction's commit waits for the disk. A server that waits for its
-- standbys too goes on doing so.
CREATE FUNCTION tenon.flush(is_wanted boolean) RETURNS text LANGUAGE sql AS $$
    SELECT set_config('synchronous_commit', CASE
        WHEN NOT is_wanted THEN 'off'
        WHEN current_setting('synchronous_commit') = 'off' THEN 'on'
        ELSE current_setting('synchronous_commit')
    END, true)
$$;

CREATE FUNCTION tenon.enqueue(tenant_ bytea, id_ bigint, delay_ integer) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN pgmq.send(
        'tenon_runs',
        jsonb_build_object('tenant', encode(tenant_, 'hex'), 'run', id_),
        NULL::jsonb,
        clock_timestamp() + make_interval(secs => delay_));
END $$;

-- Returns the run as it then is: with the caller's token, or with its holder's.
CREATE FUNCTION tenon.claim(tenant_ bytea, run_ bytea, token_ bigint, process_ bigint, holder_ text, lease_ integer)
RETURNS tenon.runs LANGUAGE plpgsql AS $$
DECLARE
    it tenon.runs;
BEGIN
    -- The holder's first flush covers the claim, and no effect leaves before that.
    PERFORM tenon.flush(false);
    LOOP
        SELECT * INTO it FROM tenon.runs WHERE run = run_ AND tenant = tenant_ FOR UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO tenon.runs (tenant, run) VALUES (tenant_, run_) ON CONFLICT DO NOTHING RETURNING * INTO it;
        EXIT WHEN FOUND;
    END LOOP;
    IF it.token IS NOT NULL THEN
        IF it.token = token_ OR (SELECT is_claimed FROM tenon.standing WHERE id = it.id) THEN
            RETURN it;
        END IF;
        DELETE FROM tenon.signals WHERE token = it.token;
    END IF;
    IF it.message IS NOT NULL THEN
        SELECT msg_id INTO it.message FROM pgmq.set_vt('tenon_runs', it.message, lease_);
    END IF;
    IF it.message IS NULL THEN
        it.message := tenon.enqueue(tenant_, it.id, lease_);
    END IF;
    UPDATE tenon.runs
    SET fence = fence + 1, token = token_, process = process_, holder = holder_, message = it.message, wakes_ms = NULL
    WHERE id = it.id RETURNING * INTO it;
    RETURN it;
END $$;

-- Extends the leases of the claims that still stand, and returns their tokens.
CREATE FUNCTION tenon.renew(ids_ bigint[], tokens_ bigint[], lease_ integer) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    kept bigint[];
    messages bigint[];
BEGIN
    PERFORM tenon.flush(false);
    SELECT coalesce(array_agg(runs.token), '{}'), array_agg(runs.message) INTO kept, messages
    FROM unnest(ids_, tokens_) AS held (id, token) JOIN tenon.runs USING (id, token);
    PERFORM pgmq.set_vt('tenon_runs', messages, lease_);
    RETURN kept;
END $$;

-- Ends a claim, if it still stands. The run stays in the queue if it is running or has a time to wake.
CREATE FUNCTION tenon.release(id_ bigint, token_ bigint, wake_ms_ bigint) RETURNS void LANGUAGE plpgsql AS $$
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
        PERFORM pgmq.set_vt('tenon_runs', it.message, coalesce(to_timestamp(wake_ms_ / 1000.0), now()));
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

-- Offers runs whose lease or timer has run out, and hides them from others for `offer_` seconds.
CREATE FUNCTION tenon.due(tenant_ bytea, limit_ integer, offer_ integer) RETURNS SETOF bytea LANGUAGE plpgsql AS $$
DECLARE
    offered record;
    it tenon.runs;
BEGIN
    PERFORM tenon.flush(false);
    FOR offered IN
        SELECT msg_id, (message ->> 'run')::bigint AS id
        FROM pgmq.read('tenon_runs', offer_, limit_, jsonb_build_object('tenant', encode(tenant_, 'hex')))
        ORDER BY msg_id
    LOOP
        -- Others lock the run before its message, so waiting here could deadlock.
        SELECT * INTO it FROM tenon.runs WHERE id = offered.id FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        -- The message is hidden again, which must not pass for a renewal of the lease that ran out.
        IF it.token IS NOT NULL THEN
            PERFORM tenon.release(it.id, it.token, NULL);
            CONTINUE WHEN it.status IS DISTINCT FROM 'running';
            PERFORM pgmq.set_vt('tenon_runs', offered.msg_id, offer_);
        END IF;
        RETURN NEXT it.run;
    END LOOP;
END $$;

-- With `is_swap_`, changes nothing and returns false unless the key holds `expected_`. Null is absence.
CREATE FUNCTION tenon.put(tenant_ bytea, scope_ bytea, key_ bytea, is_swap_ boolean, expected_ bytea, value_ bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF is_swap_ AND expected_ IS NULL THEN
        IF value_ IS NULL THEN
            RETURN NOT EXISTS (SELECT FROM tenon.kv WHERE (tenant, scope, key) = (tenant_, scope_, key_));
        END IF;
        INSERT INTO tenon.kv VALUES (tenant_, scope_, key_, value_) ON CONFLICT DO NOTHING;
    ELSIF value_ IS NULL THEN
        DELETE FROM tenon.kv
        WHERE (tenant, scope, key) = (tenant_, scope_, key_) AND (NOT is_swap_ OR value = expected_);
    ELSIF is_swap_ THEN
        UPDATE tenon.kv SET value = value_
        WHERE (tenant, scope, key) = (tenant_, scope_, key_) AND value = expected_;
    ELSE
        INSERT INTO tenon.kv VALUES (tenant_, scope_, key_, value_)
        ON CONFLICT (tenant, scope, key) DO UPDATE SET value = excluded.value;
    END IF;
    RETURN FOUND OR NOT is_swap_;
END $$;

-- What a commit that is out of turn comes to: 'done' if the journal has it already.
CREATE FUNCTION tenon.out_of_turn(id_ bigint, fence_ bigint, token_ bigint, seq_ bigint, entries_ bytea)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stored bigint;
BEGIN
    -- Only a transaction that writes is flushed, and the first try may not have been.
    UPDATE tenon.runs SET batches = batches
    WHERE (id, fence, token) = (id_, fence_, token_) RETURNING batches INTO stored;
    RETURN CASE
        WHEN NOT FOUND THEN 'fenced'
        WHEN stored < seq_ THEN 'gap'
        WHEN EXISTS (SELECT FROM tenon.batches WHERE (run, seq) = (id_, seq_) AND entries = entries_) THEN 'done'
        ELSE 'refused'
    END;
END $$;

-- Commits a batch that has entries and nothing else, as most do.
CREATE FUNCTION tenon.append(
    id_ bigint, fence_ bigint, token_ bigint, seq_ bigint, entries_ bytea, is_flushed_ boolean)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    -- An assignment is cheaper than PERFORM, which starts an executor.
    setting text := tenon.flush(is_flushed_);
BEGIN
    UPDATE tenon.runs SET batches = seq_ + 1 WHERE (id, fence, token, batches) = (id_, fence_, token_, seq_);
    IF NOT FOUND THEN
        RETURN tenon.out_of_turn(id_, fence_, token_, seq_, entries_);
    END IF;
    INSERT INTO tenon.batches VALUES (id_, seq_, entries_);
    RETURN 'done';
END $$;

-- Commits a batch with a summary, blobs or a key-value write. Whatever can refuse it comes first.
CREATE FUNCTION tenon.append_with(
    id_ bigint, fence_ bigint, token_ bigint, seq_ bigint, entries_ bytea, is_flushed_ boolean,
    workflow_ bytea, status_ text, started_ms_ bigint, updated_ms_ bigint, digests_ bytea[],
    scope_ bytea, key_ bytea, is_swap_ boolean, expected_ bytea, value_ bytea)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    tenant_ bytea;
    blob_ bigint;
    blobs_ bigint[] := '{}';
BEGIN
    PERFORM tenon.flush(is_flushed_);
    SELECT tenant INTO tenant_ FROM tenon.runs
    WHERE (id, fence, token, batches) = (id_, fence_, token_, seq_) FOR UPDATE;
    IF NOT FOUND THEN
        RETURN tenon.out_of_turn(id_, fence_, token_, seq_, entries_);
    END IF;
    FOR place IN 1 .. cardinality(digests_) LOOP
        -- Keeps pruning out. A lock on the blob's row would be a write, shared by every run of a workflow.
        PERFORM pg_advisory_xact_lock_shared(hashtext('tenon.blobs'));
        SELECT id INTO blob_ FROM tenon.blobs WHERE (digest, tenant) = (digests_[place], tenant_);
        IF NOT FOUND THEN
            RETURN 'missing ' || encode(digests_[place], 'escape');
        END IF;
        blobs_ := blobs_ || blob_;
    END LOOP;
    IF scope_ IS NOT NULL THEN
        IF NOT tenon.put(tenant_, scope_, key_, is_swap_, expected_, value_) THEN
            RETURN 'conflict';
        END IF;
    END IF;
    IF blobs_ <> '{}' THEN
        INSERT INTO tenon.needs SELECT id_, unnest(blobs_) ON CONFLICT DO NOTHING;
    END IF;
    UPDATE tenon.runs
    SET batches = seq_ + 1, workflow = coalesce(workflow_, workflow), status = coalesce(status_, status),
        started_ms = coalesce(started_ms_, started_ms), updated_ms = coalesce(updated_ms_, updated_ms)
    WHERE id = id_;
    INSERT INTO tenon.batches VALUES (id_, seq_, entries_);
    RETURN 'done';
END $$;

-- Deletes those of the runs that are unclaimed and still as they were listed.
CREATE FUNCTION tenon.prune(
    tenant_ bytea, runs_ bytea[], statuses_ text[], updated_ms_ bigint[], OUT count_ bigint, OUT bytes_ bigint)
LANGUAGE plpgsql AS $$
DECLARE
    doomed bigint[];
    messages bigint[];
    tokens bigint[];
    loosed bigint[];
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('tenon.blobs'));
    doomed := ARRAY(
        SELECT id FROM unnest(runs_, statuses_, updated_ms_) AS listed (run, status, updated_ms)
        JOIN tenon.runs USING (run, status, updated_ms)
        WHERE tenant = tenant_ FOR UPDATE OF runs SKIP LOCKED);
    doomed := ARRAY(SELECT id FROM tenon.standing WHERE id = ANY (doomed) AND NOT is_claimed);
    WITH gone AS (DELETE FROM tenon.runs WHERE id = ANY (doomed) RETURNING message, token)
    SELECT count(*), array_agg(message), array_agg(token) INTO count_, messages, tokens FROM gone;
    PERFORM pgmq.delete('tenon_runs', messages);
    DELETE FROM tenon.signals WHERE token = ANY (tokens);
    WITH gone AS (DELETE FROM tenon.batches WHERE run = ANY (doomed) RETURNING pg_column_size(entries) AS size)
    SELECT coalesce(sum(size), 0) INTO bytes_ FROM gone;
    WITH gone AS (DELETE FROM tenon.needs WHERE run = ANY (doomed) RETURNING blob)
    SELECT array_agg(DISTINCT blob) INTO loosed FROM gone;
    WITH gone AS (
        DELETE FROM tenon.blobs
        WHERE id = ANY (loosed) AND NOT EXISTS (SELECT FROM tenon.needs WHERE blob = blobs.id)
        RETURNING pg_column_size(content) AS size)
    SELECT bytes_ + coalesce(sum(size), 0) INTO bytes_ FROM gone;
END $$;
