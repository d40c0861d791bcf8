//go:build processes && linux

// Package limits_test tries the stated limits at and past their edges, on the built programs under a memory cap.
// The cap is RLIMIT_DATA, which only Linux applies to the Go heap.
package limits_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit/programs"
)

const (
	KiB = 1 << 10
	MiB = 1 << 20

	memoryCap = 512 * MiB
)

type JSON = apptest.JSON

func TestMain(m *testing.M) { programs.Main(m) }

// world is one API and one worker, each under the cap.
type world struct {
	*programs.Cluster
	t *testing.T
}

// newWorld fails the test at its end unless both processes still serve.
func newWorld(t *testing.T, settings programs.Settings) world {
	t.Helper()
	w := world{programs.StartCluster(t, programs.ClusterOptions{APIs: 1, Settings: settings}), t}
	w.APIs[0].Kill() // It has made the schema and the owner, without a cap.
	w.Settings["PROBE_TIMEOUT"] = "30s"
	api, worker := w.startCapped(programs.API, memoryCap), w.startCapped(programs.Worker, memoryCap)
	w.Owner = w.OwnerAt(api)
	t.Cleanup(func() {
		for name, replica := range map[string]*programs.Replica{"API": api, "worker": worker} {
			require.True(t, replica.Running(), "the %s died", name)
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", replica.PID()))
			require.NoError(t, err)
			t.Logf("%s: %s", name, regexp.MustCompile(`Vm(HWM|Data):.*`).FindAll(status, -1))
			replica.Stop()
		}
	})
	return w
}

// startCapped sets no GOMEMLIMIT. Thread stacks count towards the cap, so their size and number are fixed.
func (w world) startCapped(program programs.Program, capBytes int) *programs.Replica {
	w.t.Helper()
	script := fmt.Sprintf(`ulimit -c 0 && ulimit -s 1024 && ulimit -d %d && exec "$0"`, capBytes/KiB)
	process := programs.Start(w.t, append(w.Settings.Environ(), "GOMAXPROCS=2"), "/bin/sh", "-c", script, program.Path(w.t))
	started := gjson.Parse(process.AwaitOutput(`.*"msg":"started".*\n`)[0])
	return &programs.Replica{Process: process, URL: started.Get("listen").String()}
}

// requireRefusal wants a status, and words that name the cause.
func requireRefusal(t *testing.T, reply apptest.Reply, status int, words string) {
	t.Helper()
	require.Contains(t, string(reply.Want(status).Body), words)
}

// Without this, a kernel that ignored the cap would pass every other test.
func TestTheCapKillsAProcessThatPassesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, programs.Settings{"GATEWAY_MAX_REQUEST_BYTES": "2147483647"})
	api := w.startCapped(programs.API, memoryCap/2)
	_, err := stream(t, w.OwnerAt(api), http.MethodPost, "/mcp", mediaJSON, endless(`{"a":"`, "x"))
	require.Error(t, err)
	require.NotZero(t, api.Wait())
	// What meets the cap is the heap, or the stack of a new thread.
	require.Regexp(t, "out of memory|cannot allocate memory|pthread_create failed", api.Stderr())
}
