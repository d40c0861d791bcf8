package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"patchbay/internal/domain"
	"patchbay/internal/infra/rawjson"
)

// Errors that mean that nothing was sent.
var (
	ErrClosed = errors.New("the MCP session is closed")
	// ErrNoSession refuses a message that makes sense only in a session that is open already.
	ErrNoSession = errors.New("the server has no such MCP session")
)

// Session is an MCP session with one server for one account. It is safe for concurrent use.
type Session struct {
	*remote
	// transport and revision are tried first when the session is opened.
	transport domain.Transport
	revision  Revision
	// handshakeTime bounds the opening of a link, because a request's own deadline may be far off.
	handshakeTime time.Duration
	// stateless is set once the server is known to keep no sessions, which spares a look for a stored one.
	stateless *atomic.Bool
	// current is nil before the session is opened, and once it is closed.
	current atomic.Pointer[link]
	// opened is set once it has had a link.
	opened, closed atomic.Bool
	// renewing is held by the one request that opens a link.
	renewing lock
}

// lock is a mutex that can be waited for within a context.
type lock chan struct{}

func (t lock) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t lock) release() { <-t }

func newSession(r *remote, endpoint Endpoint, handshakeTime time.Duration) *Session {
	return &Session{
		remote: r, transport: endpoint.Transport, revision: endpoint.Revision, handshakeTime: handshakeTime,
		stateless: new(atomic.Bool), renewing: make(lock, 1),
	}
}

// Open negotiates a transport and a revision within ctx, declaring all of the endpoint's features.
// The session outlives ctx, and must be closed. The error is an *Error.
func (c *Client) Open(ctx context.Context, endpoint Endpoint) (*Session, error) {
	r, failure := c.reach(endpoint, maxReplyBytes)
	if failure != nil {
		return nil, failure
	}
	r.probeMemory = endpoint.Memory
	s := newSession(r, endpoint, maxRequestTime)
	if _, err := s.replace(ctx, r, nil, &Call{Capabilities: Relayable(allCapabilities, endpoint.Features)}); err != nil {
		return nil, err
	}
	return s, nil
}

// Request sends one request, with params that are empty or an object, and returns the
// server's result or JSON-RPC error untouched. If the server plainly refuses the session
// or its revision, the request is sent once more in a new one; it is never repeated otherwise.
// The error is an *Error, ErrInvalidParams, ErrNoSession or ErrClosed.
func (s *Session) Request(ctx context.Context, method mcp.MCPMethod, params json.RawMessage) (Reply, error) {
	return s.requestOwn(ctx, s.assertion, Call{Method: method, Params: params})
}

func (s *Session) requestOwn(ctx context.Context, assertion *domain.Assertion, call Call) (Reply, error) {
	call.OnlyIfOpen = s.keeper != nil
	if l := s.current.Load(); l != nil {
		call.Capabilities, call.Ask = l.declared, l.askOutsideCalls
	}
	req, err := parseRequest(call)
	if err != nil {
		return Reply{}, err
	}
	return s.request(ctx, s.latest.Load().asserting(assertion), &req)
}

func (s *Session) request(ctx context.Context, r *remote, req *request) (reply Reply, err error) {
	err = s.withLink(ctx, r, &req.Call, func(l *link) *Error {
		if failure := l.applyLogLevel(ctx, req.LogLevel); failure != nil {
			return failure
		}
		answer, failure := l.send(ctx, req)
		if failure == nil && l.revision.Modern() && answer.rpcError().Code == mcp.UNSUPPORTED_PROTOCOL_VERSION {
			failure = l.noCommonRevision()
			failure.stale = true
		}
		if failure != nil {
			return failure
		}
		if reply = answer.Reply; reply.Result == nil || !req.forwarded {
			return nil
		}
		if subscribes := req.Method == mcp.MethodResourcesSubscribe; subscribes || req.Method == mcp.MethodResourcesUnsubscribe {
			l.noteSubscription(ctx, rawjson.Text(rawjson.Get(req.Params, "uri")), subscribes)
		}
		reply.Replaced = !req.OnlyIfOpen && l.takeReplaced(ctx)
		return nil
	})
	return reply, err
}

// withLink does an action with r's credentials, and repeats it once on a new link if the old one was stale.
func (s *Session) withLink(ctx context.Context, r *remote, call *Call, action func(*link) *Error) (err error) {
	l := s.current.Load()
	if l == nil {
		if l, err = s.replace(ctx, r, nil, call); err != nil {
			return err
		}
	}
	failure := action(l.through(r))
	if failure != nil && failure.stale {
		if l, err = s.replace(ctx, r, l, call); err != nil {
			return err
		}
		failure = action(l.through(r))
	}
	switch {
	case failure == nil:
		return nil
	case failure.stale:
		lost := s.fail(domain.FailureServerError, "refused a session that it had just started")
		lost.HTTPStatus = failure.HTTPStatus
		return lost
	}
	return failure
}

// replace opens the first link or replaces a dead one, unless another request already has.
func (s *Session) replace(ctx context.Context, r *remote, dead *link, call *Call) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, s.handshakeTime)
	defer cancel()
	if !s.renewing.take(ctx) {
		return nil, s.broken(ctx, ctx.Err())
	}
	defer s.renewing.release()
	switch current := s.current.Load(); {
	case s.closed.Load():
		return nil, ErrClosed
	case current != nil && current != dead:
		return current, nil
	}
	var refused string
	if dead != nil {
		s.transport, s.revision, refused = dead.transport(), dead.revision, dead.sessionID
	}
	fresh, err := s.continueStored(ctx, r, refused)
	if fresh == nil && err == nil {
		fresh, err = s.start(ctx, r, call)
	}
	if err != nil {
		return nil, err
	}
	s.current.Store(fresh)
	s.opened.Store(true)
	if dead != nil {
		dead.retire()
	}
	if s.closed.Load() {
		s.Close(ctx)
		return nil, ErrClosed
	}
	return fresh, nil
}

// continueStored returns no link if the keeper has no session to continue.
func (s *Session) continueStored(ctx context.Context, r *remote, refused string) (*link, error) {
	if s.keeper == nil || refused == "" && (s.revision.Modern() || s.stateless.Load()) {
		return nil, nil
	}
	state, err := s.keeper.Load(ctx, s.key, refused)
	if state == nil {
		return nil, err
	}
	return r.continuing(*state), err
}

// continuing returns a link to a session that any process may have started.
func (r *remote) continuing(state State) *link {
	l := r.newLink(state.Declared)
	l.revision, l.sessionID, l.capabilities = state.Revision, state.ID, state.Capabilities
	l.state.set(state, true)
	// Only the link that made the handshake counts from 1. The others start far apart, within the 31 bits that any server reads.
	r.lastID.Store(1<<24 + rand.Int64N(1<<31-1<<25)) //nolint:gosec // The ids need only differ.
	return l
}

// start makes a handshake, and hands a session that the server keeps to the keeper.
func (s *Session) start(ctx context.Context, r *remote, call *Call) (*link, error) {
	if call.OnlyIfOpen {
		return nil, ErrNoSession
	}
	fresh, failure := r.negotiate(ctx, s.transport, s.revision, call.Capabilities)
	if failure != nil {
		// Whatever became of the handshake, the request that needed it was not sent.
		failure.MayHaveRun = false
		return nil, failure
	}
	stateless := fresh.sessionID == "" && fresh.stream == nil
	if s.stateless.Store(stateless); stateless || s.keeper == nil {
		return fresh, nil
	}
	own := fresh.state.get()
	own.ID, own.Revision, own.Capabilities, own.Declared = fresh.sessionID, fresh.revision, fresh.capabilities, fresh.declared
	kept, err := s.keeper.Save(ctx, s.key, own)
	if err == nil && kept.ID == own.ID {
		fresh.state.set(kept, own.ID != "")
		return fresh, nil
	}
	fresh.end(ctx)
	if err != nil {
		return nil, err
	}
	return r.continuing(kept), nil
}

// Close ends the session, and returns by ctx's deadline. One that is stored stays open for
// other processes. It can be repeated.
func (s *Session) Close(ctx context.Context) {
	s.closed.Store(true)
	switch l := s.current.Swap(nil); {
	case l == nil:
	case s.keeper != nil:
		l.retire()
	default:
		l.through(s.remote).end(ctx)
	}
}
