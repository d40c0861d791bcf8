package calls

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/gateway/epochs"
	"patchbay/internal/gateway/quotas"
	"patchbay/internal/infra/postgres"
)

// admission is what a request relies on, and what its audit record says.
type admission struct {
	access *Access
	// account is nil for a request that goes to no server.
	account *cachedAccount
	// claims are empty unless the request is a call that quotas are to count.
	claims []quotas.Claim
	// countedAt must be set along with claims. It is given the database's time once the call has been counted.
	countedAt *time.Time
	audit.Call
}

func (a *Access) admission(from Request, action audit.Action, detail string) admission {
	return admission{access: a, Call: audit.Call{Change: audit.Change{Action: action, Detail: detail, AgentID: a.AgentID}, Address: from.Address, TraceID: from.traceID}}
}

// admissionRequest asks for an admission. Its record is zero if it needs none.
type admissionRequest struct {
	admission
	record domain.AuditID
}

// admissionResult is what the database made of an admissionRequest.
type admissionResult struct {
	holds bool
	// stamp is the caller's present one. It is set only if the request doesn't hold.
	stamp epochs.Stamp
	// full are the request's claims that found no room, and at is when they were looked at.
	full []quotas.Claim
	at   time.Time
}

// changedError is errStale for an access whose stamp has changed, rather than its account.
type changedError struct{ stamp epochs.Stamp }

func (*changedError) Error() string { return errStale.Error() }
func (*changedError) Unwrap() error { return errStale }

// admit checks an admission against the database and, only if it holds, durably counts the call and writes the audit record.
// If a quota is full it does neither, and returns an *overQuota.
func (s *Service) admit(a admission, record domain.AuditID) error {
	result, err := s.admissions.Do(admissionRequest{a, record})
	switch {
	case err != nil:
		return err
	case !result.holds && !a.access.unchecked && result.stamp != a.access.stamp:
		return &changedError{result.stamp}
	case !result.holds:
		return errStale
	case len(result.full) > 0:
		return &overQuota{result.full, result.at}
	case len(a.claims) > 0:
		*a.countedAt = result.at
	}
	return nil
}

// confirm checks that a cached access is still current, and records nothing.
func (s *Service) confirm(access *Access) error {
	return s.admit(admission{access: access}, domain.AuditID{})
}

// checkCalls reads the epochs of the batch's subjects ($20). held has the number of each request whose stamp ($21, unless $22)
// and account ($23 to $25) are current.
var checkCalls = `WITH checked AS MATERIALIZED (
	SELECT subjects, epochs, ARRAY(
		SELECT number FROM ` + audit.CallNumbers + `
		WHERE (($22::boolean[])[number] OR ($21::bigint[])[4 * number - 3 : 4 * number] = ` + epochs.StampIn(audit.CallOrganization, audit.CallUser, audit.CallRun) + `)
		  AND (($23::uuid[])[number] IS NULL OR (
			SELECT generation = ($24::bigint[])[number] AND token_id IS NOT DISTINCT FROM ($25::uuid[])[number] FROM accounts WHERE id = ($23::uuid[])[number]))) AS held
	FROM (` + epochs.Query("$20") + `) stored)`

// selectChecked leaves out the epochs unless a request doesn't hold, since nothing else needs them.
const selectChecked = `SELECT held, CASE WHEN cardinality(held) < cardinality($1) THEN subjects END, CASE WHEN cardinality(held) < cardinality($1) THEN epochs END`

// A batch in which no call is under a quota has the plainer statement.
var (
	admitStatement         = checkCalls + `, written AS (` + audit.InsertCalls(`(SELECT held FROM checked)`) + `) ` + selectChecked + ` FROM checked`
	admitAndCountStatement = checkCalls + `, refused AS MATERIALIZED (` + quotas.Count(26, `(SELECT held FROM checked)`) + `),
		written AS (` + audit.InsertCalls(`ARRAY(SELECT number FROM checked, unnest(held) number WHERE number <> ALL(ARRAY(SELECT number FROM refused)))`) + `)
		` + selectChecked + `, ARRAY(SELECT place FROM refused), now() FROM checked`
)

var noAccount cachedAccount

// admitAll makes one statement and one commit. No error means that the records are on disk.
func (s *Service) admitAll(ctx context.Context, requests []admissionRequest) (results []admissionResult, err error) {
	var claims quotas.Batch
	records, wanted, stamps := audit.NewCalls(len(requests)), make(epochs.Subjects, 0, 4*len(requests)), make([]int64, 0, 4*len(requests))
	unchecked, generations := make([]bool, len(requests)), make([]int64, len(requests))
	accounts, tokens := make(pgtype.FlatArray[pgtype.UUID], len(requests)), make(pgtype.FlatArray[pgtype.UUID], len(requests))
	for i := range requests {
		request := &requests[i]
		records.Add(request.record, request.access.Caller, request.Call)
		claims.Add(i+1, request.claims)
		account := cmp.Or(request.account, &noAccount)
		wanted.Add(request.access.Caller)
		stamps, unchecked[i] = append(stamps, request.access.stamp[:]...), request.access.unchecked
		accounts[i], generations[i], tokens[i] = postgres.UUID(account.AccountID), account.Generation, postgres.UUID(account.TokenID)
	}
	// pgx finds its way to a FlatArray without reflection.
	var held, full pgtype.FlatArray[int]
	var subjects pgtype.FlatArray[[16]byte]
	var current pgtype.FlatArray[int64]
	var at time.Time
	if args := append(records.Args(), wanted.Arg(), stamps, unchecked, accounts, generations, tokens); claims.Empty() {
		err = s.Pool.QueryRow(ctx, admitStatement, args...).Scan(&held, &subjects, &current)
	} else {
		err = s.Pool.QueryRow(ctx, admitAndCountStatement, append(args, claims.Args()...)...).Scan(&held, &subjects, &current, &full, &at)
	}
	// A statement that reports an error may still have committed.
	if s.outcomes.Admitted(records); err != nil {
		return nil, err
	}
	results = make([]admissionResult, len(requests))
	if len(held) < len(requests) {
		stored := epochs.StoredFrom(subjects, current)
		for i, request := range requests {
			results[i].stamp = stored.StampOf(request.access.Caller)
		}
	}
	for _, number := range held {
		results[number-1] = admissionResult{holds: true, at: at}
	}
	for _, place := range full {
		number, claim := claims.At(place)
		results[number-1].full = append(results[number-1].full, claim)
	}
	return results, nil
}
