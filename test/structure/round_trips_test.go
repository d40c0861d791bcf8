package structure_test

import (
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/connections"
	"patchbay/internal/connections/oauthtokens"
	"patchbay/internal/domain"
	"patchbay/internal/gateway/calls"
	"patchbay/internal/gateway/mcpsessions"
	"patchbay/internal/gateway/relay"
	"patchbay/internal/gateway/upstreamsessions"
	"patchbay/internal/identity"
	"patchbay/internal/infra/config"
	"patchbay/internal/infra/egress"
	"patchbay/internal/infra/keyring"
	"patchbay/internal/infra/shares"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/upstream/mcpclient"
)

// tracedGateway is the path of a call without the loops that run beside it, on a pool that records its statements.
func tracedGateway(t *testing.T, d *apptest.Deployment, recorded *recorder) *calls.Service {
	t.Helper()
	poolConfig, logger := d.Pool.Config(), slog.New(slog.DiscardHandler)
	poolConfig.ConnConfig.Tracer = recorded
	pool, err := pgxpool.NewWithConfig(t.Context(), poolConfig)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	settings, err := config.Load(d.Environ())
	require.NoError(t, err)
	ring, err := keyring.New(settings.Keys)
	require.NoError(t, err)
	guard, relayed := egress.New(egress.Options{Allow: settings.EgressAllow, Resolver: net.DefaultResolver, Dial: new(net.Dialer).DialContext}, logger), relay.New(pool, nil, ring)
	stored := connections.New(pool, nil, ring, guard, nil)
	tokens := oauthtokens.New(oauthtokens.Options{Pool: pool, Connections: stored, Registry: prometheus.NewRegistry(), HostLimit: 1})
	upstream := upstreamsessions.New(upstreamsessions.Options{Pool: pool, CallPool: pool, Ring: ring, Tokens: tokens, Relay: relayed, Client: mcpclient.New(guard), Logger: logger})
	t.Cleanup(upstream.Close)
	memory := shares.NewMemory(1 << 20)
	gateway := calls.New(calls.Options{
		Memory: memory, Connections: stored,
		Pool: pool, Identity: identity.New(identity.Options{Pool: pool}), Grants: tokens, Upstream: upstream, Sessions: mcpsessions.New(pool, nil, memory), Relay: relayed,
		Ring: ring, Registry: prometheus.NewRegistry(), Logger: logger, Timeout: time.Minute,
	})
	t.Cleanup(func() { gateway.Close(time.Now()) })
	return gateway
}

func TestACallToAStatelessServerMakesOneStatement(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	recorded := &recorder{}
	gateway := tracedGateway(t, d, recorded)
	for name, revision := range map[string]fakemcp.Revision{"newer": fakemcp.Modern, "older": fakemcp.Revision20251125} {
		d.Owner.AwaitStatus(d.Owner.Create(apptest.Personal, apptest.JSON{"name": name, "url": fakemcp.Start(t, fakemcp.Options{Revision: revision}).URL}), "ok")
		call := func(client calls.Client) {
			reply, err := gateway.Call(t.Context(), calls.Request{Presented: identity.Presented{Key: domain.NewSecret(d.Owner.Key)}, Client: client},
				calls.ToolCall{Name: name + "_echo", Call: mcpclient.Call{Method: "tools/call", Params: []byte(`{"name":"echo"}`)}})
			require.NoError(t, err)
			require.Contains(t, string(reply.Result), "structuredContent")
		}
		call(calls.Client{})
		recorded.take()

		capable := []byte(`{"elicitation":{},"sampling":{},"roots":{}}`)
		clients := []calls.Client{{}, {Modern: true, Capabilities: capable}, {SessionID: domain.NewID[domain.SessionID](), Capabilities: capable}}
		for _, client := range clients {
			call(client)
		}

		// Indexing, outcomes, uses and counts of unreached calls come later, for many calls in one statement.
		made := slices.DeleteFunc(recorded.take(), func(s statement) bool {
			return slices.ContainsFunc([]string{"index_calls", "call_outcomes", "personal_uses", "unreached_calls"}, func(later string) bool { return strings.Contains(s.sql, later) })
		})
		assert.Len(t, made, len(clients), name)
	}
}

func TestManyKeysPushOnlyTheirOwnersAccessesOutOfTheCache(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	recorded := &recorder{}
	gateway := tracedGateway(t, d, recorded)
	wasCached := func(key string) bool {
		_, err := gateway.Recognize(t.Context(), calls.Request{Presented: identity.Presented{Key: domain.NewSecret(key)}})
		require.NoError(t, err)
		return len(recorded.take()) == 0
	}
	quiet := d.Owner.Invite("member").Key
	require.False(t, wasCached(quiet))
	require.False(t, wasCached(d.Owner.Key))

	// These are more than the whole cache holds.
	for range 20 {
		key := d.Owner.Post("/me/api-keys", apptest.JSON{"name": "another"}).Want(http.StatusCreated).Text("api_key")
		require.False(t, wasCached(key))
		require.True(t, wasCached(key))
	}

	assert.True(t, wasCached(quiet))
	assert.False(t, wasCached(d.Owner.Key))
}

func TestLargeSessionsPushTheirOwnersOldestOutOfTheCache(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	sessions := mcpsessions.New(d.Pool, nil, shares.NewMemory(1<<20))
	// open returns a way to find the session, which gives the same pointer for as long as it is cached.
	open := func(holder domain.AnyID) func() *mcpsessions.Session {
		owner := mcpsessions.Owner{Holder: holder}
		id, err := sessions.Open(t.Context(), owner, []byte(`{"padding":"`+strings.Repeat("a", 4<<10)+`"}`))
		require.NoError(t, err)
		return func() *mcpsessions.Session {
			session, err := sessions.Find(t.Context(), owner, shares.Holder{Member: holder}, id)
			require.NoError(t, err)
			return session
		}
	}
	greedy := domain.NewID[domain.AnyID]()
	oldest := open(greedy)
	first := oldest()
	for range 3 {
		open(greedy)()
	}
	assert.NotSame(t, first, oldest())
}
