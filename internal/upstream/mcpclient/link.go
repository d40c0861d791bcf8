package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"patchbay/internal/domain"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/infra/tracing"
)

const (
	// noticeTimeout bounds the request that ends a session.
	noticeTimeout = 2 * time.Second
	// tellTimeout bounds a message that nobody waits for.
	tellTimeout = 30 * time.Second
)

// link is the result of one handshake with a server. It doesn't change once negotiated.
type link struct {
	*remote
	// target is the URL that messages are posted to.
	target string
	// stream carries the replies of the SSE transport. It is nil for Streamable HTTP.
	stream    *stream
	revision  Revision
	sessionID string

	server       ServerInfo
	capabilities json.RawMessage
	// instructions are empty in a link that continues a stored session.
	instructions string
	// declared are the capabilities that the server was told at the handshake.
	declared json.RawMessage
	state    *linkState
}

func (r *remote) newLink(declared json.RawMessage) *link {
	return &link{remote: r, target: r.url.String(), declared: declared, state: newLinkState()}
}

// through returns the link as used with r's credentials.
func (l *link) through(r *remote) *link {
	if l.remote == r {
		return l
	}
	signed := *l
	signed.remote = r
	return &signed
}

// response is a reply, and the session that the server started with it, if any.
type response struct {
	Reply
	sessionID string
}

func (l *link) transport() domain.Transport {
	if l.stream != nil {
		return domain.TransportSSE
	}
	return domain.TransportStreamableHTTP
}

func (l *link) header() http.Header {
	header := http.Header{"Accept": {mediaJSON + ", " + mediaEvents}, "Content-Type": {mediaJSON}}
	if l.revision != "" {
		header[mcp.HeaderProtocolVersion] = []string{string(l.revision)}
	}
	if l.sessionID != "" {
		header[mcp.HeaderSessionID] = []string{l.sessionID}
	}
	return header
}

// requestHeader adds the trace, and what 2026-07-28 repeats of a request's body.
func (l *link) requestHeader(req *request) http.Header {
	header := l.header()
	if req.Trace.Parent != "" {
		header.Set(tracing.ParentKey, req.Trace.Parent)
	}
	if req.Trace.State != "" {
		header.Set(tracing.StateKey, req.Trace.State)
	}
	if !l.revision.Modern() {
		return header
	}
	header[mcp.HeaderMethod] = []string{string(req.Method)}
	if req.subject != nil {
		name, _ := mcp.EncodeHeaderValue(rawjson.Text(req.subject)) // A string always encodes.
		header[mcp.HeaderName] = []string{name}
	}
	for name, value := range req.ParamHeaders {
		if name = http.CanonicalHeaderKey(name); strings.HasPrefix(name, mcp.HeaderParamPrefix) {
			header[name] = []string{value}
		}
	}
	return header
}

// call sends a request of our own, with params that are empty or an object without _meta.
func (l *link) call(ctx context.Context, method mcp.MCPMethod, params json.RawMessage) (response, *Error) {
	if params == nil {
		params = rawjson.EmptyObject
	}
	return l.send(ctx, &request{Call: Call{Method: method, Params: params, Capabilities: l.declared, Ask: l.askOutsideCalls}})
}

// send sends a request and waits for its reply.
func (l *link) send(ctx context.Context, req *request) (answer response, failure *Error) {
	if req.Memory == nil {
		counted := *req
		var release func()
		counted.Memory, release = l.holdOwn()
		defer release()
		req = &counted
	}
	id := l.lastID.Add(1)
	if l.stream != nil {
		answer.Reply, failure = l.callOverStream(ctx, id, req)
	} else {
		answer, failure = l.callOverPost(ctx, id, req)
	}
	// Only since 2026-07-28 does a closed connection cancel a request.
	if failure != nil && failure.MayHaveRun && ctx.Err() != nil && req.forwarded && !l.revision.Modern() {
		go l.tell(context.WithoutCancel(ctx),
			fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{"requestId":%d}}`, mcp.MethodNotificationCancelled, id))
	}
	return answer, failure
}

// post sends a message that the HTTP response doesn't answer, unless with a JSON-RPC error.
func (l *link) post(ctx context.Context, body []byte) (Reply, *Error) {
	in, failure := l.do(ctx, http.MethodPost, l.target, l.header(), body)
	if failure != nil {
		return Reply{}, failure
	}
	defer in.finish()
	if in.ok() {
		return Reply{}, nil
	}
	return l.readRefusal(in)
}

// tell sends a message that only the server needs. A failure is left for it to notice.
func (l *link) tell(ctx context.Context, body []byte) {
	ctx, cancel := context.WithTimeout(ctx, tellTimeout)
	defer cancel()
	r := l.latest.Load().asserting(l.assertion)
	if l.keeper != nil {
		// The token of the last call may have expired, or the connection been disabled.
		endpoint, err := l.keeper.Endpoint(ctx, l.key)
		if err != nil {
			return
		}
		r = l.signedWith(endpoint)
	}
	_, _ = l.through(r).post(ctx, body)
}

// retire stops all that reads from the link.
func (l *link) retire() {
	if l.stream != nil {
		l.stream.cancel()
	}
	l.state.end()
}

// end tells the server that the session is over. It returns by ctx's deadline, but the
// request is made even after it: a probe that timed out shouldn't leave a session behind.
func (l *link) end(ctx context.Context) {
	l.retire()
	if l.sessionID == "" {
		return
	}
	ending, done := context.WithTimeout(context.WithoutCancel(ctx), noticeTimeout)
	go func() {
		defer done()
		if in, failure := l.do(ending, http.MethodDelete, l.target, l.header(), nil); failure == nil {
			in.finish()
		}
	}()
	select {
	case <-ending.Done():
	case <-ctx.Done():
	}
}
