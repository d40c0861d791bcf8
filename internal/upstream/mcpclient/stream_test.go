package mcpclient_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/testkit/fakemcp"
)

// streaming answers a GET with the opening and then the chunk, for as long as anyone reads.
func streaming(opening, chunk string) func(http.ResponseWriter, fakemcp.Request) bool {
	return func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.HTTPMethod != http.MethodGet {
			return r.Path == "/messages"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, err := io.WriteString(w, opening)
		for err == nil && chunk != "" {
			_, err = io.WriteString(w, chunk)
		}
		return true
	}
}

// Not parallel, since it keeps a core busy.
func TestAnSSEStreamThatFloodsOrEndsFailsTheProbe(t *testing.T) {
	for chunk, code := range map[string]domain.FailureCode{
		"": domain.FailureServerError,
		": " + strings.Repeat("x", 4096) + "\n\n": domain.FailureTooLarge,
	} {
		server := fakemcp.Start(t, fakemcp.Options{Transport: sse, Intercept: streaming("event: endpoint\ndata: /messages\n\n", chunk)})
		probeFails(t, at(server.URL), code)
	}
}

func TestASilentStreamIsNotTakenForSSE(t *testing.T) {
	t.Parallel()
	done := make(chan struct{})
	defer close(done)
	server := fakemcp.Start(t, fakemcp.Options{Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.HTTPMethod != http.MethodGet {
			return false
		}
		w.Header().Set("Content-Type", "text/event-stream")
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-done
		return true
	}})
	endpoint := at(server.URL)
	endpoint.Transport = sse
	report, err := newClient(t).Probe(within(t, 3*time.Second), endpoint)
	require.NoError(t, err)
	assert.Equal(t, streamable, report.Transport)
}

func TestASessionFollowsAServerThatChangesEra(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{})
	session := open(t, at(server.URL))
	server.Update(func(o *fakemcp.Options) {
		refuse := answering("tools/call", http.StatusBadRequest, rpcError(-32022, `{"supported":["2025-11-25"]}`))
		o.Revision = legacy
		o.Intercept = func(w http.ResponseWriter, r fakemcp.Request) bool {
			return r.Header.Get("Mcp-Protocol-Version") == string(fakemcp.Modern) && refuse(w, r)
		}
	})
	reply, err := session.Request(t.Context(), "tools/call", echoCall)
	require.NoError(t, err)
	assert.Contains(t, string(reply.Result), "structuredContent")
	assert.Len(t, server.Calls("initialize"), 1)
}
