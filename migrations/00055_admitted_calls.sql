-- +goose Up

-- The audit records of one admission, column by column, until they are moved to audit_records. A call waits for this one
-- row to commit, and not for the call log's indexes.
CREATE TABLE admitted_calls (
    -- The highest of ids.
    last_id uuid NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    -- The places in the arrays of the requests that were admitted. One whose id is null has no record.
    numbers integer[] NOT NULL,
    ids uuid[] NOT NULL,
    organization_ids uuid[] NOT NULL,
    user_ids uuid[] NOT NULL,
    run_ids uuid[] NOT NULL,
    key_ids uuid[] NOT NULL,
    pairing_ids uuid[] NOT NULL,
    acting_as boolean[] NOT NULL,
    addresses inet[] NOT NULL,
    actions text[] NOT NULL,
    target_ids uuid[] NOT NULL,
    target_names text[] NOT NULL,
    details text[] NOT NULL,
    outcomes text[] NOT NULL,
    agent_ids uuid[] NOT NULL,
    tools text[] NOT NULL,
    error_codes text[] NOT NULL,
    trace_ids uuid[] NOT NULL,
    request_bytes integer[] NOT NULL,
    -- A request that was stale comes again with the same id.
    PRIMARY KEY (last_id, at)
);
-- A row lives too briefly to be worth compressing, and shrinking the table would lock admissions out.
ALTER TABLE admitted_calls SET (toast_tuple_target = 8160, vacuum_truncate = false);

-- Moves the oldest rows that may have the record first or a later one, and returns how many it moved. It waits for those that
-- another session is moving, and locks in one order so that two can't deadlock.
-- Most of the table is deleted rows, which only a plain index scan learns to pass over.
-- +goose StatementBegin
CREATE FUNCTION index_calls(first uuid, most integer) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    places tid[];
BEGIN
    -- With nothing to move, this works on a read-only database too.
    IF NOT EXISTS (SELECT FROM admitted_calls WHERE last_id >= first) THEN
        RETURN 0;
    END IF;
    places := ARRAY(SELECT ctid FROM admitted_calls WHERE last_id >= first ORDER BY last_id, at LIMIT most FOR UPDATE);
    WITH moved AS (DELETE FROM admitted_calls WHERE ctid = ANY(places) RETURNING *)
    INSERT INTO audit_records (id, at, organization_id, user_id, run_id, key_id, pairing_id, acting_as, address, action, target_id, target_name,
                               detail, outcome, agent_id, tool, error_code, trace_id, request_bytes)
    SELECT ids[n], at, organization_ids[n], user_ids[n], run_ids[n], key_ids[n], pairing_ids[n], acting_as[n], addresses[n], actions[n],
           target_ids[n], target_names[n], details[n], outcomes[n], agent_ids[n], nullif(nullif(tools[n], ''), details[n]),
           nullif(error_codes[n], ''), trace_ids[n], request_bytes[n]
    FROM moved, unnest(numbers) n WHERE ids[n] IS NOT NULL;
    RETURN cardinality(places);
END $$;
-- +goose StatementEnd
