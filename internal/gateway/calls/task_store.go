package calls

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/infra/keyring"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/upstream/mcpclient"
)

// taskLifetime is how long a task is known after it was last asked about.
const taskLifetime = 7 * 24 * time.Hour

type storedTask struct {
	ID       domain.AnyID
	Tool     string
	Variant  uint8
	Outcome  audit.Outcome
	RecordID domain.AuditID
	Captured bool
}

func taskRowID(session mcpclient.SessionKey, own string) domain.AnyID {
	owner := session.Owner.ID()
	return domain.DeriveID(owner[:], session.Account[:], []byte(own))
}

// taskRow names a task's row. A server without sessions has one task of each id, so its row is the same for all callers.
func (f *forwarding) taskRow(own string) domain.AnyID {
	session := f.key
	if f.account.ProtocolVersion.Modern() {
		session.Owner = domain.SessionOwner{}
	}
	return taskRowID(session, own)
}

func taskBinding(id, owner domain.AnyID) keyring.Binding {
	return keyring.Binding{Purpose: "task id", Row: id, Owner: owner}
}

// storeTask makes a task its caller's. A server that starts afresh may give out an id again,
// which then is no longer the earlier caller's.
func (f *forwarding) storeTask(ctx context.Context, own string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
	defer cancel()
	// From now on any process may write the task's end into the record.
	if err := f.outcomes.IndexNow(ctx, f.record); err != nil {
		return err
	}
	id, owner := f.taskRow(own), f.key.Owner.ID()
	lost, err := postgres.Column[domain.AuditID](ctx, f.Pool, `
		WITH stored AS (
			INSERT INTO tasks (id, owner_id, account_id, generation, variant, tool, record_id, remote_id, expires_at, captured)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, now() + $9, $10)
			ON CONFLICT (id) DO UPDATE SET owner_id = $2, generation = $4, variant = $5, tool = $6, record_id = $7, remote_id = $8, captured = $10,
				outcome = NULL, created_at = now(), expires_at = excluded.expires_at)
		SELECT record_id FROM tasks WHERE id = $1 AND outcome IS NULL`,
		id, owner, f.key.Account, f.key.Generation, int16(f.key.Variant), f.offer.Name, f.record, f.Ring.Seal(taskBinding(id, owner), []byte(own)), taskLifetime, f.captured)
	if err != nil || len(lost) == 0 {
		return err
	}
	return audit.SetOutcome(ctx, f.Pool, outcomeUnknown, lost...)
}

func (f *forwarding) loadTask(ctx context.Context, own string) (storedTask, error) {
	task, err := postgres.One[storedTask](ctx, f.Pool, "task", `
		WITH kept AS (UPDATE tasks SET expires_at = now() + $3 WHERE id = $1 AND owner_id = $4 AND expires_at < now() + $3 - interval '1 hour')
		SELECT id, tool, variant, record_id, captured, coalesce(outcome, '') AS outcome FROM tasks WHERE id = $1 AND owner_id = $4 AND generation = $2`,
		f.taskRow(own), f.key.Generation, taskLifetime, f.key.Owner.ID())
	if domain.IsKind(err, domain.KindNotFound) {
		return task, ErrUnknownTask
	}
	return task, err
}

func (s *Service) hasTask(ctx context.Context, id domain.AnyID) (known bool, err error) {
	err = s.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tasks WHERE id = $1)`, id).Scan(&known)
	return known, err
}

// endTask writes how a task ended, if it has, into the record of its call. An older server's
// status says less than its result, so the result's error can correct what is there.
func (s *Service) endTask(ctx context.Context, id domain.AnyID, outcome audit.Outcome) {
	if outcome == "" {
		return
	}
	replaceable := []audit.Outcome{outcomeCancelRequested}
	if outcome == outcomeToolError || outcome == outcomeRPCError || outcome == outcomeBlocked {
		replaceable = append(replaceable, audit.OutcomeOK, outcomeToolError)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
	defer cancel()
	err := postgres.Transact(ctx, s.Pool, func(tx pgx.Tx) error {
		records, err := postgres.Column[domain.AuditID](ctx, tx, `
			UPDATE tasks SET outcome = $2 WHERE id = $1 AND (outcome IS NULL OR outcome = ANY($3)) RETURNING record_id`, id, outcome, replaceable)
		if err != nil || len(records) == 0 {
			return err
		}
		if outcome == outcomeCancelRequested {
			return audit.SetOutcome(ctx, tx, outcome, records...)
		}
		return audit.EndNow(ctx, tx, outcome, records...)
	})
	if err != nil {
		s.Logger.WarnContext(ctx, "could not record how a task ended", "error", err)
	}
}

// taskIDs returns one more than a page of the caller's tasks, by their ids at the endpoint.
func (s *Service) taskIDs(ctx context.Context, access *Access, client Client, offset int) (ids []string, err error) {
	rows, err := postgres.All[struct {
		ID, OwnerID domain.AnyID
		AccountID   domain.AccountID
		RemoteID    keyring.Sealed
	}](ctx, s.Pool, `
		SELECT id, owner_id, account_id, remote_id FROM tasks WHERE owner_id = ANY($1) AND account_id = ANY($2) ORDER BY created_at, id LIMIT $3 OFFSET $4`,
		access.owners(client), access.accounts(), tasksPerPage+1, offset)
	for _, row := range rows {
		own, err := s.Ring.Open(taskBinding(row.ID, row.OwnerID), row.RemoteID)
		if err != nil {
			return nil, err
		}
		ids = append(ids, access.taskPrefix(access.serverOf(row.AccountID))+string(own))
	}
	return ids, err
}

// pruneTasks forgets the tasks that nobody asks about. Of one that was never seen to end, the outcome is unknown.
func pruneTasks(ctx context.Context, tx pgx.Tx) error {
	records, err := postgres.Column[domain.AuditID](ctx, tx, `
		WITH expired AS (DELETE FROM tasks WHERE expires_at < now() RETURNING record_id, outcome) SELECT record_id FROM expired WHERE outcome IS NULL`)
	if err != nil {
		return err
	}
	return audit.SetOutcome(ctx, tx, outcomeUnknown, records...)
}
