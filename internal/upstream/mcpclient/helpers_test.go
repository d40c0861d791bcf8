package mcpclient_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/infra/egress"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/upstream/mcpclient"
)

const (
	querySecret = "planted-query-secret"
	streamable  = domain.TransportStreamableHTTP
	sse         = domain.TransportSSE
	legacy      = fakemcp.Revision20251125
	// probeTime is long, because under the race detector a busy machine takes long to read up to a size limit.
	probeTime = 3 * time.Minute
)

type noNames struct{}

func (noNames) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, &net.DNSError{IsNotFound: true}
}

func clientAllowing(t testing.TB, allowed string) *mcpclient.Client {
	t.Helper()
	return clientDialing(t, allowed, new(net.Dialer).DialContext)
}

func clientDialing(t testing.TB, allowed string, dial func(context.Context, string, string) (net.Conn, error)) *mcpclient.Client {
	t.Helper()
	options := egress.Options{Resolver: noNames{}, Dial: dial}
	require.NoError(t, options.Allow.UnmarshalText([]byte(allowed)))
	guard := egress.New(options, slog.New(slog.DiscardHandler))
	t.Cleanup(guard.CloseIdleConnections)
	return mcpclient.New(guard)
}

func newClient(t testing.TB) *mcpclient.Client {
	t.Helper()
	return clientAllowing(t, "127.0.0.1")
}

func at(url string) mcpclient.Endpoint {
	return mcpclient.Endpoint{URL: domain.NewSecret(url + "?key=" + querySecret)}
}

func within(t *testing.T, limit time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func probe(t *testing.T, endpoint mcpclient.Endpoint) mcpclient.Report {
	t.Helper()
	report, err := newClient(t).Probe(within(t, probeTime), endpoint)
	require.NoError(t, err)
	return report
}

func probeFake(t *testing.T, options fakemcp.Options) mcpclient.Report {
	t.Helper()
	return probe(t, at(fakemcp.Start(t, options).URL))
}

func probeFails(t *testing.T, endpoint mcpclient.Endpoint, code domain.FailureCode) details {
	t.Helper()
	_, err := newClient(t).Probe(within(t, probeTime), endpoint)
	return requireFailure(t, err, code)
}

// requireFailure also checks that the message is ours, names the host and holds no secret.
func requireFailure(t *testing.T, err error, code domain.FailureCode) details {
	t.Helper()
	var failure *domain.Failure
	var detailed *mcpclient.Error
	require.ErrorAs(t, err, &failure)
	require.ErrorAs(t, err, &detailed)
	require.Equal(t, code, failure.Code, failure.Message)
	require.Contains(t, failure.Message, "127.0.0.1")
	for _, foreign := range []string{fakemcp.ServerText, querySecret, "://"} {
		require.NotContains(t, fmt.Sprintf("%+v %#v", err, *detailed), foreign)
	}
	return details{*failure, detailed.HTTPStatus, detailed.Challenge}
}

type details struct {
	domain.Failure
	HTTPStatus int
	Challenge  mcpclient.Challenge
}

func open(t testing.TB, endpoint mcpclient.Endpoint) *mcpclient.Session {
	t.Helper()
	session, err := newClient(t).Open(t.Context(), endpoint)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close(context.Background()) })
	return session
}

func names(report mcpclient.Report) []string {
	found := []string{}
	for _, tool := range report.Tools {
		found = append(found, tool.Name)
	}
	return found
}

func raws(texts ...string) (items []json.RawMessage) {
	for _, text := range texts {
		items = append(items, json.RawMessage(text))
	}
	return items
}

// answering answers one method with a JSON-RPC response that has the given member.
func answering(method string, status int, member string) func(http.ResponseWriter, fakemcp.Request) bool {
	return func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.Method != method {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, r.ID, member)
		return true
	}
}

func rpcError(code int, data string) string {
	return fmt.Sprintf(`"error":{"code":%d,"message":%q,"data":%s}`, code, fakemcp.ServerText, data)
}

func requireNoSessions(t *testing.T, server *fakemcp.Server) {
	t.Helper()
	require.Eventually(t, func() bool { return server.Sessions() == 0 }, 10*time.Second, time.Millisecond)
}
