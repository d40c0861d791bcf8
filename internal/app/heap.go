package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// leastGarbage may build up between two collections, however small the heap is.
	leastGarbage = 80 << 20
	// leastHeap is the smallest heap that the collector plans for.
	leastHeap = 4 << 20
)

// collectLessOften keeps a busy gateway, whose live heap is a few MiB, from collecting a dozen times a second.
// A fixed high GOGC would multiply the memory that large bodies take. A memory limit would give their pages
// back to the system after each one, and faulting them in again holds up other calls. So GOGC follows the heap.
// An operator's GOGC turns this off.
var collectLessOften = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceCollector(new(garbage))
	}
})

// garbage is dropped so that its finalizer tells of the next collection. A cleanup would come later, when
// the whole heap is swept. The pointer keeps it from sharing a block with live values.
type garbage struct{ _ *byte }

// paceCollector allows as much garbage as Go's default does, or leastGarbage if that is more. It runs again after each collection.
// For the moment in between, a heap that has just grown has too high a goal. The memory budget bounds what comes in meanwhile.
func paceCollector(g *garbage) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var inUse float64
	for _, sample := range samples {
		inUse += float64(sample.Value.Uint64())
	}
	debug.SetGCPercent(int(100 * max(1, leastGarbage/max(inUse, leastHeap))))
	runtime.SetFinalizer(g, paceCollector)
}
