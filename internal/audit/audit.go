// Package audit records who did what, and reads that trail back.
package audit

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// Action is what was done, as noun.verb.
type Action string

// Outcome is how an action ended.
type Outcome string

// OutcomeOK is the outcome of a change, whose record commits only with it.
const OutcomeOK Outcome = "ok"

// Change describes one change. None of it may be secret.
type Change struct {
	Action     Action
	TargetID   [16]byte
	TargetName string
	// Detail is a short note, such as the names of the fields that changed.
	Detail string
	// AgentID is set for a call that is made in an agent's turn or at its tool set.
	AgentID domain.AgentID
}

// Record is a change as it is read back.
type Record struct {
	ID             domain.AuditID        `json:"id"`
	At             time.Time             `json:"at"`
	OrganizationID domain.OrganizationID `json:"organization_id,omitzero"`
	UserID         domain.UserID         `json:"user_id,omitzero" doc:"The person who acted, or was acted for."`
	KeyID          domain.KeyID          `json:"key_id,omitzero" doc:"The API key that was presented."`
	RunID          domain.RunID          `json:"run_id,omitzero"`
	AgentID        domain.AgentID        `json:"agent_id,omitzero" required:"false" doc:"The agent in whose turn or tool set a call was made."`
	PairingID      domain.PairingID      `json:"pairing_id,omitzero" doc:"The pairing whose client acted."`
	ActingAs       bool                  `json:"acting_as" doc:"A service key named the person in X-Act-As."`
	Address        netip.Addr            `json:"address,omitzero"`
	Action         Action                `json:"action"`
	TargetID       domain.AnyID          `json:"target_id,omitzero"`
	TargetName     string                `json:"target_name,omitempty"`
	Detail         string                `json:"detail,omitempty"`
	Outcome        Outcome               `json:"outcome"`
}

// Cursor implements postgres.Listed.
func (r Record) Cursor() string { return r.ID.String() }

// Write records a change in the transaction that makes it.
func Write(ctx context.Context, tx postgres.Querier, caller domain.Caller, change Change) error {
	_, err := tx.Exec(ctx, insertRecord, change.values(caller)...)
	return err
}

// WriteAll is Write for many changes, in one round trip.
func WriteAll(ctx context.Context, tx pgx.Tx, caller domain.Caller, changes []Change) error {
	var batch pgx.Batch
	for _, change := range changes {
		batch.Queue(insertRecord, change.values(caller)...)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

const insertRecord = `
	INSERT INTO audit_records (id, organization_id, user_id, key_id, acting_as, address, action, target_id, target_name, detail, outcome, run_id, pairing_id, agent_id)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`

func (c Change) values(caller domain.Caller) []any {
	return []any{
		domain.NewID[domain.AuditID](), caller.OrganizationID, caller.UserID, caller.KeyID, caller.ActingAs, caller.Address,
		c.Action, domain.AnyID(c.TargetID), c.TargetName, c.Detail, OutcomeOK, caller.RunID, caller.PairingID, c.AgentID,
	}
}

// Filter narrows the trail. Zero fields match everything.
type Filter struct {
	Action    Action           `query:"action" maxLength:"100" pattern:"^[a-z_.]*$"`
	UserID    domain.UserID    `query:"user_id"`
	PairingID domain.PairingID `query:"pairing_id"`
	TargetID  domain.AnyID     `query:"target_id"`
	Outcome   Outcome          `query:"outcome" maxLength:"100" pattern:"^[a-z_]*$"`
	Since     time.Time        `query:"since" doc:"Records made at this time or later."`
	Until     time.Time        `query:"until" doc:"Records made before this time."`
}

// ActionCalled is by far the commonest action. The index of actions leaves it out.
const ActionCalled Action = "tool.called"

// Trail reads and prunes the records.
type Trail struct{ db *pgxpool.Pool }

// NewTrail returns the trail in a database.
func NewTrail(db *pgxpool.Pool) *Trail { return &Trail{db} }

// List gives owners and admins their organization's records, and members their own.
func (t *Trail) List(ctx context.Context, caller domain.Caller, filter Filter, page domain.PageRequest) (domain.Log[Record], error) {
	if err := filter.Outcome.CheckFilter(); err != nil {
		return domain.Log[Record]{}, err
	}
	query, args, err := t.Query(ctx, caller, filter, page)
	if err != nil {
		return domain.Log[Record]{}, err
	}
	return postgres.ListLog[Record](ctx, t.db, page, query, args)
}
