//go:build interop

package compare_test

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit/programs"
)

// connectionName is short, so that no exposed name is cut.
const connectionName = "peer"

// deployment is Patchbay with two API processes.
type deployment struct {
	*programs.Cluster
	mutex sync.Mutex
	// live holds the running ones, the older first.
	live []*programs.Replica
}

func startDeployment(t *testing.T) *deployment {
	t.Helper()
	cluster := programs.StartCluster(t, programs.ClusterOptions{APIs: 2, Workers: 1})
	return &deployment{Cluster: cluster, live: []*programs.Replica{cluster.APIs[0], cluster.APIs[1]}}
}

// connect gives a new person a connection to a server, and a balancer of their own.
func (d *deployment) connect(t *testing.T, server string) target {
	t.Helper()
	person := d.Owner.Invite("member")
	person.AwaitStatus(person.Create(apptest.Personal, apptest.JSON{"name": connectionName, "url": server}), "ok")
	address := serve(t, &balancer{deployment: d}, func(*httputil.ProxyRequest, []byte) {})
	return target{URL: address + "/mcp", Key: person.Key}
}

// balancer sends requests to the replicas in turn.
type balancer struct {
	*deployment
	requests int
}

// RoundTrip repeats a GET that a dying replica left unanswered, as nginx does. A client reopens its stream at a moment of
// its own choosing, and the Go SDK gives its session up if that gets a 502.
func (b *balancer) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(b.toNext(r))
	if err != nil && r.Method == http.MethodGet {
		return http.DefaultTransport.RoundTrip(b.toNext(r))
	}
	return response, err
}

func (b *balancer) toNext(r *http.Request) *http.Request {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.requests++
	replica, _ := url.Parse(b.live[b.requests%len(b.live)].URL)
	routed := &httputil.ProxyRequest{In: r, Out: r.Clone(r.Context())}
	routed.SetURL(replica)
	return routed.Out
}

// replaceOlder kills the older replica with SIGKILL, and starts another. After two of these no process has seen a session begin.
func (d *deployment) replaceOlder() {
	d.mutex.Lock()
	older := d.live[0]
	d.live = d.live[1:]
	d.mutex.Unlock()
	older.Kill()
	fresh := d.AddAPI()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.live = append(d.live, fresh)
}

// serve runs a proxy until the test ends, without waiting for its streams then.
func serve(t *testing.T, next http.RoundTripper, route func(r *httputil.ProxyRequest, body []byte)) (address string) {
	t.Helper()
	server := httptest.NewServer(&httputil.ReverseProxy{Transport: next, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		// net/http closes a request's body when the response begins. A proxy that is still reading it then breaks the response off.
		body, _ := io.ReadAll(r.In.Body) // The next hop refuses a broken one.
		if len(body) > 0 {
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
		route(r, body)
	}})
	t.Cleanup(func() { _ = server.Config.Close() })
	return server.URL
}
