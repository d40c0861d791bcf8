package egress

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"
)

// ErrTooLarge is what reading a body past the policy's limit fails with.
var ErrTooLarge = errors.New("the reply is larger than the limit")

// timeLimit is a deadline that, unlike a context's own, can be lifted for a stream.
type timeLimit struct {
	ctx context.Context //nolint:containedctx // It spans a request and the reading of its reply.
	// These are nil if the request's own deadline comes first, as it does for every tool call.
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func startTimeLimit(parent context.Context, deadline time.Time) timeLimit {
	if own, has := parent.Deadline(); has && own.Before(deadline) {
		return timeLimit{ctx: parent}
	}
	ctx, cancel := context.WithCancelCause(parent)
	return timeLimit{ctx, cancel, time.AfterFunc(time.Until(deadline), func() { cancel(context.DeadlineExceeded) })}
}

func (l timeLimit) lift() {
	if l.timer != nil {
		l.timer.Stop()
	}
}

func (l timeLimit) release() {
	if l.lift(); l.cancel != nil {
		l.cancel(nil)
	}
}

// explain names the deadline where HTTP/2 would report a bare cancellation.
func (l timeLimit) explain(err error) error {
	if errors.Is(context.Cause(l.ctx), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// body holds a reply to its limits.
type body struct {
	source io.ReadCloser
	limit  timeLimit
	stream bool
	// left is how many more bytes may be read. It is negative once the body is known to be too large.
	left int64
}

func limitBody(reply *http.Response, policy Policy, limit timeLimit) *body {
	limited := &body{source: reply.Body, limit: limit, left: policy.MaxReplyBytes}
	switch {
	case policy.EventStream && isEventStream(reply):
		limited.stream = true
		limit.lift()
	case reply.ContentLength > policy.MaxReplyBytes && reply.Request.Method != http.MethodHead:
		limited.left = -1
	}
	return limited
}

func isEventStream(reply *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	return reply.StatusCode == http.StatusOK && mediaType == "text/event-stream"
}

func (b *body) Read(buffer []byte) (int, error) {
	if b.stream {
		return b.source.Read(buffer)
	}
	if b.left < 0 {
		return 0, ErrTooLarge
	}
	// One byte more than is allowed tells a full body from one that goes on.
	if int64(len(buffer)) > b.left {
		buffer = buffer[:b.left+1]
	}
	n, err := b.source.Read(buffer)
	if b.left -= int64(n); b.left < 0 {
		return n - 1, ErrTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.limit.explain(err)
	}
	return n, err
}

func (b *body) Close() error {
	defer b.limit.release()
	return b.source.Close()
}
