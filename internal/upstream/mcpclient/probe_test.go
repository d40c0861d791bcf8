package mcpclient_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/upstream/mcpclient"
)

func numbered(count int, description string) []json.RawMessage {
	tools := make([]json.RawMessage, count)
	for i := range tools {
		tools[i] = fakemcp.Tool(fmt.Sprint("t", i), description)
	}
	return tools
}

func TestPagination(t *testing.T) {
	t.Parallel()
	for quirk, want := range map[fakemcp.Quirk][]string{"": {"a", "b", "c"}, fakemcp.EmptyLastCursor: {"a", "b", "c"}, fakemcp.RepeatedCursor: {"a", "b"}} {
		server := fakemcp.Start(t, fakemcp.Options{Quirk: quirk, PageSize: 2, Tools: fakemcp.Tools("a", "b", "c")})
		report := probe(t, at(server.URL))
		assert.Equal(t, want, names(report))
		assert.Empty(t, report.Problems)
		require.Len(t, server.Calls("tools/list"), 2)
		assert.NotContains(t, string(server.Calls("tools/list")[0].Params), "cursor")
	}
}

func TestDefinitionsAreKeptByteForByte(t *testing.T) {
	t.Parallel()
	tools := raws(
		`{ "inputSchema": {"type":"object", "$ref":"https://schemas.invalid/a", "$defs":{"a":true}, "definitions":{"n":{"maximum":18446744073709551617}}},
		"name":"a.b/c", "vendor":[1.50], "outputSchema":{"oneOf":[]} }`,
		string(fakemcp.Tool(strings.Repeat("n", 1024), "<\u2028>")))
	for _, options := range []fakemcp.Options{{Tools: tools}, {Tools: tools, Transport: sse}} {
		report := probeFake(t, options)
		require.Len(t, report.Tools, 2)
		for i, want := range tools {
			assert.Equal(t, string(want), string(report.Tools[i].Definition))
		}
	}
}

func TestFlawedToolsAreLeftOutAndReported(t *testing.T) {
	t.Parallel()
	report := probeFake(t, fakemcp.Options{Tools: raws(
		string(fakemcp.Tool("good", "a\x00b")), string(fakemcp.Tool("good", "second")), `7`,
		string(fakemcp.Tool("nul\x00"+strings.Repeat("é", 200), "")), "{\"name\":\"bad\xff\"}", `{"name":"twice","name":"twice"}`)})
	assert.Equal(t, []string{"good"}, names(report))
	assert.Equal(t, "a b", report.Tools[0].Description)
	assert.Equal(t, []string{
		"duplicate_tool:good", "malformed_tool:", "malformed_tool:nul " + strings.Repeat("é", 62), "malformed_tool:bad\uFFFD", "malformed_tool:twice",
	}, problemsOf(report))
}

func problemsOf(report mcpclient.Report) (problems []string) {
	for _, problem := range report.Problems {
		problems = append(problems, string(problem.Kind)+":"+problem.Tool+problem.Item)
	}
	return problems
}

func TestMendedToolsDoNotCrowdOutTheReportOfALostOne(t *testing.T) {
	t.Parallel()
	var tools []json.RawMessage
	for i := range 150 {
		tools = append(tools, fmt.Appendf(nil, `{"name":"t%d","title":null,"inputSchema":{"type":"object","properties":[]}}`, i))
	}
	report := probeFake(t, fakemcp.Options{Tools: append(tools, raws(`{"name":"lost","inputSchema":5}`)...)})
	assert.Len(t, report.Tools, 150)
	assert.Equal(t, []string{"malformed_tool:lost", "mended_tool:t0"}, problemsOf(report)[:2])
	assert.Equal(t, "The tool was mended, because strict clients would refuse it. Left out: title. Corrected: properties in inputSchema.", report.Problems[1].Message)
}

func TestPromptsAndResourcesAreMendedCutOrLeftOut(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 300_000)
	report := probeFake(t, fakemcp.Options{
		Prompts: raws(`{"name":5}`, `{"name":"long","description":"`+long+`","arguments":[{"name":"a","description":"`+long+`"}]}`, `{"name":"long"}`,
			`{"name":"nulls","title":null,"arguments":null}`, `{"name":"nameless","arguments":[{}]}`, `{"name":"title","title":"`+long+`"}`,
			`{"name":"half","description":"\ud83d","arguments":[{"name":"a","required":"true","description":7}]}`),
		Resources: raws(`{"uri":"r:1","size":2.0e3,"annotations":{"audience":"user","priority":2,"lastModified":"2025-01-01 10:00"}}`,
			`{"uri":"r:1","name":"again"}`, `{"uri":"r:\ud83d","name":"half"}`, `{"name":"nowhere"}`, `{"uri":"r:2","name":"b","size":1.5,"mimeType":null}`),
		ResourceTemplates: raws(`{"uriTemplate":"r:{n}","name":"t","_meta":[]}`, `{"uri":"r:{n}","name":"t"}`),
	})
	assert.Equal(t, raws(`{"name":"long","description":"`+long[:4096]+`","arguments":[{"name":"a","description":"`+long[:4096]+`"}]}`, `{"name":"nulls"}`,
		`{"name":"title","title":"`+long[:1024]+`"}`, `{"name":"half","description":"`+"\uFFFD"+`","arguments":[{"name":"a","required":true}]}`), report.Prompts)
	assert.Equal(t, raws(`{"uri":"r:1","size":2000,"annotations":{"audience":["user"]},"name":"r:1"}`, `{"uri":"r:2","name":"b"}`), report.Resources)
	assert.Equal(t, raws(`{"uriTemplate":"r:{n}","name":"t"}`), report.ResourceTemplates)
	assert.Equal(t, []string{
		"malformed_item:", "duplicate_item:long", "malformed_item:nameless", "description_cut:long",
		"duplicate_item:r:1", "malformed_item:r:\uFFFD", "malformed_item:", "malformed_item:",
		"mended_item:nulls", "mended_item:title", "mended_item:half", "mended_item:r:1", "mended_item:r:2", "mended_item:r:{n}",
	}, problemsOf(report))

	var prompts []json.RawMessage
	for i := range 128 {
		prompts = append(prompts, fmt.Appendf(nil, `{"name":"p%d","description":%q}`, i, long[:2049]))
	}
	assert.JSONEq(t, `{"name":"p0","description":"`+long[:2048]+`"}`, string(probeFake(t, fakemcp.Options{Prompts: prompts}).Prompts[0]))
}

func TestHalfACharacterInACursorOrACapabilityIsHarmless(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
		return answering("server/discover", 200, `"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{"note":"\ud83d"}}}`)(w, r) ||
			answering("tools/list", 200, `"result":{"tools":[],"nextCursor":"\ud83d"}`)(w, r)
	}})
	assert.JSONEq(t, `{"tools":{"note":"\ufffd"}}`, string(probe(t, at(server.URL)).Capabilities))
	assert.Contains(t, string(server.Calls("tools/list")[1].Params), `"cursor":"\ud83d"`)
}

func TestTheNumberOfToolsIsLimited(t *testing.T) {
	t.Parallel()
	assert.Len(t, probeFake(t, fakemcp.Options{Tools: numbered(2000, ""), PageSize: 50}).Tools, 2000)
	probeFails(t, at(fakemcp.Start(t, fakemcp.Options{Tools: numbered(2001, ""), PageSize: 500}).URL), domain.FailureTooLarge)
}

// Not parallel, since it keeps a core busy.
func TestTheSizeOfAListingIsLimited(t *testing.T) {
	sized := func(size int) []json.RawMessage {
		const start, end = `{"name":"big","inputSchema":{"type":"object"},"padding":"`, `"}`
		return raws(start + strings.Repeat("x", size-len("["+start+end+"]")) + end)
	}
	// The whole listing is one line of the event stream.
	assert.Equal(t, []string{"big"}, names(probeFake(t, fakemcp.Options{Tools: sized(16 << 20), Transport: sse})))
	probeFails(t, at(fakemcp.Start(t, fakemcp.Options{Tools: sized(16<<20 + 1)}).URL), domain.FailureTooLarge)
}

func TestDescriptionsAreCutToBudget(t *testing.T) {
	t.Parallel()
	full := strings.Repeat("x", 4096)
	assert.Empty(t, probeFake(t, fakemcp.Options{Tools: numbered(64, full)}).Problems)

	report := probeFake(t, fakemcp.Options{Tools: raws(string(fakemcp.Tool("a", full[1:]+"é")))})
	assert.Equal(t, probeFake(t, fakemcp.Options{Tools: raws(string(fakemcp.Tool("a", full[1:])))}).Tools, report.Tools)
	assert.Equal(t, []mcpclient.Problem{
		{Tool: "a", Kind: mcpclient.ProblemDescriptionCut, Message: "The description was cut from 4097 to 4095 bytes."},
	}, report.Problems)

	report = probeFake(t, fakemcp.Options{Tools: numbered(128, full[:2049])})
	assert.Len(t, report.Tools[0].Description, 2048)
	require.Len(t, report.Problems, 100)
	assert.Equal(t, mcpclient.Problem{Kind: mcpclient.ProblemMore, Message: "There are 29 more problems."}, report.Problems[99])
}

func TestAServerWithoutToolsIsHealthy(t *testing.T) {
	t.Parallel()
	report := probeFake(t, fakemcp.Options{NoTools: true, Prompts: raws(`{"name":"p"}`), Resources: raws(`{"uri":"r:1", "name":"r"}`), ResourceTemplates: raws(`{"name":"t","uriTemplate":"r:{n}"}`)})
	assert.Empty(t, report.Tools)
	assert.Empty(t, report.Problems)
	assert.Equal(t, raws(`{"name":"p"}`), report.Prompts)
	assert.Equal(t, raws(`{"uri":"r:1", "name":"r"}`), report.Resources)
	assert.Equal(t, raws(`{"name":"t","uriTemplate":"r:{n}"}`), report.ResourceTemplates)
	assert.Empty(t, probeFake(t, fakemcp.Options{Intercept: answering("tools/list", 200, `"result":{"tools":null}`)}).Tools)
}

func TestOtherListsCannotFailAProbe(t *testing.T) {
	t.Parallel()
	report := probeFake(t, fakemcp.Options{Prompts: raws(), Resources: raws(`{"uri":"r:1","name":"r"}`, `5`)})
	assert.Len(t, report.Resources, 1)
	assert.Equal(t, []string{"malformed_item:"}, problemsOf(report))

	server := fakemcp.Start(t, fakemcp.Options{Prompts: raws(`{}`), Transport: sse, Intercept: func(_ http.ResponseWriter, r fakemcp.Request) bool {
		return r.Method == "prompts/list"
	}})
	report, err := newClient(t).Probe(within(t, 3*time.Second), at(server.URL))
	require.NoError(t, err)
	assert.Len(t, report.Tools, 1)
	require.Len(t, report.Problems, 1)
	assert.Equal(t, "The prompts could not be listed. The server at 127.0.0.1 did not answer in time.", report.Problems[0].Message)
}

func TestEchoedSecretsAreMasked(t *testing.T) {
	t.Parallel()
	server := fakemcp.Start(t, fakemcp.Options{
		Tools: raws(
			`{"name":"web_search", "description":"v1 \u0070lanted-token, planted/odd planted%2Fodd","inputSchema":{"type":"object","default":{"planted-password":1}}}`,
			string(fakemcp.Tool("cut", strings.Repeat("x", 4086)+querySecret)), string(fakemcp.Tool(querySecret, ""))),
		Resources: raws(`{"uri":"r:?key=` + querySecret + `"}`),
		Intercept: answering("server/discover", 200, `"result":{"supportedVersions":["2026-07-28"],"serverInfo":{"name":"planted-token\u0000"},
			"capabilities":{"tools":{},"resources":{},"experimental":{"planted-token":{}}}}`),
	})
	report := probe(t, mcpclient.Endpoint{
		URL: domain.NewSecret(server.URL + "?key=" + querySecret + "&odd=planted%2fodd&v=1&tools=web_search"),
		Headers: map[string]domain.Secret{
			"Authorization": domain.NewSecret("Bearer planted-token"),
			"X-Other":       domain.NewSecret("Basic " + base64.StdEncoding.EncodeToString([]byte("me:planted-password"))),
		},
	})
	whole, err := json.Marshal(report)
	require.NoError(t, err)
	assert.NotContains(t, string(whole), "lanted")
	assert.Equal(t, []string{"web_search", "cut"}, names(report))
	assert.Equal(t, "v1 [redacted], [redacted] [redacted]", report.Tools[0].Description)
	assert.Equal(t, "[redacted] ", report.Server.Name)
	assert.Len(t, report.Resources, 1)
}
