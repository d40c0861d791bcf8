package bench_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/testkit/programs"
)

const (
	load     programs.Program = "patchbay/test/bench/yardstick/load"
	revproxy programs.Program = "patchbay/test/bench/yardstick/revproxy"
	upstream programs.Program = "patchbay/test/bench/yardstick/upstream"

	rounds = 5

	people, servers = 32, 10
	manyConnections = 1000
)

// phase is one line of the load generator's output.
type phase struct {
	OK       int
	RPS      float64
	Median   float64            `json:"p50_us"`
	P99      float64            `json:"p99_us"`
	Upstream map[string]float64 `json:"upstream_per_call"`
}

// team is an organization with ten servers, each with a token, a review and a rule, and a key for each of 32 people.
type team struct {
	admin apptest.Client
	// keys is a file, and connection the id of a server that nobody calls.
	keys, connection string
}

func newTeam(b *testing.B, admin apptest.Client, server string) team {
	b.Helper()
	t := team{admin: admin, keys: filepath.Join(b.TempDir(), "keys")}
	for i := range servers {
		connection := admin.Create(apptest.Shared, apptest.JSON{"name": fmt.Sprint("bench", i), "url": server + "/mcp", "auth_token": "a-token-for-the-server"})
		admin.ApproveAll(connection)
		t.connection = path.Base(connection)
		t.addRule("dummy_0000")
	}
	var keys []byte
	for range people {
		keys = fmt.Appendln(keys, admin.Invite("member").Key)
	}
	require.NoError(b, os.WriteFile(t.keys, keys, 0o600))
	return t
}

func (t team) addRule(tool string) string {
	return t.admin.Create("/tool-rules", apptest.JSON{"connection_id": t.connection, "tool": tool, "effect": "deny"})
}

// whileRulesChange adds or deletes a rule each second.
func (t team) whileRulesChange(measure func() phase) phase {
	measured, rule := make(chan phase, 1), ""
	go func() {
		defer close(measured)
		measured <- measure()
	}()
	for seconds := time.Tick(time.Second); ; {
		select {
		case result := <-measured:
			if rule != "" {
				t.admin.Delete(rule).Want(http.StatusNoContent)
			}
			return result
		case <-seconds:
		}
		if rule == "" {
			rule = t.addRule("dummy_0001")
		} else {
			t.admin.Delete(rule).Want(http.StatusNoContent)
			rule = ""
		}
	}
}

// commitTime is the median time of storing one row durably, in microseconds.
func commitTime(b *testing.B, cluster *programs.Cluster) float64 {
	b.Helper()
	times := make([]float64, 201)
	for i := range times {
		began := time.Now()
		_, err := cluster.Pool.Exec(b.Context(), `INSERT INTO commits VALUES ($1)`, i)
		require.NoError(b, err)
		times[i] = float64(time.Since(began).Microseconds())
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// crowd gives an admin's organization 1,000 connections with five active tools each.
func crowd(b *testing.B, cluster *programs.Cluster, admin apptest.Client) {
	b.Helper()
	server := fakemcp.Start(b, fakemcp.Options{Tools: fakemcp.Tools("list", "read", "search", "create", "update")})
	admin.Patch("/organization", apptest.JSON{"tool_review": "changes_only"}).Want(http.StatusOK)
	for i := range manyConnections {
		admin.Create(apptest.Shared, apptest.JSON{"name": fmt.Sprint("server-", i), "url": server.URL})
	}
	cluster.Settle()
	require.GreaterOrEqual(b, admin.Get("/tools?limit=1").Get("total").Int(), int64(5*manyConnections))
}

// gatewayBench is a deployment, and the origin of the server behind it.
type gatewayBench struct {
	cluster *programs.Cluster
	server  string
}

func startGateway(b *testing.B) gatewayBench {
	b.Helper()
	server := "http://" + programs.Listening(b, upstream, "-addr")
	return gatewayBench{server: server, cluster: programs.StartCluster(b, programs.ClusterOptions{APIs: 1, Workers: 1, Settings: programs.Settings{
		"DATABASE_URL": testkit.DurableDatabase(b), "GATEWAY_RATE": "0", "LOG_LEVEL": "info", "PROBE_INTERVAL": "7d",
	}})}
}

// measure has a team call a tool at an origin for 2 s.
func (g gatewayBench) measure(b *testing.B, origin string, callers team, concurrency int) (measured phase) {
	b.Helper()
	output, err := exec.Command(load.Path(b), "-url", origin+"/mcp", "-tokens", callers.keys,
		"-c", fmt.Sprint(concurrency), "-d", "2s", "-list", "0", "-stats", g.server+"/stats").Output()
	require.NoError(b, err, "%s", output)
	require.NoError(b, json.Unmarshal(output, &measured))
	return measured
}

// BenchmarkGateway compares tools/call through the gateway, with authentication, review, a rule
// and audit on, with a reverse proxy that checks nothing. It runs its own rounds, whatever b.N is.
func BenchmarkGateway(b *testing.B) {
	g := startGateway(b)
	server, cluster := g.server, g.cluster
	proxy := "http://" + programs.Listening(b, revproxy, "-target", server, "-addr")
	gateway := cluster.Owner.URL
	ordinary, crowded := newTeam(b, cluster.Owner, server), newTeam(b, cluster.Owner.Outsider(), server)
	crowd(b, cluster, crowded.admin)
	_, err := cluster.Pool.Exec(b.Context(), `CREATE TABLE commits (n int)`)
	require.NoError(b, err)

	measure := func(origin string, callers team, concurrency int) phase {
		return g.measure(b, origin, callers, concurrency)
	}
	figures, calls := byUnit{}, 0
	for b.Loop() {
		for len(figures["ratio-c32"]) < rounds {
			plain, checked := measure(proxy, ordinary, people), measure(gateway, ordinary, people)
			changing := ordinary.whileRulesChange(func() phase { return measure(gateway, ordinary, people) })
			amongMany := measure(gateway, crowded, people)
			plainAlone, checkedAlone, commit := measure(proxy, ordinary, 1), measure(gateway, ordinary, 1), commitTime(b, cluster)
			calls += checked.OK + changing.OK + amongMany.OK + checkedAlone.OK
			figures.add(map[string]float64{
				"proxy-rps": plain.RPS, "gateway-rps": checked.RPS, "ratio-c32": checked.RPS / plain.RPS, "upstream-requests/call": checked.Upstream["requests"],
				"changing-ratio": changing.RPS / plain.RPS, "changing-p99-ratio": changing.P99 / plain.P99,
				"proxy-µs-c1": plainAlone.Median, "gateway-µs-c1": checkedAlone.Median, "commit-µs": commit,
				"latency-ratio-c1": checkedAlone.Median / (plainAlone.Median + commit), "crowded-ratio": amongMany.RPS / checked.RPS,
			})
		}
	}
	require.NoError(b, audit.IndexCalls(b.Context(), cluster.Pool, domain.AuditID{}))
	require.GreaterOrEqual(b, cluster.Count(`SELECT count(*) FROM audit_records WHERE action = 'tool.called'`), calls)
	figures.reportMedians(b)
}
