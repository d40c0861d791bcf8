//go:build interop

package compare_test

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"patchbay/internal/testkit"
)

// playwrightConfig gives each session a browser context of its own, which resolves no name but loopback's.
const playwrightConfig = `{"outputDir": %q, "browser": {"browserName": "chromium", "isolated": true, "launchOptions": {
	"executablePath": %q, "headless": true, "chromiumSandbox": false,
	"args": ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"]}}}`

const page = `<!doctype html><link rel="icon" href="data:,"><title>Page %[1]s</title><h1>Page %[1]s</h1>
<button onclick="this.textContent = 'Pressed'">Press</button>`

func startPlaywright(t *testing.T) server {
	t.Helper()
	browser, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	require.NoError(t, err, "run `make chromium`, or set CHROMIUM")
	// A browser outlives its killed server by a moment, and may still write here. Its sockets also need a short path.
	folder, err := os.MkdirTemp("", "playwright") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	config := filepath.Join(folder, "config.json")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, playwrightConfig, folder, browser), 0o600))
	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, page, html.EscapeString(r.URL.Path)) }))
	t.Cleanup(pages.Close)

	// The answers that pings.align holds back need more than the usual 5 s. A ping that is lost still ends its session.
	environ := []string{"HOME=" + folder, "TMPDIR=" + folder, "PLAYWRIGHT_MCP_PING_TIMEOUT_MS=15000"}
	origin := startNode(t, environ, installed(t, "@playwright/mcp/cli.js"), "--config", config, "--port", "0", "--host", "127.0.0.1", "--allowed-hosts", "*", "--ignore-roots")
	address, err := url.Parse(origin)
	require.NoError(t, err)
	p := &pings{held: map[string]bool{}}
	watched := serve(t, http.DefaultTransport, func(r *httputil.ProxyRequest, body []byte) {
		r.SetURL(address)
		p.watch(r.Out, body)
	})
	return server{variables: []string{"$pages", pages.URL}, beforeKill: func() { p.align(t) }, url: func(direct bool) string {
		if direct {
			return origin + "/mcp"
		}
		return watched + "/mcp"
	}}
}

// pings watches Patchbay's answers to Playwright, which pings 3 s after each answer and loses a ping that finds no stream.
type pings struct {
	mutex sync.Mutex
	// held has every session that has answered a ping, and is true while its answer waits for release.
	held    map[string]bool
	release chan struct{}
}

func (p *pings) watch(r *http.Request, body []byte) {
	if gjson.GetBytes(body, "result").Raw != "{}" {
		return
	}
	p.mutex.Lock()
	release := p.release
	p.held[r.Header.Get("Mcp-Session-Id")] = release != nil
	p.mutex.Unlock()
	if release != nil {
		<-release
		// The answer must reach the server even if its sender dies now.
		*r = *r.WithContext(context.WithoutCancel(r.Context()))
	}
}

// align returns when every session has just answered a ping. It fails the test if one has stopped doing so.
func (p *pings) align(t *testing.T) {
	t.Helper()
	p.mutex.Lock()
	p.release = make(chan struct{})
	p.mutex.Unlock()
	defer func() {
		p.mutex.Lock()
		close(p.release)
		p.release = nil
		for session := range p.held {
			p.held[session] = false
		}
		p.mutex.Unlock()
	}()
	testkit.Eventually(t, func() bool {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return len(p.held) > 0 && !slices.Contains(slices.Collect(maps.Values(p.held)), false)
	}, "Patchbay to answer a ping in each session")
}
