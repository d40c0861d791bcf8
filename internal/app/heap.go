package app

import (
	"runtime"
	"sync"
)

const heapFloor = 64 << 20

// ballast is never written, so it takes no real memory, but the collector counts it as live.
var ballast []byte

// raiseHeapFloor keeps a busy gateway, whose live heap is a few MiB, from collecting a dozen times a second.
// A higher GOGC would do that too, but would multiply the memory that large replies take.
var raiseHeapFloor = sync.OnceFunc(func() {
	ballast = make([]byte, heapFloor)
	runtime.KeepAlive(ballast)
})
