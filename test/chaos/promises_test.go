//go:build chaos

package chaos_test

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"patchbay/internal/infra/postgres"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakeoauth"
)

// dwindle waits until nothing is left. It gives up, and returns the rest, once that has stopped shrinking.
func (r *run) dwindle(left func() []string) []string {
	rest := left()
	for fewest, shrank := len(rest), time.Now(); len(rest) > 0 && time.Since(shrank) < patience; {
		time.Sleep(time.Second)
		if rest = left(); len(rest) < fewest {
			fewest, shrank = len(rest), time.Now()
		}
	}
	return rest
}

// awaitRest waits for Patchbay's own recovery. A killed worker's retention job is left out, since its time limit is ten minutes.
func (r *run) awaitRest() {
	r.provider.Update(func(o *fakeoauth.Options) { o.Lifetime = time.Hour })
	if r.stuck {
		return
	}
	rest := r.dwindle(func() []string {
		return r.texts(`
			SELECT format('%s command %s is %s', kind, id, state) FROM commands WHERE finished_at IS NULL
			UNION ALL SELECT format('message %s awaits %s', subject, awaiting) FROM outbox
			UNION ALL SELECT format('%s job is %s after %s attempts', kind, state, attempt) FROM river_job WHERE finalized_at IS NULL AND kind <> 'retention'
			UNION ALL SELECT format('hook %s is due at %s', id, due_at) FROM hooks WHERE due_at IS NOT NULL
			UNION ALL SELECT format('grant %s is due at %s', id, due_at) FROM grants WHERE due_at < now() + interval '30 minutes'`)
	})
	r.forbid("pieces of work that never ended", rest)
	r.stuck = len(rest) > 0
}

func (r *run) checkCommands() {
	r.forbid("accepted commands without an outcome", r.texts(`
		SELECT told::text FROM unnest($1::uuid[]) told LEFT JOIN commands ON id = told WHERE finished_at IS NULL`, r.tests.all()))
	r.forbid("jobs that were given up", r.texts(`SELECT kind || ': ' || errors[array_upper(errors, 1)]::text FROM river_job WHERE state IN ('discarded', 'cancelled')`))
	var failed []string
	for _, id := range r.texts(`SELECT id::text FROM commands WHERE id = ANY($1::uuid[]) AND state = 'failed'`, r.tests.all()) {
		if read := r.owner.Get("/commands/" + id).Want(http.StatusOK); read.Text("error.code") != "connection_changed" {
			failed = append(failed, string(read.Body))
		}
	}
	r.forbid("tests that failed for another reason than an edit", failed)
	stored := r.count(`SELECT count(*) FROM commands`)
	require.GreaterOrEqual(r.t, stored, *commands, "commands in the database")
	r.happened.add(commandStored, stored)
}

// checkStatuses asks for no new check: the last edit or test of each connection must have been enough.
func (r *run) checkStatuses() {
	var wrong []string
	for _, p := range r.patients {
		want := "ok"
		if p.sick {
			want = "error"
		} else if p.wrongToken {
			want = "needs_authorization"
		}
		if read := r.owner.Get(p.connection).Want(http.StatusOK); read.Text("last_status") != want {
			wrong = append(wrong, fmt.Sprintf("%s is %q (%s), not %q", read.Text("name"), read.Text("last_status"), read.Text("last_error_code"), want))
		}
	}
	r.forbid("connections whose last_status doesn't match their server", wrong)
}

// checkGrants makes every grant use the refresh token that it holds. Each must work, or be in quarantine and say so.
func (r *run) checkGrants() {
	r.provider.ExpireTokens()
	for _, connection := range r.grants {
		r.test(connection, grantTested)
	}
	r.awaitRest()
	var wrong []string
	for _, connection := range r.grants {
		read := r.owner.Get(connection).Want(http.StatusOK)
		switch state := read.Text("oauth_status") + " and " + read.Text("last_status"); state {
		case "connected and ok":
			r.happened.add(grantSurvived, 1)
		case "quarantined and needs_authorization":
			r.happened.add(grantQuarantined, 1)
		default:
			wrong = append(wrong, fmt.Sprintf("%s is %s (%s)", read.Text("name"), state, read.Text("last_error")))
		}
	}
	r.forbid("grants that neither work nor are quarantined", wrong)

	var repeated []string
	sent := map[string]bool{}
	for _, request := range r.provider.Requests(fakeoauth.Token) {
		token := request.Form.Get("refresh_token")
		if sent[token] && token != "" {
			repeated = append(repeated, token)
		}
		sent[token] = true
	}
	r.forbid("refresh tokens that were sent again", repeated)
	r.happened.add(refreshed, r.provider.Refreshes())
}

// checkCalls compares what the servers ran with what callers were told, and with the audit trail.
func (r *run) checkCalls() {
	approvalOf := map[string]string{}
	for _, approved := range r.approvals.all() {
		approvalOf[approved.nonce] = approved.id
	}
	records := r.auditedCalls()
	ran := map[string]bool{}
	var twice, unapproved, unaudited []string
	for _, call := range r.calls.all() {
		detail, kind := call.tool, callRan
		if call.tool == askingTool {
			detail, kind = call.tool+", approval "+approvalOf[call.nonce], approvedCallRan
			if approvalOf[call.nonce] == "" {
				unapproved = append(unapproved, call.nonce)
			}
		}
		if ran[call.nonce] {
			twice = append(twice, detail)
		}
		ran[call.nonce] = true
		r.happened.add(kind, 1)
		// A record serves one call, and was written after that call was made and before it reached its server.
		times := records[detail]
		first, _ := slices.BinarySearchFunc(times, call.sent, time.Time.Compare)
		if first == len(times) || times[first].After(call.arrived) {
			unaudited = append(unaudited, detail+" at "+call.arrived.Format(time.StampMilli))
		} else {
			records[detail] = slices.Delete(times, first, first+1)
		}
	}
	r.forbid("calls that ran twice", twice)
	r.forbid("calls that ran without approval", unapproved)
	r.forbid("calls that a server saw without an audit record", unaudited)
	r.forbid("results of calls that no server saw", slices.DeleteFunc(slices.Clone(r.answered.all()), func(nonce string) bool { return ran[nonce] }))
	r.happened.add(callAnswered, len(r.answered.all()))
}

// auditedCalls returns the times of the records of admitted calls, oldest first, by their detail.
func (r *run) auditedCalls() map[string][]time.Time {
	testkit.Eventually(r.t, func() bool { return r.count(`SELECT count(*) FROM admitted_calls`) == 0 }, "every record to be indexed")
	rows, err := postgres.All[struct {
		Detail string
		At     time.Time
	}](r.t.Context(), r.pool, `SELECT detail, at FROM audit_records WHERE action = 'tool.called' AND outcome = 'started' ORDER BY at`)
	require.NoError(r.t, err)
	times := map[string][]time.Time{}
	for _, row := range rows {
		times[row.Detail] = append(times[row.Detail], row.At)
	}
	return times
}
