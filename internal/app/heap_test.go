package app

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"github.com/stretchr/testify/require"

	"patchbay/internal/testkit"
)

// The collector belongs to the whole process, so this is one test, and not a parallel one.
func TestGarbageHasAFloorThatAddsNothingToALargeHeap(t *testing.T) {
	const mib, ceiling = 1 << 20, 600
	t.Setenv("GOGC", "")
	debug.SetMemoryLimit(ceiling * mib)
	collectLessOften()

	for _, tc := range []struct {
		name       string
		live, goal float64
	}{
		{"a small heap gets the floor", 8, 88},
		{"a large heap doubles", 200, 400},
		{"GOMEMLIMIT holds", 400, ceiling},
		{"the floor returns", 8, 88},
	} {
		held := make([]byte, int(tc.live)*mib)
		testkit.Eventually(t, func() bool {
			runtime.GC()
			goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
			metrics.Read(goal)
			// The runtime keeps a few percent of a limit in reserve.
			return math.Abs(float64(goal[0].Value.Uint64())/mib/tc.goal-1) < 0.08
		}, tc.name)
		require.Equal(t, int64(ceiling*mib), debug.SetMemoryLimit(-1), "the limit is the operator's alone")
		runtime.KeepAlive(held)
	}
}
