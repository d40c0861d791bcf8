package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"patchbay/internal/app"
	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit/fakemcp"
)

func raws(texts ...string) (items []json.RawMessage) {
	for _, text := range texts {
		items = append(items, json.RawMessage(text))
	}
	return items
}

// library is a server whose every answer holds its name. Its tool "link" returns the URI that it is given.
func library(name string) fakemcp.Options {
	return fakemcp.Options{
		Revision: fakemcp.Revision20250618,
		Tools: append(fakemcp.Tools("link"), raws(
			`{"name":"show","inputSchema":{"type":"object"},"_meta":{"ui":{"resourceUri":"ui://chart/view.html"}}}`,
			`{"name":"refresh-`+name+`","description":"Redraws the chart.","inputSchema":{"type":"object"},"_meta":{"ui":{"visibility":["app"]}}}`)...),
		Prompts:           raws(`{"name":"greet"}`),
		Resources:         raws(`{"name":"both","uri":"file:///readme"}`, `{"name":"own","uri":"`+name+`://own"}`),
		ResourceTemplates: raws(`{"name":"rows","uriTemplate":"db://rows/{id}"}`),
		Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
			params := gjson.ParseBytes(r.Params)
			result, known := map[string]string{
				"initialize":          `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"resources":{},"completions":{}},"serverInfo":{"name":"a","version":"1"}}`,
				"resources/read":      `{"contents":[{"uri":` + params.Get("uri").Raw + `,"text":"` + name + ` ` + params.Get("uri").Str + `"}]}`,
				"prompts/get":         `{"messages":[],"description":"` + name + ` ` + params.Get("name").Str + `"}`,
				"completion/complete": `{"completion":{"values":["` + name + ` ` + params.Get("ref.name").Str + params.Get("ref.uri").Str + `"]}}`,
				"tools/call":          `{"content":[{"type":"resource_link","name":"` + name + `","uri":"` + params.Get("arguments.uri").Str + `"}]}`,
			}[r.Method]
			if known {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result)
			}
			return known
		},
	}
}

// startLibraries shares the servers "alpha" and "beta", and returns their paths in the API.
func startLibraries(t *testing.T, exposed bool) (d *apptest.Deployment, c client, connections []string) {
	t.Helper()
	t.Parallel()
	d = apptest.Start(t, apptest.Options{})
	for _, name := range []string{"alpha", "beta"} {
		connection := d.Owner.Create(apptest.Shared, apptest.JSON{"name": name, "url": fakemcp.Start(t, library(name)).URL, "expose_content": exposed})
		d.Owner.ApproveAll(connection)
		connections = append(connections, connection)
	}
	return d, mcpClient(t, d.Owner), connections
}

// read returns a resource's text, or the code of the error.
func (c client) read(uri string) string {
	c.t.Helper()
	reply := c.ask("resources/read", `"uri":"`+uri+`"`)
	if reply.Get("error").Exists() {
		return reply.Text("error.code")
	}
	assert.Equal(c.t, uri, reply.Text("result.contents.0.uri"))
	return reply.Text("result.contents.0.text")
}

func (c client) link(server, uri string) string {
	c.t.Helper()
	return c.ask("tools/call", `"name":"`+server+`_link","arguments":{"uri":"`+uri+`"}`).Text("result.content.0.uri")
}

func TestContentKeepsItsNamesUnlessTwoServersClaimOne(t *testing.T) {
	d, c, connections := startLibraries(t, true)
	assert.Equal(t, []string{"alpha_greet", "beta_greet"}, c.ask("prompts/list", "").Texts("result.prompts.#.name"))
	assert.Equal(t, []string{"file:///readme", "alpha://own", "patchbay+beta+file:///readme", "beta://own"}, c.ask("resources/list", "").Texts("result.resources.#.uri"))
	assert.Equal(t, []string{"db://rows/{id}", "patchbay+beta+db://rows/{id}"}, c.ask("resources/templates/list", "").Texts("result.resourceTemplates.#.uriTemplate"))

	for uri, want := range map[string]string{
		"file:///readme": "alpha file:///readme", "patchbay+beta+file:///readme": "beta file:///readme", "beta://own": "beta beta://own",
		"db://rows/7": "alpha db://rows/7", "patchbay+beta+db://rows/7": "beta db://rows/7", "beta://unlisted": "beta beta://unlisted", "other://x": "-32002",
	} {
		assert.Equal(t, want, c.read(uri))
	}
	assert.Equal(t, "beta greet", c.ask("prompts/get", `"name":"beta_greet"`).Text("result.description"))
	assert.Equal(t, "-32602", c.ask("prompts/get", `"name":"greet"`).Text("error.code"))
	for ref, want := range map[string]string{`"type":"ref/prompt","name":"beta_greet"`: "beta greet", `"type":"ref/resource","uri":"patchbay+beta+db://rows/{id}"`: "beta db://rows/{id}"} {
		assert.Equal(t, want, c.ask("completion/complete", `"ref":{`+ref+`}`).Text("result.completion.values.0"))
	}
	assert.Equal(t, "beta db://rows/9", c.read(c.link("beta", "db://rows/9")))
	assert.Equal(t, "beta patchbay+alpha+x://y", c.read(c.link("beta", "patchbay+alpha+x://y")), "a server can't name another's resource")
	d.IndexCalls()
	assert.Equal(t, 2, d.Count(`SELECT count(*) FROM audit_records WHERE action = 'content.requested' AND outcome = 'denied'`))
	assert.Equal(t, 11, d.Count(`SELECT count(*) FROM audit_records WHERE action = 'content.requested' AND target_id IS NOT NULL`))

	run := d.Owner.Create("/runs", apptest.JSON{"connection_ids": []string{path.Base(connections[0])}})
	turn := mcpClient(t, d.Owner.As(d.Owner.Post(run+"/turns", nil).Text("token")))
	assert.Equal(t, []string{"[]", "-32002"}, []string{turn.ask("prompts/list", "").Text("result.prompts"), turn.read("alpha://own")}, "no binding gives the turn content")
}

func TestALinkIsReadableForAnHourByWhoeverGotIt(t *testing.T) {
	d, c, connections := startLibraries(t, false)
	there, member := c.at(d.AddProcess(app.Roles{API: true})), mcpClient(t, d.Owner.Invite("member"))
	assert.Equal(t, []string{"[]", "-32002"}, []string{c.ask("resources/list", "").Text("result.resources"), c.read("tmp://report")})

	require.Equal(t, "tmp://report", c.link("beta", "tmp://report"))
	contested := c.link("alpha", "tmp://report")

	assert.Equal(t, []string{"beta tmp://report", "alpha tmp://report"}, []string{there.read("tmp://report"), there.read(contested)})
	assert.Equal(t, []string{"-32002", "-32002", "-32002"}, []string{member.read("tmp://report"), member.read(contested), c.read("patchbay+beta+beta://own")})
	single := c
	single.endpoint = "/mcp/connections/" + path.Base(connections[0])
	assert.Equal(t, []string{"alpha tmp://report", "-32601"}, []string{single.read("tmp://report"), single.read("alpha://own")})

	d.Owner.Create("/tool-rules", apptest.JSON{"connection_id": path.Base(connections[0]), "tool": "link", "effect": "deny"})
	assert.Equal(t, "-32002", there.read(contested))
	d.Exec(`UPDATE resource_links SET expires_at = expires_at - interval '61 minutes'`)
	assert.Equal(t, "-32002", there.read("tmp://report"))
}

func TestAnAppGetsItsViewAndItsOwnToolsAndAModelDoesNot(t *testing.T) {
	d, c, connections := startLibraries(t, false)
	views := c.ask("tools/list", "").Texts(`result.tools.#(name%"*_show")#._meta.ui.resourceUri`)
	require.Equal(t, []string{"ui://chart/view.html", "ui://patchbay+beta+chart/view.html"}, views)
	assert.Equal(t, []string{"alpha ui://chart/view.html", "beta ui://chart/view.html"}, []string{c.read(views[0]), c.read(views[1])})

	assert.Equal(t, "beta", c.ask("tools/call", `"name":"refresh-beta"`).Text("result.content.0.name"), "a view calls a tool by the server's own name")
	assert.Equal(t, "-32602", c.ask("tools/call", `"name":"show"`).Text("error.code"), "unless two servers with views have that name")

	found := c.ask("tools/call", `"name":"patchbay_search_tools","arguments":{"query":"refresh redraws"}`).Text("result.content.0.text")
	assert.NotContains(t, found, "refresh-")
	for _, name := range []string{"beta_refresh-beta", "refresh-beta"} {
		assert.Contains(t, c.ask("tools/call", `"name":"patchbay_call_tool","arguments":{"name":"`+name+`"}`).Text("result.content.0.text"), "No tool of that name")
	}

	d.Owner.Post(connections[1]+"/tools/review", apptest.JSON{"disable": []string{"show"}}).Want(http.StatusOK)
	assert.Equal(t, "-32002", c.read(views[1]))
}
