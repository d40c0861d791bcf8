package egress_test

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/infra/egress"
)

var ports = map[string]string{"http": ":80", "https": ":443"}

func TestSizeLimit(t *testing.T) {
	t.Parallel()
	for scheme, port := range ports {
		n := newNetwork(t)
		n.serve(publicIP+port, func(w http.ResponseWriter, r *http.Request) {
			size, _ := strconv.Atoi(r.URL.RawQuery)
			var body io.Writer = w
			switch r.URL.Path {
			case "/declared":
				w.Header().Set("Content-Length", r.URL.RawQuery)
			case "/gzip":
				w.Header().Set("Content-Encoding", "gzip")
				zipped := gzip.NewWriter(w)
				defer zipped.Close()
				body = zipped
			case "/events":
				w.Header().Set("Content-Type", "text/event-stream")
			case "/failed-events":
				w.Header().Set("Content-Type", "text/event-stream")
				w.WriteHeader(http.StatusInternalServerError)
			}
			_ = http.NewResponseController(w).Flush()
			_, _ = body.Write(make([]byte, size))
		})
		base := origin(scheme).String()
		for path, streams := range map[string]bool{"/declared": true, "/chunked": true, "/gzip": true, "/failed-events": true, "/events": false} {
			client := n.client(egress.Policy{MaxReplyBytes: 1000, EventStream: streams})
			body, err := get(t, client, base+path+"?1000")
			require.NoError(t, err, path)
			assert.Len(t, body, 1000)
			body, err = get(t, client, base+path+"?1001")
			require.ErrorIs(t, err, egress.ErrTooLarge, path)
			assert.LessOrEqual(t, len(body), 1000)
		}
		_, err := get(t, n.client(egress.Policy{}), base+"/chunked?"+strconv.Itoa(egress.DefaultMaxReplyBytes+1))
		requireFailure(t, domain.FailureTooLarge, err)
	}
}

func TestTimeLimit(t *testing.T) {
	t.Parallel()
	for scheme, port := range ports {
		n := newNetwork(t)
		n.serve(publicIP+port, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/body" {
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		})
		client := n.client(egress.Policy{Timeout: 100 * time.Millisecond, EventStream: true})
		for _, path := range []string{"/headers", "/body"} {
			_, err := get(t, client, origin(scheme).String()+path+"?key=hunter2")
			requireFailure(t, domain.FailureTimeout, err)
		}
	}
}

func TestTheEarlierOfTheRequestsDeadlineAndTheTimeLimitHolds(t *testing.T) {
	t.Parallel()
	const soon, never = 100 * time.Millisecond, time.Hour
	for scheme, port := range ports {
		n := newNetwork(t)
		n.serve(publicIP+port, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		for own, limit := range map[time.Duration]time.Duration{soon: never, never: soon} {
			ctx, cancel := context.WithTimeout(t.Context(), own)
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, origin(scheme).String(), nil)
			require.NoError(t, err)
			_, err = n.client(egress.Policy{Timeout: limit}).Do(request)
			requireFailure(t, domain.FailureTimeout, err)
			cancel()
		}
	}
}

func TestRedirectsShareOneTimeLimit(t *testing.T) {
	t.Parallel()
	n := newNetwork(t)
	n.serve(publicIP+":80", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(50 * time.Millisecond):
			http.Redirect(w, r, "/again", http.StatusFound)
		case <-r.Context().Done():
		}
	})
	_, err := get(t, n.client(egress.Policy{Timeout: 150 * time.Millisecond}), "http://example.com")
	requireFailure(t, domain.FailureTimeout, err)
}

func TestAnEventStreamLivesAsLongAsItsContext(t *testing.T) {
	t.Parallel()
	n := newNetwork(t)
	proceed := make(chan struct{})
	n.serve(publicIP+":80", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-proceed:
			_, _ = io.WriteString(w, strings.Repeat("x", 100))
			_ = http.NewResponseController(w).Flush()
		case <-r.Context().Done():
		}
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	policy := egress.Policy{Timeout: time.Second, MaxReplyBytes: 10, EventStream: true}
	stream, err := n.client(policy).Do(newRequest(t, http.MethodGet, "http://example.com", nil).WithContext(ctx))
	require.NoError(t, err)
	defer stream.Body.Close()

	// A later request with the same limit times out, so the stream's limit has passed too.
	policy.EventStream = false
	_, err = get(t, n.client(policy), "http://example.com")
	requireFailure(t, domain.FailureTimeout, err)
	close(proceed)
	_, err = io.ReadFull(stream.Body, make([]byte, 100))
	require.NoError(t, err)

	cancel()
	_, err = io.ReadAll(stream.Body)
	assert.ErrorIs(t, err, context.Canceled)
}

func BenchmarkPooledPost(b *testing.B) {
	n := newNetwork(b)
	server := n.serve(publicIP+":80", describeRequest)
	guard := n.guard("")
	policy := egress.Policy{Credentials: egress.Credentials{"Authorization": domain.NewSecret("x")}, CredentialOrigin: origin("http")}
	run := func(address string, client func() *http.Client) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := do(client(), newRequest(b, http.MethodPost, address, strings.NewReader("{}")))
				require.NoError(b, err)
			}
		}
	}
	b.Run("bare", run(server.URL, server.Client))
	b.Run("guarded", run("http://example.com", func() *http.Client { return guard.Client(policy) }))
}
