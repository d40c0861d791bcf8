//go:build processes && linux

package limits_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/detect"
	"patchbay/internal/testkit/fakedata"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/testkit/programs"
)

const (
	proseLine = "Nothing is hidden in this long line of ordinary text, which goes on for a while before it comes to its end.\n"
	address   = "ada@example.com"
)

// repeated is a JSON string of about size bytes.
func repeated(unit string, size int) []byte {
	return rawjson.Quote(strings.Repeat(unit, size/(len(rawjson.Quote(unit))-len(`""`))))
}

// nested is a JSON string of about size bytes, with prose and one address inside four levels of JSON.
func nested(size int) []byte {
	const escapedBreak = 16
	value := rawjson.Quote(strings.Repeat(proseLine, size/(len(proseLine)+escapedBreak)) + address)
	for range 4 {
		value = rawjson.Quote("[" + string(value) + "]")
	}
	return value
}

// crowd is an API process with eight people in two organizations, whose server answers every call with one text.
type crowd struct {
	api    *programs.Replica
	people []apptest.Client
	// quiet is of a third organization, and asks for small results.
	quiet apptest.Client
}

func newCrowd(tb testing.TB, text []byte, guarded bool) crowd {
	tb.Helper()
	cluster := programs.StartCluster(tb, programs.ClusterOptions{APIs: 1, Workers: 1})
	server := fakemcp.Start(tb, fakemcp.Options{Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.Method != "tools/call" {
			return false
		}
		text := text
		if bytes.Contains(r.Params, []byte(`"small"`)) {
			text = rawjson.Quote(address)
		}
		start, end := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":`, r.ID), `}]}}`
		w.Header().Set("Content-Type", mediaJSON)
		w.Header().Set("Content-Length", strconv.Itoa(len(start)+len(text)+len(end)))
		_, _ = io.Copy(w, io.MultiReader(strings.NewReader(start), bytes.NewReader(text), strings.NewReader(end)))
		return true
	}})
	var keys []string
	quiet := cluster.Owner.Outsider()
	for owner, people := range map[*apptest.Client]int{&cluster.Owner: 4, new(cluster.Owner.Outsider()): 4, &quiet: 0} {
		connection := owner.Create(apptest.Shared, JSON{"name": "docs", "url": server.URL})
		owner.ApproveAll(connection)
		if guarded {
			owner.Create("/guards", JSON{"kind": "detect", "connection_id": path.Base(connection), "tool": "*", "detectors": detect.Names, "action": "redact"})
		}
		for range people {
			keys = append(keys, owner.Invite("member").Key)
		}
	}
	// A new process has hashed no passwords, which would count towards its peak.
	c := crowd{api: cluster.AddAPI()}
	c.quiet = cluster.OwnerAt(c.api).As(quiet.Key)
	for _, key := range keys {
		c.people = append(c.people, cluster.OwnerAt(c.api).As(key))
	}
	return c
}

// callAtOnce makes 16 calls, two for each person, and checks each reply. It returns the time of the slowest small call meanwhile.
func (c crowd) callAtOnce(tb testing.TB, check func(apptest.Reply)) (slowest time.Duration) {
	tb.Helper()
	var calls sync.WaitGroup
	for i := range 2 * len(c.people) {
		calls.Go(func() { check(c.people[i/2].CallTool("docs_echo", JSON{})) })
	}
	done := make(chan struct{})
	go func() { calls.Wait(); close(done) }()
	for ticks := time.Tick(50 * time.Millisecond); ; {
		began := time.Now()
		assert.True(tb, c.quiet.CallTool("docs_echo", JSON{"small": true}).Ran())
		slowest = max(slowest, time.Since(began))
		select {
		case <-done:
			return slowest
		case <-ticks:
		}
	}
}

func (c crowd) peakMiB(tb testing.TB) float64 {
	tb.Helper()
	peak, known := c.api.PeakMiB(tb)
	require.True(tb, known)
	return peak
}

func TestDetectionOnManyLargeResultsStaysWellUnderAGibibyte(t *testing.T) {
	t.Parallel()
	c := newCrowd(t, nested(30*MiB), true)
	c.callAtOnce(t, func(reply apptest.Reply) {
		assert.Greater(t, len(reply.Body), 29*MiB)
		assert.True(t, bytes.Contains(reply.Body, []byte("[REDACTED:emails]")) && !bytes.Contains(reply.Body, []byte(address)), "the address is redacted")
	})
	assert.Less(t, c.peakMiB(t), 800.0)
}

// BenchmarkDetectionMemory gives the peaks in docs/guards.md.
func BenchmarkDetectionMemory(b *testing.B) {
	fake := fakedata.New(1)
	row := "7," + fake.Email() + "," + fake.Card() + "," + fake.IBAN() + "\n"
	for _, input := range []struct {
		name string
		text []byte
	}{
		{"rows-1MiB", repeated(row, MiB)},
		{"rows-10MiB", repeated(row, 10*MiB)},
		{"prose-10MiB", repeated(proseLine, 10*MiB)},
		{"nested-10MiB", nested(10 * MiB)},
		{"nested-30MiB", nested(30 * MiB)},
		{"rows-30MiB", repeated(row, 30*MiB)},
		{"addresses-30MiB", repeated("a@b.com ", 30*MiB)},
	} {
		for _, guarded := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/guarded=%t", input.name, guarded), func(b *testing.B) {
				c := newCrowd(b, input.text, guarded)
				for b.Loop() {
					slowest := c.callAtOnce(b, func(reply apptest.Reply) { assert.Greater(b, len(reply.Body), len(input.text)/2) })
					b.ReportMetric(float64(slowest.Milliseconds()), "slowest-small-ms")
				}
				b.ReportMetric(c.peakMiB(b), "peak-MiB")
			})
		}
	}
}
