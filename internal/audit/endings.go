package audit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/domain"
	"patchbay/internal/infra/batch"
	"patchbay/internal/infra/postgres"
)

const (
	outcomeDelay   = 50 * time.Millisecond
	outcomeTimeout = 10 * time.Second
)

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

// Outcomes indexes the records of calls and completes them in batches, without a call waiting for either.
type Outcomes struct {
	pool   *pgxpool.Pool
	logger *slog.Logger

	// flushing keeps a slow database from costing more than one connection.
	flushing sync.Mutex
	endings  *batch.Pending[endings]
}

// endings are the rows of call_outcomes, column by column.
type endings struct {
	// first is where indexing must begin. It is zero if nothing has been admitted.
	first domain.AuditID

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
func NewOutcomes(pool *pgxpool.Pool, logger *slog.Logger) *Outcomes {
	o := &Outcomes{pool: pool, logger: logger}
	o.endings = batch.NewPending(outcomeDelay, func() endings { return endings{} }, o.Flush)
	return o
}

// Admitted has the records of an admission indexed shortly.
func (o *Outcomes) Admitted(calls *Calls) {
	if calls.last.IsZero() {
		return
	}
	o.endings.Add(func(e *endings) {
		if e.first.IsZero() || isAfter(e.first, calls.last) {
			e.first = calls.last
		}
	})
}

// IndexNow returns once a record is indexed. Callers take turns, so that many of them leave the pool to admissions.
func (o *Outcomes) IndexNow(ctx context.Context, record domain.AuditID) error {
	o.flushing.Lock()
	defer o.flushing.Unlock()
	return IndexCalls(ctx, o.pool, record)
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

// Flush indexes the admitted records, and stores the outcomes that are still in memory.
func (o *Outcomes) Flush() {
	o.flushing.Lock()
	defer o.flushing.Unlock()
	e := o.endings.Take()
	ctx, cancel := context.WithTimeout(context.Background(), outcomeTimeout)
	defer cancel()
	if !e.first.IsZero() {
		if err := IndexCalls(ctx, o.pool, e.first); err != nil {
			o.logger.WarnContext(ctx, "could not index the audit records of some calls, so a worker will", "error", err)
		}
	}
	if len(e.records) == 0 {
		return
	}
	if _, err := o.pool.Exec(ctx, insertEndings, e.records, e.outcomes, e.errorCodes, e.requestIDs, e.durations, e.statuses, e.responseBytes); err != nil {
		o.logger.WarnContext(ctx, "the audit records of some calls will not show how they ended", "calls", len(e.records), "error", err)
	}
}

// SetOutcome stores, or corrects, how calls ended whose work went on after their reply. Their records must have been indexed.
func SetOutcome(ctx context.Context, tx postgres.Querier, outcome Outcome, records ...domain.AuditID) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO call_outcomes (id, outcome) SELECT id, $2 FROM audit_records WHERE id = ANY($1) ON CONFLICT (id) DO UPDATE SET outcome = $2`, records, outcome)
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
