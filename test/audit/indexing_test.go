package audit_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
)

// leaveAdmitted commits admissions of one call each, as a process does that dies before it indexes them.
func leaveAdmitted(t *testing.T, d *apptest.Deployment, count int) (last domain.AuditID) {
	t.Helper()
	var caller domain.Caller
	require.NoError(t, d.Pool.QueryRow(t.Context(), `SELECT organization_id, user_id FROM memberships`).Scan(&caller.OrganizationID, &caller.UserID))
	for range count {
		last = domain.NewID[domain.AuditID]()
		calls := audit.NewCalls(3)
		call := audit.Call{Change: audit.Change{Action: audit.ActionCalled, TargetName: "wiki", Detail: "echo"}, Outcome: audit.OutcomeOK}
		calls.Add(domain.AuditID{}, caller, call)
		calls.Add(last, caller, call)
		// The third request is stale, and so is not admitted.
		calls.Add(domain.NewID[domain.AuditID](), caller, call)
		d.Exec(audit.InsertCalls(`ARRAY[1, 2]`), calls.Args()...)
	}
	return last
}

func TestEveryReaderSeesACallThatNoProcessHasIndexed(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	d.Owner.Get("/calls/" + leaveAdmitted(t, d, 1).String()).Want(http.StatusOK)
	for _, list := range []string{"/calls", "/audit"} {
		left := leaveAdmitted(t, d, 1)
		assert.Equal(t, left.String(), d.Owner.Get(list).Text("items.0.id"), list)
	}
	assert.Len(t, d.Owner.Get("/calls").Texts("items.#.id"), 3)
}

func TestAWorkerIndexesTheCallsOfAProcessThatDied(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	leaveAdmitted(t, d, 3)
	testkit.Eventually(t, func() bool { return d.Owner.Get("/usage").Get("total.calls").Int() == 3 }, "usage to count the calls")
}

func TestReadersOfABacklogEachSeeAllOfItOnce(t *testing.T) {
	t.Parallel()
	const backlog = 450
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	leaveAdmitted(t, d, backlog)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			d.IndexCalls()
			assert.Equal(t, backlog, d.Count(`SELECT count(*) FROM calls`))
		})
	}
	readers.Wait()
	assert.Zero(t, d.Count(`SELECT count(*) FROM admitted_calls`))
}

func TestCallsGoOnWhileTheirRecordsCannotBeIndexed(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	shareWiki(t, d, fakemcp.Options{Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.Method == "tools/call" {
			w.WriteHeader(http.StatusBadGateway)
		}
		return r.Method == "tools/call"
	}})
	d.Exec(`ALTER TABLE audit_records ADD CONSTRAINT closed CHECK (action <> 'tool.called')`)

	d.Owner.CallTool("wiki_echo", apptest.JSON{})
	testkit.Eventually(t, func() bool { return d.Count(`SELECT count(*) FROM call_outcomes`) == 1 }, "the call's end")
	assert.NotEqual(t, http.StatusOK, d.Owner.Get("/calls").Status, "a log that lacks a call is not shown")
	require.Error(t, audit.Settle(t.Context(), d.Pool))
	assert.Zero(t, d.Count(`SELECT count(*) FROM unsettled_records`), "the other records are settled all the same")
	var admitted time.Time
	require.NoError(t, d.Pool.QueryRow(t.Context(), `SELECT at FROM admitted_calls`).Scan(&admitted))
	d.Exec(`ALTER TABLE audit_records DROP CONSTRAINT closed`)

	assert.Equal(t, `[["echo",502]]`, d.Owner.Get("/calls?outcome=failed").Get("items.#.[tool,http_status]").Raw)
	assert.Equal(t, 1, d.Count(`SELECT count(*) FROM calls WHERE at = $1`, admitted), "the record has the time of its admission")
}
