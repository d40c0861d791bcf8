//go:build processes && linux

package limits_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
)

// answer writes a reply whose message begins with start, up to the result's value.
type answer func(w http.ResponseWriter, start string)

func sending(media, encoding string, body func(start string) io.Reader) answer {
	return func(w http.ResponseWriter, start string) {
		w.Header().Set("Content-Type", media)
		if encoding != "" {
			w.Header().Set("Content-Encoding", encoding)
		}
		_, _ = io.Copy(w, body(start))
	}
}

// floods are replies that never fit. They begin well, so only a limit ends them.
var floods = map[string]answer{
	"endless JSON":  sending(mediaJSON, "", func(start string) io.Reader { return endless(start+`"`, "x") }),
	"endless line":  sending(mediaEvents, "", func(start string) io.Reader { return endless("data: "+start+`"`, "x") }),
	"endless event": sending(mediaEvents, "", func(string) io.Reader { return endless("", "data: "+strings.Repeat(" ", 100)+"\n") }),
	"gzip JSON":     sending(mediaJSON, "gzip", func(start string) io.Reader { return strings.NewReader(bomb(start + `"`)) }),
	"gzip events":   sending(mediaEvents, "gzip", func(start string) io.Reader { return strings.NewReader(bomb("data: " + start + `"`)) }),
}

// answering starts a server that is ordinary but for one method.
func answering(t *testing.T, method string, reply answer) *fakemcp.Server {
	t.Helper()
	return fakemcp.Start(t, fakemcp.Options{Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.Method == method {
			reply(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":`, r.ID))
		}
		return r.Method == method
	}})
}

var connections atomic.Int64

// connect returns the new connection as its first probe left it.
func connect(t *testing.T, owner apptest.Client, server *fakemcp.Server) (read apptest.Reply) {
	t.Helper()
	owner = owner.For(t)
	path := owner.Create(apptest.Personal, JSON{"name": fmt.Sprint("s", connections.Add(1)), "url": server.URL})
	testkit.Eventually(t, func() bool {
		read = owner.Get(path).Want(http.StatusOK)
		return read.Text("last_status") != ""
	}, "the first probe")
	return read
}

func endpointOf(connection apptest.Reply) string { return "/mcp/connections/" + connection.Text("id") }

// toolsOf returns count tools whose list has exactly size bytes.
func toolsOf(count, size int) []json.RawMessage {
	tools := make([]json.RawMessage, count)
	size -= len("[]") + count - 1
	for i := range tools {
		start := fmt.Sprintf(`{"name":"t%d","description":%q,"inputSchema":{"type":"object","title":"`, i, strings.Repeat("d", 5*KiB))
		tools[i] = json.RawMessage(sized(size/(count-i), start, "x", `"}}`))
		size -= len(tools[i])
	}
	return tools
}

func TestToolLists(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	refused := func(t *testing.T, server *fakemcp.Server, words string) {
		t.Helper()
		read := connect(t, w.Owner, server)
		require.Equal(t, "too_large", read.Text("last_error_code"))
		require.Contains(t, read.Text("last_error"), words)
	}
	listed := func(t *testing.T, tools ...json.RawMessage) apptest.Reply {
		t.Helper()
		read := connect(t, w.Owner, fakemcp.Start(t, fakemcp.Options{Tools: tools}))
		require.Equal(t, "ok", read.Text("last_status"), read.Text("last_error"))
		list := w.Owner.For(t).RPC(endpointOf(read), "tools/list", nil).Want(http.StatusOK)
		require.EqualValues(t, len(tools), list.Get("result.tools.#").Int())
		return list
	}

	t.Run("2,000 tools in 16 MiB", func(t *testing.T) {
		descriptions := listed(t, toolsOf(2000, 16*MiB)...).Texts("result.tools.#.description")
		require.InDelta(t, 256*KiB-1000, len(strings.Join(descriptions, "")), 1000)
	})
	t.Run("one intricate tool", func(t *testing.T) {
		const start = `{"name":"a","inputSchema":{"type":"object","properties":{`
		atEdge := start + strings.Join(names(`"%d":{}`, (200_000-14)/3), ",") + `},"title":"a"}}`
		listed(t, json.RawMessage(atEdge))
		for _, tool := range []string{strings.Replace(atEdge, `"title":"a"`, `"enum":[]`, 1), numbered(16*MiB-2, start, `"%x":{},`, `"z":{}}}}`)} {
			read := connect(t, w.Owner, fakemcp.Start(t, fakemcp.Options{Tools: []json.RawMessage{json.RawMessage(tool)}}))
			require.Contains(t, read.Text("last_error"), "more than 200,000 keys")
		}
	})
	t.Run("a byte more", func(t *testing.T) {
		refused(t, fakemcp.Start(t, fakemcp.Options{Tools: toolsOf(2000, 16*MiB+1)}), "16 MiB")
	})
	t.Run("a tool more", func(t *testing.T) {
		refused(t, fakemcp.Start(t, fakemcp.Options{Tools: toolsOf(2001, 12*MiB)}), "2000 tools")
	})
	t.Run("millions of items", func(t *testing.T) {
		refused(t, answering(t, "tools/list", sending(mediaJSON, "", func(start string) io.Reader {
			return strings.NewReader(sized(16*MiB, start+`{"tools":[`, "0,", `0]}}`))
		})), "2000 tools")
	})
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) { refused(t, answering(t, "tools/list", flood), "MiB") })
	}
}

func TestGatewayCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	call := func(t *testing.T, reply answer) apptest.Reply {
		t.Helper()
		endpoint := endpointOf(connect(t, w.Owner, answering(t, "tools/call", reply)))
		return w.Owner.For(t).RPC(endpoint, "tools/call", JSON{"name": "echo"}).Want(http.StatusOK)
	}
	refused := func(t *testing.T, reply answer) {
		t.Helper()
		result := call(t, reply)
		require.True(t, result.Get("result.isError").Bool())
		require.Contains(t, result.Text("result.content.0.text"), "larger than the limit")
	}

	t.Run("request", func(t *testing.T) {
		const start = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","_meta":{` +
			`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}},"arguments":{`
		server := answering(t, "tools/call", sending(mediaJSON, "", func(start string) io.Reader {
			return strings.NewReader(start + `{"content":[{"type":"text","text":"arrived"}]}}`)
		}))
		gateway := route{w.Owner, http.MethodPost, endpointOf(connect(t, w.Owner, server)), mediaJSON, []string{
			"Accept: " + mediaJSON + ", " + mediaEvents, "Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call", "Mcp-Name: echo",
		}}
		gateway.want(t, strings.NewReader(numbered(4*MiB, start, `"%x":0,`, `"z":0}}}`)), http.StatusOK, "arrived")
		gateway.refusesPast(t, 4*MiB, start+`"a":"`, `"}}}`, http.StatusRequestEntityTooLarge, "4194304 bytes at most")
		calls := server.Calls("tools/call")
		require.Len(t, calls, 1)
		require.Greater(t, len(calls[0].Params), 4*MiB-KiB)
	})
	for media, frame := range map[string][2]string{mediaJSON: {}, mediaEvents: {"data: ", "\n\n"}} {
		replyOf := func(size int) answer {
			return sending(media, "", func(start string) io.Reader {
				return strings.NewReader(sized(size, frame[0]+start+`{"content":[{"type":"text","text":"`, "x", `"}]}}`+frame[1]))
			})
		}
		t.Run("reply as "+media, func(t *testing.T) {
			require.Greater(t, len(call(t, replyOf(32*MiB)).Text("result.content.0.text")), 32*MiB-KiB)
			refused(t, replyOf(32*MiB+1))
		})
	}
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) { refused(t, flood) })
	}
}

func TestAnApprovedCallKeepsTheLargestReply(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	connection := connect(t, w.Owner, answering(t, "tools/call", sending(mediaJSON, "", func(start string) io.Reader {
		return strings.NewReader(sized(32*MiB, start+`{"content":[{"type":"text","text":"`, "x", `"}]}}`))
	})))
	w.Owner.Create("/tool-rules", JSON{"connection_id": connection.Text("id"), "tool": "echo", "effect": "ask"})
	asker := w.Owner.Pair(JSON{})
	approval := asker.CallTool(connection.Text("name")+"_echo", JSON{}).Text(`result._meta.patchbay/approval.approval_id`)
	w.Owner.Post("/approvals/"+approval+"/approve", nil).Want(http.StatusOK)
	for _, reply := range []string{"the server's reply", "the stored one"} {
		resumed := asker.CallTool("patchbay_resume", JSON{"approval_id": approval})
		require.Greater(t, len(resumed.Text("result.content.0.text")), 32*MiB-KiB, reply)
	}
}
