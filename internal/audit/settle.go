package audit

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

const (
	settleBatch = 2000
	bulkBatch   = 200_000
	// exportPatience is how long the export waits for a call's end. Its process may have died.
	exportPatience = 10 * time.Minute
	// maxSummedTool keeps a server's name for a tool within what an index can hold.
	maxSummedTool = 256

	outcomeRunning Outcome = "started"
)

// ActionOutcomeChanged says that a record which is already in the export has a new outcome.
const ActionOutcomeChanged Action = "call.outcome_changed"

// toolRefusals are the reasons that are given only for a tool that its server lists.
var toolRefusals = []string{"tool_disabled", "pending_review", "connection_allowlist", "binding_allowlist", "deny_rule", "requires_grant", "needs_acceptance"}

// ending is the part of a record that can change.
type ending struct {
	outcome  Outcome
	duration pgtype.Int4
}

type unsettledRecord struct {
	id [16]byte
	// counted has no outcome until usage has seen the record.
	counted, now ending
	exported     bool

	at                                         time.Time
	isCall, isListen, overdue                  bool
	organization, connection, user, agent, key pgtype.UUID
	connectionName, tool                       string
}

// Settle brings usage and the export up to date with the records. Any number of workers may call it at once.
func Settle(ctx context.Context, pool *pgxpool.Pool) error { return settle(ctx, pool, settleBatch) }

// SettleInBulk is Settle for millions of records. Its transactions are too long to run beside calls.
func SettleInBulk(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := postgres.ForMaintenance(ctx)
	defer cancel()
	return settle(ctx, pool, bulkBatch)
}

// needsSettling passes over the calls that have been counted and still run.
const needsSettling = `(u.outcome IS NULL OR u.export_at <= now() OR (SELECT true FROM call_outcomes o WHERE o.id = u.id))`

func settle(ctx context.Context, pool *pgxpool.Pool, batch int) error {
	// A process that died may have left records to index. If that fails, the others can still be settled.
	unindexed := IndexCalls(ctx, pool, domain.AuditID{})
	var more bool
	err := pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM unsettled_records u WHERE `+needsSettling+`)`).Scan(&more)
	for after := [16]byte{}; more && err == nil; {
		var taken []unsettledRecord
		err = postgres.Transact(ctx, pool, func(tx pgx.Tx) (err error) {
			if taken, err = takeUnsettled(ctx, tx, after, batch); err != nil || len(taken) == 0 {
				return err
			}
			return settleTaken(ctx, tx, taken)
		})
		if more = len(taken) == batch; more {
			after = taken[batch-1].id
		}
	}
	return errors.Join(unindexed, err)
}

// takeUnsettled deletes the rows that it returns, so a correction of one of them waits for this transaction.
func takeUnsettled(ctx context.Context, tx pgx.Tx, after [16]byte, batch int) ([]unsettledRecord, error) {
	if err := postgres.LockSettling.Acquire(ctx, tx); err != nil {
		return nil, err
	}
	// These tables swing between empty and huge, which a kept plan or old statistics would miss.
	if _, err := tx.Exec(ctx, `SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off`); err != nil {
		return nil, err
	}
	rows, _ := tx.Query(ctx, `
		WITH taken AS (
			DELETE FROM unsettled_records
			WHERE id = ANY(ARRAY(SELECT id FROM unsettled_records u WHERE id > $1 AND `+needsSettling+` ORDER BY id LIMIT $2))
			RETURNING id, outcome, duration_ms, exported)
		SELECT id, coalesce(outcome, ''), duration_ms, exported FROM taken ORDER BY id`, after, batch)
	taken := make([]unsettledRecord, 0, min(batch, settleBatch))
	var r unsettledRecord
	_, err := pgx.ForEachRow(rows, []any{&r.id, (*string)(&r.counted.outcome), &r.counted.duration, &r.exported}, func() error {
		taken = append(taken, r)
		return nil
	})
	return taken, err
}

// readRecords completes the taken rows. One whose record or organization is gone is left without an organization.
// A refused call can name anything, so its tool is kept only if the refusal was about a listed one.
func readRecords(ctx context.Context, tx pgx.Tx, taken []unsettledRecord) error {
	ids := make([][16]byte, len(taken))
	for i := range taken {
		ids[i] = taken[i].id
	}
	rows, _ := tx.Query(ctx, `
		SELECT t.place - 1, r.at, r.action = $2, r.action = 'content.requested' AND r.detail = 'listen', r.at <= now() - $3::interval, r.organization_id, r.target_id, r.target_name, r.user_id, r.agent_id,
		       CASE WHEN r.user_id IS NULL OR r.acting_as OR r.run_id IS NOT NULL THEN r.key_id END,
		       CASE WHEN r.outcome = 'denied' AND coalesce(r.error_code, '') <> ALL($5) THEN ''
		            ELSE left(called_tool(r.tool, r.detail, r.outcome), $4) END,
		       coalesce(o.outcome, r.outcome), o.duration_ms
		FROM unnest((SELECT $1::uuid[])) WITH ORDINALITY t (id, place)
		JOIN audit_records r ON r.id = t.id JOIN organizations ON organizations.id = r.organization_id LEFT JOIN call_outcomes o ON o.id = t.id`,
		ids, ActionCalled, exportPatience, maxSummedTool, toolRefusals)
	var place int
	var r unsettledRecord
	_, err := pgx.ForEachRow(rows, []any{
		&place, &r.at, &r.isCall, &r.isListen, &r.overdue, &r.organization, &r.connection, &r.connectionName, &r.user, &r.agent, &r.key, &r.tool,
		(*string)(&r.now.outcome), &r.now.duration,
	}, func() error {
		r.id, r.counted, r.exported = taken[place].id, taken[place].counted, taken[place].exported
		taken[place] = r
		return nil
	})
	return err
}

func settleTaken(ctx context.Context, tx pgx.Tx, taken []unsettledRecord) error {
	if err := readRecords(ctx, tx, taken); err != nil {
		return err
	}
	sums := sumChanges{}
	var settled []*unsettledRecord
	var writes pgx.Batch
	for i := range taken {
		r := &taken[i]
		if !r.organization.Valid {
			continue
		}
		if r.isCall && r.now != r.counted {
			sums.add(r)
		}
		// The record of listening to a server never gets an end.
		running := r.now.outcome == outcomeRunning && !r.isListen
		if r.exported && r.now.outcome != r.counted.outcome {
			writes.Queue(insertOutcomeChange, domain.NewID[domain.AuditID](), r.id, ActionOutcomeChanged, r.counted.outcome, r.now.outcome)
		} else if !r.exported && (!running || r.overdue) {
			r.exported, settled = true, append(settled, r)
		}
		if running {
			writes.Queue(keepUnsettled, r.id, r.now.outcome, r.now.duration, r.exported, r.at.Add(exportPatience))
		}
	}
	queuePages(&writes, settled)
	if err := sums.store(ctx, tx); err != nil {
		return err
	}
	return tx.SendBatch(ctx, &writes).Close()
}

const (
	keepUnsettled = `
		INSERT INTO unsettled_records (id, outcome, duration_ms, exported, export_at) VALUES ($1, $2, $3, $4, CASE WHEN NOT $4 THEN $5::timestamptz END)`
	// The new record names the same people, so that whoever sees the call sees it too.
	insertOutcomeChange = `
		INSERT INTO audit_records (id, organization_id, user_id, key_id, acting_as, run_id, pairing_id, agent_id, action, target_id, target_name, detail, outcome)
		SELECT $1, organization_id, user_id, key_id, acting_as, run_id, pairing_id, agent_id, $3, id, target_name, 'was ' || $4, $5 FROM audit_records WHERE id = $2`
)
