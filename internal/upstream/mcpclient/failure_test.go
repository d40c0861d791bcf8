package mcpclient_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/upstream/mcpclient"
)

func TestMisbehaviourCostsOneFailedProbe(t *testing.T) {
	t.Parallel()
	listing := func(member string) fakemcp.Options {
		return fakemcp.Options{Intercept: answering("tools/list", 200, member)}
	}
	for name, test := range map[string]struct {
		options fakemcp.Options
		code    domain.FailureCode
	}{
		"untrusted certificate":    {fakemcp.Options{TLS: true}, domain.FailureTLS},
		"sign-in page":             {fakemcp.Options{Quirk: fakemcp.SignInPage}, domain.FailureNotMCP},
		"bot challenge":            {fakemcp.Options{Quirk: fakemcp.BotChallenge}, domain.FailureForbidden},
		"garbage":                  {fakemcp.Options{Quirk: fakemcp.Garbage}, domain.FailureNotMCP},
		"no list":                  {listing(`"result":{"Tools":[]}`), domain.FailureInvalidTools},
		"not a list":               {listing(`"result":{"tools":"` + fakemcp.ServerText + `"}`), domain.FailureInvalidTools},
		"not a cursor":             {listing(`"result":{"tools":[],"nextCursor":{}}`), domain.FailureInvalidTools},
		"only malformed tools":     {listing(`"result":{"tools":[{"name":"` + fakemcp.ServerText + `","inputSchema":5}]}`), domain.FailureInvalidTools},
		"listing refused":          {listing(rpcError(-32601, "null")), domain.FailureInvalidTools},
		"listing crashed":          {listing(rpcError(-32603, "null")), domain.FailureServerError},
		"neither result nor error": {listing(`"other":1`), domain.FailureNotMCP},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			probeFails(t, at(fakemcp.Start(t, test.options).URL), test.code)
		})
	}
}

// Not parallel, since reading up to a limit keeps a core busy and would starve tests that have time limits.
func TestAnEndlessReplyFailsAProbeAsTooLarge(t *testing.T) {
	for _, quirk := range []fakemcp.Quirk{fakemcp.EndlessBody, fakemcp.EndlessEvent, fakemcp.EndlessNotifications, fakemcp.EndlessPages} {
		t.Run(string(quirk), func(t *testing.T) {
			probeFails(t, at(fakemcp.Start(t, fakemcp.Options{Quirk: quirk}).URL), domain.FailureTooLarge)
		})
	}
}

func TestStatusesAreClassified(t *testing.T) {
	t.Parallel()
	for status, code := range map[int]domain.FailureCode{
		400: domain.FailureNotMCP, 404: domain.FailureNotMCP, 401: domain.FailureUnauthorized, 403: domain.FailureForbidden,
		408: domain.FailureTimeout, 429: domain.FailureRateLimited, 500: domain.FailureServerError, 503: domain.FailureServerError,
	} {
		server := fakemcp.Start(t, fakemcp.Options{})
		server.Fail(status, http.Header{"Retry-After": {"7"}})
		endpoint := at(server.URL)
		for _, endpoint.Transport = range []domain.Transport{streamable, sse} {
			failure := probeFails(t, endpoint, code)
			assert.Equal(t, status, failure.HTTPStatus)
			assert.Equal(t, 7*time.Second, failure.RetryAfter)
		}
		server.Recover()
		probe(t, endpoint)
	}
}

func TestAChallengeIsPassedOn(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{
		CheckToken: func(token string) bool { return token == "good" },
		Challenge:  `Bearer error="invalid_token", scope="read write", resource_metadata="/metadata"`,
	})
	endpoint := at(server.URL)
	assert.Equal(t, mcpclient.Challenge{Present: true, ResourceMetadata: "/metadata", Scope: "read write", Error: "invalid_token"},
		probeFails(t, endpoint, domain.FailureUnauthorized).Challenge)
	endpoint.Headers = map[string]domain.Secret{"Authorization": domain.NewSecret("Bearer good")}
	probe(t, endpoint)
}

func TestASignInPageWithStatus401IsNoCallForACredential(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{Intercept: func(w http.ResponseWriter, _ fakemcp.Request) bool {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}})
	probeFails(t, at(server.URL), domain.FailureForbidden)
}

func TestAddressesThatCannotBeReached(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{})
	_, err := clientAllowing(t, "").Probe(t.Context(), at(server.URL))
	requireFailure(t, err, domain.FailureBlockedAddress)
	assert.Empty(t, server.Requests())

	server.Update(func(o *fakemcp.Options) {
		o.Intercept = func(http.ResponseWriter, fakemcp.Request) bool { panic(http.ErrAbortHandler) }
	})
	probeFails(t, at(server.URL), domain.FailureUnreachable)

	_, err = newClient(t).Probe(t.Context(), at("http://%zz"))
	require.ErrorContains(t, err, "malformed")
	assert.NotContains(t, err.Error(), querySecret)
}

func TestAHangingServerTimesOut(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{})
	server.Hang()
	endpoint := at(server.URL)
	for _, endpoint.Transport = range []domain.Transport{streamable, sse} {
		_, err := newClient(t).Probe(within(t, 200*time.Millisecond), endpoint)
		requireFailure(t, err, domain.FailureTimeout)
	}
}

func TestAProbeThatIsCutShortStillEndsItsSession(t *testing.T) {
	t.Parallel()
	for _, transport := range []domain.Transport{streamable, sse} {
		ctx, cancel := context.WithCancel(t.Context())
		probed := make(chan struct{})
		server := fakemcp.Start(t, fakemcp.Options{
			Revision: legacy, Transport: transport, Stateful: true,
			Intercept: func(_ http.ResponseWriter, r fakemcp.Request) bool {
				if r.Method == "tools/list" {
					cancel()
					<-probed // An empty answer could otherwise arrive first.
				}
				return r.Method == "tools/list"
			},
		})
		_, err := newClient(t).Probe(ctx, at(server.URL))
		close(probed)
		requireFailure(t, err, domain.FailureTimeout)
		requireNoSessions(t, server)
	}
}
