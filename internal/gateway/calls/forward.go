package calls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/gateway/quotas"
	"patchbay/internal/policy/tools"
	"patchbay/internal/upstream/mcpclient"
)

// forwarding is one request of a client on its way to one server, with every round that it takes.
type forwarding struct {
	*Service
	from   Request
	access *Access
	server *tools.Server
	// offer is the tool that is called, or whose task is asked about. It is nil for content.
	offer  *tools.Offer
	method mcp.MCPMethod
	// subject is the server's own name or URI for what is asked for.
	subject string
	// arguments are a tool call's, for the conditions that are added between its rounds.
	arguments json.RawMessage
	// wholeResult is set if the client doesn't know the tool, and so can't know to ask for a task.
	wholeResult bool
	// approved is set if an approval has already matched the request's state to its owner.
	approved bool
	// guarded is nil unless the chain has something to check for the tool.
	guarded *guardedCall

	// These are set once the request is admitted.
	account *cachedAccount
	// admitted is the access that let the latest round through, and so says who calls.
	admitted     *Access
	key          mcpclient.SessionKey
	capabilities json.RawMessage
	record       domain.AuditID
	// held is set if the call may outlast the client's request.
	held *heldCall
	// counted has a time if quotas have counted the request, and freeRound is set if it continues a call that they have.
	counted   quotas.Counted
	freeRound domain.AnyID
	// left is set once the server may have got the request.
	left bool

	// started is set once the server has begun a task, and pending if the client is to follow that task itself.
	started, pending bool
	replaced         bool
	// receipt is of the response to the latest request.
	receipt mcpclient.Receipt
	// captured is set if the call began while its connection had capture on.
	captured bool
	// taskOutcome is set once a task is seen to have ended.
	taskOutcome audit.Outcome
	// outcome is what the record says by now. It stays empty in the rounds of a held call that has asked for input.
	outcome audit.Outcome
}

// send admits a request, forwards it, and completes its audit record. After errStale nothing has been sent.
func (f *forwarding) send(ctx context.Context, p admission, call mcpclient.Call) (mcpclient.Reply, error) {
	began, state := time.Now(), stateIn(call.Params)
	p.TargetID, p.TargetName, p.Outcome = f.server.ID, f.server.Name, outcomeStarted
	// A held call has its record already.
	held, isRetry := f.openHeld(state)
	if !isRetry {
		f.record = domain.NewID[domain.AuditID]()
	}
	if err := f.admitCounted(ctx, p, call.Params); err != nil {
		return mcpclient.Reply{}, err
	}
	f.recordGuarded(f.guarded, f.record)
	if isRetry {
		return f.continueHeld(ctx, held, call.Params)
	}
	if owns, err := f.ownsState(ctx, state); !owns {
		f.end(began, audit.Ending{Outcome: outcomeNotRun, ErrorCode: cmp.Or(failureCodeOf(err), "unknown_state")})
		return foreignStateReply, err
	}
	switch owns, err := f.claimRelatedTask(ctx, &call); {
	case !owns:
		f.end(began, audit.Ending{Outcome: outcomeNotRun, ErrorCode: cmp.Or(failureCodeOf(err), "unknown_task")})
		return foreignTaskReply, err
	case f.from.Modern && f.mayBeAsked():
		return f.hold(ctx, began, call)
	}
	return f.run(ctx, began, call)
}

func (f *forwarding) admitAs(ctx context.Context, p admission, record domain.AuditID) (err error) {
	if f.account, err = f.admitTo(ctx, f.server, p, record); err != nil {
		return err
	}
	if !record.IsZero() {
		f.uses.Add(&f.server.Config, f.access.OrganizationID)
	}
	f.admitted, f.key = p.access, f.access.sessionKey(f.from.Client, f.server)
	f.key.Generation, f.capabilities = f.account.Generation, mcpclient.Relayable(f.from.Capabilities, f.server.ClientFeatures)
	return nil
}

// run takes an admitted request to its end. A server that can't be reached or used gives a reply in our words.
func (f *forwarding) run(ctx context.Context, began time.Time, call mcpclient.Call) (mcpclient.Reply, error) {
	limited, cancel := context.WithTimeout(ctx, f.server.CallTimeout(f.Timeout))
	defer cancel()
	stop := f.watchSession(limited, call)
	reply, err := f.completeCaptured(limited, call)
	stop()
	if f.started && err != nil {
		err = startedError{err}
	}
	if f.outcome = outcomeStarted; !f.pending {
		f.end(began, f.ending(ctx, reply, err))
	}
	if err != nil {
		return f.failed(err)
	}
	f.Upstream.AwaitLists(ctx, f.key)
	return f.present(context.WithoutCancel(ctx), reply), nil
}

func (f *forwarding) end(began time.Time, ending audit.Ending) {
	f.outcome = ending.Outcome
	f.giveBackUnsent()
	if !f.record.IsZero() {
		f.byServer.observe(&f.server.Config, began, ending.Outcome)
	}
	f.conclude(f.record, began, ending)
}

// do sends one request in the session.
func (f *forwarding) do(ctx context.Context, call mcpclient.Call) (reply mcpclient.Reply, err error) {
	call.Capabilities, call.LogLevel, call.Ask, call.Memory = f.capabilities, f.from.LogLevel, f.ask, f.from.Memory
	f.receipt, call.Receipt = mcpclient.Receipt{}, &f.receipt
	if f.from.Send != nil {
		call.Notify = func(notification json.RawMessage) { f.notify(ctx, f.ownGuards(), notification) }
	}
	err = f.Grants.UseInCall(ctx, f.access.Caller, f.account.current(), f.account.endpoint, func(endpoint mcpclient.Endpoint) (err error) {
		reply, err = f.sendTraced(ctx, f.admitted.identified(endpoint), call)
		return err
	})
	f.countTraffic(ctx, err)
	f.left = f.left || err == nil || mayHaveRun(err) || f.receipt.HTTPStatus != 0
	f.replaced = f.replaced || reply.Replaced
	if err == nil && f.account.FruitlessConsents > 0 {
		// The call has just cleared that count.
		f.accounts.Forget(f.account.AccountID)
	}
	if failure, ok := errors.AsType[*domain.Failure](err); ok && failure.Code == domain.FailureUnauthorized {
		f.reportRefusal(ctx, f.account, failure)
	}
	return reply, err
}

var errWithdrawn = domain.Conflict("access_changed", "Your access to it changed during the call.")

// readmit checks, before a further round, that the caller may still use the same thing at the same server.
func (f *forwarding) readmit(ctx context.Context) error {
	err := f.withAccess(ctx, f.from, func(access *Access) error {
		server := access.serverOf(f.server.AccountID)
		same := server != nil
		if same && f.offer != nil {
			offer := offerOf(server, f.offer.Name)
			same = offer != nil && offer.Decision == f.offer.Decision && f.conditionsAgree(access, offer)
		}
		if !same {
			return f.refuse(access, errWithdrawn)
		}
		account, err := f.admitTo(ctx, server, admission{access: access}, domain.AuditID{})
		if err == nil && account.Generation != f.account.Generation {
			return errWithdrawn
		}
		if err == nil {
			f.account, f.admitted = account, access
		}
		return err
	})
	if _, refused := errors.AsType[*domain.Error](err); refused || errors.Is(err, errStale) {
		return errWithdrawn
	}
	return err
}
