package mcpclient_test

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/upstream/mcpclient"
)

const slowURL = "http://127.0.0.1/mcp"

var slowResults = map[string]string{
	"server/discover": `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"prompts":{}}}`,
	"tools/list":      `{"tools":[{"name":"wake","inputSchema":{"type":"object"}}]}`,
	"prompts/list":    `{"prompts":[{"name":"greet"}]}`,
}

// clientOfSlowServer reaches a server that delays its answer to one method.
// It uses pipes, because a socket would keep synctest's clock from moving.
func clientOfSlowServer(t *testing.T, slow string, delay time.Duration) *mcpclient.Client {
	t.Helper()
	serve := func(conn net.Conn) {
		defer conn.Close()
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		var call fakemcp.Request
		_ = json.NewDecoder(request.Body).Decode(&call) // A GET has no body.
		if call.Method == slow {
			select {
			case <-time.After(delay):
			case <-t.Context().Done():
			}
		}
		reply := httptest.NewRecorder()
		if result, known := slowResults[call.Method]; known {
			answering(call.Method, http.StatusOK, `"result":`+result)(reply, call)
		} else {
			reply.WriteHeader(http.StatusNotFound)
		}
		response := reply.Result()
		defer response.Body.Close()
		_ = response.Write(conn) // The client may have given up.
	}
	return clientDialing(t, "127.0.0.1", func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go serve(far)
		return near, nil
	})
}

func TestEachStepOfAProbeMayUseALongTimeLimit(t *testing.T) {
	t.Parallel()
	for slow := range slowResults {
		t.Run(slow, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				report, err := clientOfSlowServer(t, slow, 50*time.Second).Probe(within(t, 2*time.Minute), at(slowURL))
				require.NoError(t, err)
				assert.Equal(t, []string{"wake"}, names(report))
				assert.Len(t, report.Prompts, 1)
				assert.Empty(t, report.Problems)
			})
		})
	}
}

func TestAProbeEndsAtItsTimeLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := clientOfSlowServer(t, "server/discover", time.Hour).Probe(within(t, 2*time.Minute), at(slowURL))
		requireFailure(t, err, domain.FailureTimeout)
		assert.Equal(t, 2*time.Minute, time.Since(began))
	})
}

func TestACallWaitsForAHandshakeAtLeastAsLongAsAProbe(t *testing.T) {
	t.Parallel()
	for probeTimeout, wait := range map[time.Duration]time.Duration{8 * time.Second: 30 * time.Second, 2 * time.Minute: 2 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			pool := mcpclient.NewPool(clientOfSlowServer(t, "server/discover", time.Hour), mcpclient.PoolOptions{ProbeTimeout: probeTimeout, Keeper: new(memoryKeeper)})
			defer pool.Close()
			began := time.Now()
			_, err := pool.Do(within(t, 10*time.Minute), anyone, at(slowURL), echo)
			requireFailure(t, err, domain.FailureTimeout)
			assert.False(t, mayHaveRun(t, err))
			assert.Equal(t, wait, time.Since(began))
		})
	}
}
