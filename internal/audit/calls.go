package audit

import (
	"bytes"
	"context"
	"net/netip"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// indexedAtOnce is how many admissions one statement moves, so that a backlog stays within its time limit.
const indexedAtOnce = 200

// Call is what the record of a request through the gateway says, besides who made it.
type Call struct {
	Change
	Address netip.Addr
	Outcome Outcome
	// Tool is the server's own name for the tool that was meant.
	Tool string
	// ErrorCode is set for a call that is refused.
	ErrorCode    ErrorCode
	RequestBytes int
	// TraceID is zero unless the call is part of a trace.
	TraceID [16]byte
}

// Calls are the records of many requests, column by column. pgx encodes a FlatArray without reflection.
type Calls struct {
	ids, organizations, users, runs, keys, pairings, targets, agents, traces pgtype.FlatArray[pgtype.UUID]
	requestBytes                                                             pgtype.FlatArray[int]
	actingAs                                                                 pgtype.FlatArray[bool]
	addresses                                                                pgtype.FlatArray[netip.Prefix]
	actions, targetNames, details, outcomes, tools, errorCodes               []string
	// last is the highest id.
	last domain.AuditID
}

// NewCalls returns Calls with room for a number of requests.
func NewCalls(room int) *Calls {
	c := &Calls{
		requestBytes: make(pgtype.FlatArray[int], 0, room), actingAs: make(pgtype.FlatArray[bool], 0, room), addresses: make(pgtype.FlatArray[netip.Prefix], 0, room),
	}
	for _, column := range []*pgtype.FlatArray[pgtype.UUID]{&c.ids, &c.organizations, &c.users, &c.runs, &c.keys, &c.pairings, &c.targets, &c.agents, &c.traces} {
		*column = slices.Grow(*column, room)
	}
	for _, column := range []*[]string{&c.actions, &c.targetNames, &c.details, &c.outcomes, &c.tools, &c.errorCodes} {
		*column = slices.Grow(*column, room)
	}
	return c
}

// Add appends a request. With a zero id, it is checked but not recorded.
func (c *Calls) Add(id domain.AuditID, caller domain.Caller, call Call) {
	if isAfter(id, c.last) {
		c.last = id
	}
	c.ids, c.organizations = append(c.ids, postgres.UUID(id)), append(c.organizations, postgres.UUID(caller.OrganizationID))
	c.users, c.runs = append(c.users, postgres.UUID(caller.UserID)), append(c.runs, postgres.UUID(caller.RunID))
	c.keys, c.pairings = append(c.keys, postgres.UUID(caller.KeyID)), append(c.pairings, postgres.UUID(caller.PairingID))
	c.actingAs, c.addresses = append(c.actingAs, caller.ActingAs), append(c.addresses, netip.PrefixFrom(call.Address, call.Address.BitLen()))
	c.actions, c.targets = append(c.actions, string(call.Action)), append(c.targets, postgres.UUID(call.TargetID))
	c.targetNames, c.details = append(c.targetNames, call.TargetName), append(c.details, call.Detail)
	c.outcomes, c.agents = append(c.outcomes, string(call.Outcome)), append(c.agents, postgres.UUID(call.AgentID))
	c.tools, c.errorCodes = append(c.tools, call.Tool), append(c.errorCodes, string(call.ErrorCode))
	c.traces, c.requestBytes = append(c.traces, postgres.UUID(call.TraceID)), append(c.requestBytes, call.RequestBytes)
}

func isAfter(a, b domain.AuditID) bool { return bytes.Compare(a[:], b[:]) > 0 }

// Args are the first 19 arguments of a statement with InsertCalls.
func (c *Calls) Args() []any {
	return []any{
		c.ids, c.organizations, c.users, c.runs, c.keys, c.pairings, c.actingAs, c.addresses, c.actions, c.targets, c.targetNames, c.details, c.outcomes, c.agents,
		c.tools, c.errorCodes, c.traces, c.requestBytes, postgres.UUID(c.last),
	}
}

// These are for a statement with Args. Each request is known in it by its number, which is its place from 1.
const (
	// CallNumbers has a row for each request. Its subquery hides how many there are, or every small batch would be planned anew.
	CallNumbers = `generate_series(1, (SELECT cardinality($1::uuid[]))) number`

	CallOrganization = `($2::uuid[])[number]`
	CallUser         = `($3::uuid[])[number]`
	CallRun          = `($4::uuid[])[number]`
)

// InsertCalls is a statement that records the requests whose numbers are in an array. Queries see the records after IndexCalls.
func InsertCalls(numbers string) string {
	return `
		INSERT INTO admitted_calls (ids, organization_ids, user_ids, run_ids, key_ids, pairing_ids, acting_as, addresses, actions, target_ids,
		                            target_names, details, outcomes, agent_ids, tools, error_codes, trace_ids, request_bytes, last_id, numbers)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19::uuid, numbers
		FROM (SELECT ` + numbers + ` AS numbers) admitted WHERE $19 IS NOT NULL AND numbers <> '{}'`
}

// IndexCalls moves the record first and all later ones that have been admitted into audit_records. With a zero id it moves all.
// It takes a pool, because a transaction that stayed open would hold up every other reader of the trail.
func IndexCalls(ctx context.Context, pool *pgxpool.Pool, first domain.AuditID) error {
	for moved := indexedAtOnce; moved == indexedAtOnce; {
		if err := pool.QueryRow(ctx, `SELECT index_calls($1, $2)`, [16]byte(first), indexedAtOnce).Scan(&moved); err != nil {
			return err
		}
	}
	return nil
}
