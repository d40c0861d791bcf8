package audit

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"patchbay/internal/domain"
	"patchbay/internal/infra/batch"
	"patchbay/internal/infra/postgres"
)

const (
	outcomeDelay   = 50 * time.Millisecond
	outcomeTimeout = 10 * time.Second
)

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

// Ending is how a call that was admitted has ended.
type Ending struct {
	Outcome   Outcome
	ErrorCode ErrorCode
	Duration  time.Duration
	// HTTPStatus and RequestID are those of the server's last response, if there was one.
	HTTPStatus    int
	RequestID     string
	ResponseBytes int
}

// Calls are the records of many requests, column by column. pgx encodes a FlatArray without reflection.
type Calls struct {
	ids, organizations, users, runs, keys, pairings, targets, agents, traces pgtype.FlatArray[pgtype.UUID]
	requestBytes                                                             pgtype.FlatArray[int]
	actingAs                                                                 pgtype.FlatArray[bool]
	addresses                                                                pgtype.FlatArray[netip.Prefix]
	actions, targetNames, details, outcomes, tools, errorCodes               []string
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

// Args are the first 18 arguments of a statement with InsertCalls.
func (c *Calls) Args() []any {
	return []any{
		c.ids, c.organizations, c.users, c.runs, c.keys, c.pairings, c.actingAs, c.addresses, c.actions, c.targets, c.targetNames, c.details, c.outcomes, c.agents,
		c.tools, c.errorCodes, c.traces, c.requestBytes,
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

// InsertCalls is a statement that records the requests whose numbers are in an array.
func InsertCalls(numbers string) string {
	return `
		INSERT INTO audit_records (id, organization_id, user_id, run_id, key_id, pairing_id, acting_as, address, action, target_id, target_name, detail,
		                           outcome, agent_id, tool, error_code, trace_id, request_bytes)
		SELECT ($1::uuid[])[number], ` + CallOrganization + `, ` + CallUser + `, ` + CallRun + `, ($5::uuid[])[number], ($6::uuid[])[number],
		       ($7::boolean[])[number], ($8::inet[])[number], ($9::text[])[number], ($10::uuid[])[number], ($11::text[])[number], ($12::text[])[number],
		       ($13::text[])[number], ($14::uuid[])[number], nullif(nullif(($15::text[])[number], ''), ($12::text[])[number]),
		       nullif(($16::text[])[number], ''), ($17::uuid[])[number], ($18::integer[])[number]
		FROM unnest(` + numbers + `) number WHERE ($1::uuid[])[number] IS NOT NULL`
}

// Outcomes completes the records of calls in batches, after the calls have been answered.
type Outcomes struct {
	db     postgres.Querier
	logger *slog.Logger

	endings *batch.Pending[endings]
}

// endings are the rows of call_outcomes, column by column.
type endings struct {
	records                          [][16]byte
	outcomes, errorCodes, requestIDs []string
	durations                        []int64
	statuses, responseBytes          []int
}

const insertEndings = `
	INSERT INTO call_outcomes (id, outcome, error_code, request_id, duration_ms, http_status, response_bytes)
	SELECT unnest($1::uuid[]), unnest($2::text[]), nullif(unnest($3::text[]), ''), nullif(unnest($4::text[]), ''),
	       unnest($5::integer[]), nullif(unnest($6::smallint[]), 0), nullif(unnest($7::integer[]), 0)`

// NewOutcomes returns a writer, which must be flushed at shutdown.
func NewOutcomes(db postgres.Querier, logger *slog.Logger) *Outcomes {
	o := &Outcomes{db: db, logger: logger}
	o.endings = batch.NewPending(outcomeDelay, func() endings { return endings{} }, o.Flush)
	return o
}

// Add stores how a call ended, shortly.
func (o *Outcomes) Add(record domain.AuditID, ending Ending) {
	o.endings.Add(func(e *endings) {
		e.records, e.outcomes = append(e.records, record), append(e.outcomes, string(ending.Outcome))
		e.errorCodes, e.requestIDs = append(e.errorCodes, string(ending.ErrorCode)), append(e.requestIDs, ending.RequestID)
		e.durations = append(e.durations, ending.Duration.Round(time.Millisecond).Milliseconds())
		e.statuses, e.responseBytes = append(e.statuses, ending.HTTPStatus), append(e.responseBytes, ending.ResponseBytes)
	})
}

// Flush stores the outcomes that are still in memory.
func (o *Outcomes) Flush() {
	e := o.endings.Take()
	if len(e.records) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), outcomeTimeout)
	defer cancel()
	if _, err := o.db.Exec(ctx, insertEndings, e.records, e.outcomes, e.errorCodes, e.requestIDs, e.durations, e.statuses, e.responseBytes); err != nil {
		o.logger.WarnContext(ctx, "the audit records of some calls will not show how they ended", "calls", len(e.records), "error", err)
	}
}

// SetOutcome stores, or corrects, how calls ended whose work went on after their reply.
func SetOutcome(ctx context.Context, tx postgres.Querier, outcome Outcome, records ...domain.AuditID) error {
	_, err := tx.Exec(ctx, `INSERT INTO call_outcomes (id, outcome) SELECT unnest($1::uuid[]), $2 ON CONFLICT (id) DO UPDATE SET outcome = $2`, records, outcome)
	return err
}

// EndNow is SetOutcome for an end that has just been seen, which gives the calls a duration unless they have one.
func EndNow(ctx context.Context, tx postgres.Querier, outcome Outcome, records ...domain.AuditID) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO call_outcomes AS o (id, outcome, duration_ms)
		SELECT id, $2, least(greatest(extract(epoch FROM now() - at) * 1000, 0), 2147483647) FROM audit_records WHERE id = ANY($1)
		ON CONFLICT (id) DO UPDATE SET outcome = $2, duration_ms = coalesce(o.duration_ms, excluded.duration_ms)`, records, outcome)
	return err
}
