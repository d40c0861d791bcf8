package tools_test

import (
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app"
	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/testkit/fakeoauth"
)

// revocable is an admin's use of a team's connection.
type revocable struct {
	owner, caller           apptest.Client
	connection, group, user string
	server                  *fakemcp.Server
}

func TestARevocationOnOneReplicaAdmitsNoLaterCallOnAnother(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{Settings: map[string]string{"GATEWAY_RATE": "0"}})
	replica := d.AddProcess(app.Roles{API: true})
	for name, revoke := range map[string]func(r revocable) apptest.Reply{
		"key": func(r revocable) apptest.Reply {
			return r.caller.Delete("/me/api-keys/" + r.caller.Get("/me/api-keys").Text("items.0.id"))
		},
		"member":  func(r revocable) apptest.Reply { return r.owner.Delete("/members/" + r.user) },
		"account": func(r revocable) apptest.Reply { return r.owner.Delete("/users/" + r.user) },
		"role":    func(r revocable) apptest.Reply { return r.owner.Patch("/members/"+r.user, JSON{"role": "member"}) },
		"group":   func(r revocable) apptest.Reply { return r.owner.Delete(r.group + "/members/" + r.user) },
		"disable": func(r revocable) apptest.Reply { return r.owner.Patch(r.connection, JSON{"is_enabled": false}) },
		"delete":  func(r revocable) apptest.Reply { return r.owner.Delete(r.connection) },
		"token":   func(r revocable) apptest.Reply { return r.owner.Patch(r.connection, JSON{"auth_token": ""}) },
		"url": func(r revocable) apptest.Reply {
			return r.owner.Patch(r.connection, JSON{"url": r.server.URL + "?moved=1"})
		},
		"list": func(r revocable) apptest.Reply { return r.owner.Patch(r.connection, JSON{"allowed_tools": []string{}}) },
		"review": func(r revocable) apptest.Reply {
			return r.owner.Post(r.connection+"/tools/review", JSON{"disable": []string{"echo"}})
		},
		"rule": func(r revocable) apptest.Reply {
			return r.owner.Post("/tool-rules", JSON{"connection_id": path.Base(r.connection), "tool": "echo", "effect": "deny"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := revocable{owner: d.Owner.For(t), server: fakemcp.Start(t, fakemcp.Options{})}
			r.owner = r.owner.With("X-Organization-Id", path.Base(r.owner.Create("/organizations", JSON{"name": name})))
			r.caller, r.group = r.owner.Invite("admin"), r.owner.Create("/groups", JSON{"kind": "team", "name": "ops"})
			r.user = r.caller.UserID()
			r.owner.Put(r.group+"/members/"+r.user, nil).Want(http.StatusNoContent)
			r.connection = r.owner.Create(apptest.Shared, JSON{"name": "docs", "url": r.server.URL, "auth_token": "a-long-token", "scope": "team", "scope_id": path.Base(r.group)})
			r.owner.ApproveAll(r.connection)
			r.owner.Create("/tool-rules", JSON{"connection_id": path.Base(r.connection), "tool": "*", "effect": "deny", "role": "member"})

			var ran, late atomic.Int32
			var revoked atomic.Bool
			var callers sync.WaitGroup
			elsewhere := apptest.NewClient(t, replica.ListenURL, r.caller.Key)
			for range 4 {
				callers.Go(func() {
					for late.Load() < 12 && t.Context().Err() == nil {
						after := revoked.Load()
						if elsewhere.CallTool("docs_echo", JSON{"late": after}).Ran() {
							ran.Add(1)
						}
						if after {
							late.Add(1)
						}
					}
				})
			}
			testkit.Eventually(t, func() bool { return ran.Load() > 8 }, "calls to flow")
			assert.Less(t, revoke(r).Status, 300)
			revoked.Store(true)
			callers.Wait()
			for _, call := range r.server.Calls("tools/call") {
				require.NotContains(t, string(call.Params), `"late":true`)
			}
		})
	}
}

func TestEveryCallIsAuditedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	server := fakemcp.Start(t, fakemcp.Options{})
	d.Owner.AwaitStatus(d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": server.URL}), "ok")
	require.True(t, d.Owner.CallTool("docs_echo", JSON{"text": "an argument"}).Ran())
	trail := func() apptest.Reply { return d.Owner.Get("/audit?action=tool.called") }

	hold, answered := server.Hang(), make(chan struct{})
	go func() { d.Owner.CallTool("docs_echo", JSON{}); close(answered) }()
	<-hold.Waiting()
	require.Equal(t, `["started","docs","echo"]`, trail().Get("items.0.[outcome,target_name,detail]").Raw)
	hold.Release()
	<-answered
	require.False(t, d.Owner.CallTool("nothing", JSON{}).Ran())
	testkit.Eventually(t, func() bool { return strings.Join(trail().Texts("items.#.outcome"), " ") == "denied ok ok" }, "the outcomes")
	require.NotContains(t, string(trail().Body), "an argument")

	d.Exec(`ALTER TABLE admitted_calls ADD CHECK (false) NOT VALID`)
	require.False(t, d.Owner.CallTool("docs_echo", JSON{}).Ran())
	require.Len(t, server.Calls("tools/call"), 2)
}

func TestACallWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	server := fakemcp.Start(t, fakemcp.Options{Intercept: func(_ http.ResponseWriter, r fakemcp.Request) bool {
		if r.Method == "tools/call" {
			panic(http.ErrAbortHandler)
		}
		return false
	}})
	d.Owner.AwaitStatus(d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": server.URL}), "ok")
	require.Contains(t, d.Owner.CallTool("docs_echo", JSON{}).Text("result.content.0.text"), "outcome is unknown")
	require.Len(t, server.Calls("tools/call"), 1)
}

func TestARefusedCallRefreshesOnceAndThenNeedsAuthorization(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	provider := fakeoauth.Start(t, fakeoauth.Options{})
	server := provider.Protect(t, fakemcp.Options{})
	connection := d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": server.URL, "auth_type": "oauth"})
	d.Owner.Authorize(connection, provider)
	d.Settle()

	provider.ExpireTokens()
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { assert.True(t, d.Owner.CallTool("docs_echo", JSON{}).Ran()) })
	}
	callers.Wait()
	require.Equal(t, 1, provider.Refreshes())

	server.Fail(http.StatusUnauthorized, http.Header{"Www-Authenticate": {"Bearer"}})
	require.Contains(t, d.Owner.CallTool("docs_echo", JSON{}).Text("result.content.0.text"), "The tool was not run.")
	d.Owner.AwaitStatus(connection, "needs_authorization")
	require.Equal(t, []int{2, 0}, []int{provider.Refreshes(), provider.Reuses()})
}

func TestAServerThatRefusesOnlyCallsNeedsAuthorization(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{})
	server := fakemcp.Start(t, fakemcp.Options{})
	connection := d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": server.URL})
	d.Owner.AwaitStatus(connection, "ok")
	server.Fail(http.StatusUnauthorized, http.Header{"Www-Authenticate": {"Bearer"}})
	require.True(t, d.Owner.CallTool("docs_echo", JSON{}).Get("result.isError").Bool())
	d.Owner.AwaitStatus(connection, "needs_authorization")
}
