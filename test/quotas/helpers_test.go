package quotas_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type JSON = apptest.JSON

// What became of a call, as its caller sees it. Any other answer stands for itself.
const (
	ran     = "ran"
	refused = "refused"
)

// world has a shared connection with the tools echo and other.
type world struct {
	*apptest.Deployment
	t          *testing.T
	server     *fakemcp.Server
	connection string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, server: fakemcp.Start(t, fakemcp.Options{Tools: fakemcp.Tools("echo", "other")})}
	w.Deployment = apptest.Start(t, apptest.Options{Settings: map[string]string{"GATEWAY_RATE": "0", "LOG_LEVEL": "info"}})
	w.connection = w.Owner.Create(apptest.Shared, JSON{"name": "docs", "url": w.server.URL})
	w.Owner.ApproveAll(w.connection)
	return w
}

// quota adds one for the tools that match a pattern, and returns its path.
func (w *world) quota(pattern string, calls int, period, per string) string {
	return w.Owner.Create("/guards", JSON{"kind": "quota", "connection_id": path.Base(w.connection), "pattern": pattern, "calls": calls, "period": period, "per": per})
}

func (w *world) rule(tool, effect string) string {
	return w.Owner.Create("/tool-rules", JSON{"connection_id": path.Base(w.connection), "tool": tool, "effect": effect})
}

// periodStart is by the database's clock.
func (w *world) periodStart(period string) (start time.Time) {
	require.NoError(w.t, w.Pool.QueryRow(w.t.Context(), `SELECT date_trunc($1, now(), 'UTC')`, period).Scan(&start))
	return start.UTC()
}

// withinOne runs a scenario, and again without its guards if the clock has entered another period meanwhile.
// So a scenario only observes, and its test asserts afterwards. It returns the start of the period.
func (w *world) withinOne(period string, scenario func()) time.Time {
	for {
		start := w.periodStart(period)
		if scenario(); w.periodStart(period).Equal(start) {
			return start
		}
		for _, id := range w.Owner.Get("/guards").Texts("items.#.id") {
			w.Owner.Delete("/guards/" + id).Want(http.StatusNoContent)
		}
	}
}

// endPeriods makes every count one of a period that has just ended. The worker could prune an older one at any moment.
func (w *world) endPeriods() {
	w.Exec(`UPDATE quota_counts SET ends_at = least(ends_at, now())`)
}

func (w *world) counted(guard string) int {
	return w.Count(`SELECT coalesce(sum(calls), 0) FROM quota_counts WHERE guard_id = $1`, path.Base(guard))
}

func (w *world) sent() int { return len(w.server.Calls("tools/call")) }

// answer has the server answer the requests of some methods itself, with the result that respond returns.
func (w *world) answer(respond func(fakemcp.Request) (result string)) {
	w.server.Update(func(o *fakemcp.Options) {
		o.Intercept = func(out http.ResponseWriter, r fakemcp.Request) bool {
			result := respond(r)
			if result != "" {
				out.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result)
			}
			return result != ""
		}
	})
}

func textOf(reply apptest.Reply) string { return reply.Text("result.content.0.text") }

func fateOf(reply apptest.Reply) string {
	switch {
	case reply.Ran():
		return ran
	case reply.Get("result.isError").Bool() && strings.Contains(textOf(reply), "is used up"):
		return refused
	}
	return string(reply.Body)
}

// echoes has each client call echo in turn.
func echoes(clients ...apptest.Client) (fates []string) {
	for _, client := range clients {
		fates = append(fates, fateOf(client.CallTool("docs_echo", nil)))
	}
	return fates
}
