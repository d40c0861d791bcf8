package owntools_test

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit/fakemcp"
)

var everyScope = []string{"tools", "connections_read", "connections_write"}

func TestACallThatLacksAScopeNamesIt(t *testing.T) {
	t.Parallel()
	d := start(t)
	server := fakemcp.Start(t, fakemcp.Options{Prompts: []json.RawMessage{[]byte(`{"name":"greet"}`)}})
	single := "/mcp/connections/" + path.Base(connect(d.Owner, apptest.Personal, "docs", server, nil))
	calls := []struct {
		tool, scope string
		arguments   JSON
	}{
		{"docs_echo", "tools", nil},
		{"patchbay_search_tools", "tools", JSON{"query": "echo"}},
		{"patchbay_call_tool", "tools", JSON{"name": "docs_echo"}},
		{"patchbay_status", "connections_read", nil},
		{"patchbay_catalog_search", "connections_read", nil},
		{"patchbay_connect", "connections_write", JSON{"url": server.URL}},
		{"patchbay_test", "connections_write", JSON{"connection": "docs"}},
	}
	for _, scope := range everyScope {
		paired := d.Owner.Pair(JSON{"scopes": []string{scope}})
		for _, call := range calls {
			if reply := paired.CallTool(call.tool, call.arguments); call.scope == scope {
				assert.True(t, reply.Ran(), "%s", reply.Body)
			} else {
				assert.Contains(t, refusalOf(t, reply), "scope "+call.scope)
			}
		}
	}
	assert.Contains(t, refusalOf(t, through(d.Owner.Pair(nil), "patchbay_status", nil)), "scope connections_read")

	reader := d.Owner.Pair(JSON{"scopes": []string{"connections_read"}})
	assert.Equal(t, ownTools, reader.ListedAt("/mcp"))
	assert.Equal(t, ownTools, reader.ListedAt(searchMode))
	assert.Empty(t, reader.ListedAt(single))
	assert.Contains(t, refusalOf(t, reader.RPC(single, "tools/call", JSON{"name": "echo"})), "scope tools")
	d.Owner.RPC(single, "prompts/list", nil).Want(http.StatusOK)
	reader.RPC(single, "prompts/list", nil).Want(http.StatusNotFound)
	assert.Equal(t, "1", resultOf(t, reader.CallTool("patchbay_status", nil)).Get("connections.0.tools_offered").Raw)
	assert.Len(t, server.Calls("tools/call"), 2)
}

func TestAPairingKnowsOnlyItsChosenConnections(t *testing.T) {
	t.Parallel()
	d := start(t)
	server := fakemcp.Start(t, fakemcp.Options{})
	key := addEntry(d.Owner, JSON{"key": "zebra", "name": "Zebra", "url": server.URL})
	chosen := connect(d.Owner, apptest.Personal, "chosen", server, nil)
	hidden := connect(d.Owner, apptest.Personal, "hidden", server, JSON{"catalog_key": key})
	paired := d.Owner.Pair(JSON{"scopes": everyScope, "connection_ids": []string{path.Base(chosen)}})

	assert.Equal(t, `["chosen"]`, resultOf(t, paired.CallTool("patchbay_status", nil)).Get("connections.#.name").Raw)
	assert.NotContains(t, resultOf(t, paired.CallTool("patchbay_catalog_search", JSON{"query": "zebra"})).Raw, "hidden")
	assert.Contains(t, refusalOf(t, paired.CallTool("patchbay_test", JSON{"connection": path.Base(hidden)})), "no such connection")
	assert.Equal(t, "needs_user", resultOf(t, paired.CallTool("patchbay_connect", JSON{"key": key})).Get("status").Str)
	require.Equal(t, 2, d.Count(`SELECT count(*) FROM connections WHERE revision = 1`))

	pairing := d.Owner.Get("/me/pairings").Text("items.0.id")
	d.IndexCalls()
	assert.Equal(t, 4, d.Count(`SELECT count(*) FROM audit_records WHERE action = 'tool.called' AND target_name = 'patchbay' AND pairing_id = $1`, pairing))
	d.Owner.Delete("/me/pairings/" + pairing).Want(http.StatusNoContent)
	paired.CallTool("patchbay_status", nil).Want(http.StatusUnauthorized)
}
