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
	// smallHeapPercent is the GOGC that allows leastGarbage beside 4 MiB, which is the least that the collector assumes.
	smallHeapPercent = 100 * leastGarbage / (4 << 20)
)

// collectLessOften keeps a busy gateway, whose live heap is a few MiB, from collecting a dozen times a second.
// A high GOGC alone would multiply the memory that large bodies take, so a memory limit follows the heap.
// An operator's GOGC turns this off, and their GOMEMLIMIT is never passed.
var collectLessOften = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		limitGarbage(debug.SetMemoryLimit(-1))
		debug.SetGCPercent(smallHeapPercent)
	}
})

// limitGarbage allows as much garbage as Go's default does, or leastGarbage if that is more. It runs again after each collection.
func limitGarbage(ceiling int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	size := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	live, overhead := size(0), size(1)-size(2)-size(3)-size(4)
	debug.SetMemoryLimit(min(ceiling, overhead+live+max(live, leastGarbage)))
	// An object of a few bytes could share its block with a live one, and so never be collected.
	runtime.AddCleanup(new([64]byte), limitGarbage, ceiling)
}
