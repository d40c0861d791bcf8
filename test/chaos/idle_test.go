//go:build chaos

package chaos_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
)

// usage is what a process holds.
type usage struct {
	goroutines int
	// sockets counts open descriptors, but not the database pool's, which is bounded and keeps them for half an hour.
	sockets int
	heapMiB int
}

// allowance covers what only the leading worker runs, this test's own connections, bounded caches, and the buffers of a full database pool.
var allowance = usage{goroutines: 15, sockets: 4, heapMiB: 16}

func (r *run) usageOf(process *replica) usage {
	metrics := apptest.NewClient(r.t, process.metricsURL, "").With("Connection", "close").Fetch("/metrics").Want(http.StatusOK).Body
	read := func(name string) int {
		found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(metrics)
		require.NotNil(r.t, found, "the metric %s", name)
		value, err := strconv.ParseFloat(string(found[1]), 64)
		require.NoError(r.t, err)
		return int(value)
	}
	sessions := r.count(`SELECT count(*) FROM pg_stat_activity WHERE application_name = $1`, process.name)
	return usage{read("go_goroutines"), read("process_open_fds") - sessions, read("go_memstats_heap_alloc_bytes") >> 20}
}

// idleLevels measures each program before any work. The busier of its processes counts, because one worker leads the others.
func (r *run) idleLevels() map[*replica]usage {
	// A worker is ready before the election is over, and starts the leader's goroutines only then.
	testkit.EventuallyWithin(r.t, patience, func() bool {
		return r.count(`SELECT count(*) FROM river_leader WHERE elected_at < now() - interval '2 seconds'`) > 0
	}, "a worker to have taken the lead")
	levels := map[*replica]usage{}
	for _, pair := range [][]*replica{r.apis, r.workers} {
		a, b := r.usageOf(pair[0]), r.usageOf(pair[1])
		level := usage{max(a.goroutines, b.goroutines), max(a.sockets, b.sockets), max(a.heapMiB, b.heapMiB)}
		levels[pair[0]], levels[pair[1]] = level, level
	}
	return levels
}

// checkIdle first has every peer hang up, which spares the wait for keep-alive to end. A leaked socket stays open all the same.
func (r *run) checkIdle(idle map[*replica]usage) {
	r.client.http.CloseIdleConnections()
	r.dropConnections()
	r.quietServer.DropConnections()
	r.slow.DropConnections()
	var above []string
	for _, process := range r.processes() {
		var now usage
		level := idle[process]
		above = append(above, r.dwindle(func() []string {
			now = r.usageOf(process)
			if now.goroutines > level.goroutines+allowance.goroutines || now.sockets > level.sockets+allowance.sockets || now.heapMiB > level.heapMiB+allowance.heapMiB {
				return []string{fmt.Sprintf("%s has %+v, from %+v", process.name, now, level)}
			}
			return nil
		})...)
		r.logf("%s has %+v, from %+v", process.name, now, level)
	}
	r.forbid("processes that stay above their idle level", above)
}
