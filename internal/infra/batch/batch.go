// Package batch lets many callers share one round trip to the database, whether or not they wait for it.
package batch

import (
	"context"
	"sync"
	"time"
)

const maxItems = 1024

// Batcher sends one batch at a time, and gathers the items that come meanwhile into the next.
// No item joins a batch that has been sent, so each sees all that was committed before it came.
type Batcher[Item, Result any] struct {
	send    func(context.Context, []Item) ([]Result, error)
	timeout time.Duration

	mutex   sync.Mutex
	waiting []*batch[Item, Result]
	running bool
	// lastSize is how many items the latest batch had, and so about how many the next will.
	lastSize int
}

type batch[Item, Result any] struct {
	items   []Item
	done    chan struct{}
	results []Result
	err     error
}

// New returns a batcher. send returns one result for each item, in their order. Since callers
// share it, it has a timeout of its own and doesn't end with any caller's context.
func New[Item, Result any](timeout time.Duration, send func(context.Context, []Item) ([]Result, error)) *Batcher[Item, Result] {
	return &Batcher[Item, Result]{send: send, timeout: timeout}
}

// Do adds an item to the next batch, and returns its result or the batch's error.
func (b *Batcher[Item, Result]) Do(item Item) (result Result, err error) {
	b.mutex.Lock()
	if last := len(b.waiting) - 1; last < 0 || len(b.waiting[last].items) >= maxItems {
		b.waiting = append(b.waiting, &batch[Item, Result]{items: make([]Item, 0, b.lastSize), done: make(chan struct{})})
	}
	mine := b.waiting[len(b.waiting)-1]
	index := len(mine.items)
	mine.items = append(mine.items, item)
	idle := !b.running
	b.running = true
	b.mutex.Unlock()

	// A lone caller sends its own batch, and leaves what has gathered meanwhile to a goroutine.
	if idle && b.sendNext() {
		go func() {
			for more := true; more; {
				more = b.sendNext()
			}
		}()
	}
	if <-mine.done; mine.err != nil {
		return result, mine.err
	}
	return mine.results[index], nil
}

func (b *Batcher[Item, Result]) sendNext() (more bool) {
	b.mutex.Lock()
	next := b.waiting[0]
	b.waiting, b.lastSize = b.waiting[1:], len(next.items)
	b.mutex.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), b.timeout)
	defer cancel()
	next.results, next.err = b.send(ctx, next.items)
	close(next.done)

	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.running = len(b.waiting) > 0
	return b.running
}
