package calls

import (
	"context"
	"errors"

	"patchbay/internal/domain"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/approvals"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/tools"
	"patchbay/internal/upstream/mcpclient"
)

// guard takes a call through the chain, and leaves in it what is to be sent.
func (s *Service) guard(ctx context.Context, a *toolRequest) error {
	// The client's headers must match the arguments that it sent. The server's are made from those that it gets.
	if err := a.checkHeaders(); err != nil {
		return err
	}
	a.call.Header = nil
	if err := s.checkArguments(ctx, a.guarded); err != nil {
		return err
	}
	if a.guarded.altered {
		a.call.Params = rawjson.Set(a.call.Params, "arguments", a.guarded.arguments)
	}
	return nil
}

// decision is the offer's, unless a condition has made it stricter for this call.
func (a *toolRequest) decision() tools.Decision {
	if a.guarded != nil {
		return a.guarded.decision
	}
	return a.offer.Decision
}

var errAlteredSinceApproval = &block{
	code:   "altered_since_approval",
	reason: "A guard would now change the arguments that were approved. Repeat the call to ask again.",
}

// guardFrozen takes the arguments of an approval through the chain as it is now, unless the chain has just made those very arguments.
func (s *Service) guardFrozen(ctx context.Context, a *toolRequest, frozen approvals.Frozen) error {
	if a.guarded != nil && frozen.Has(a.guarded.arguments) {
		return nil
	}
	repeated := a.guarded
	if a.guarded = guardedCallOf(a.from, a.access, a.offer, frozen.Arguments); a.guarded == nil {
		return nil
	}
	if repeated != nil {
		// What a rule asks about the call as it came still holds.
		a.guarded.decision, a.guarded.found = repeated.decision, repeated.found
	}
	if err := s.checkArguments(ctx, a.guarded); err != nil {
		return err
	}
	if a.guarded.altered && !frozen.Has(a.guarded.arguments) {
		return errAlteredSinceApproval
	}
	return nil
}

// refuseFrozen is refuseBlocked for an approval whose arguments are blocked.
func (s *Service) refuseFrozen(ctx context.Context, a *toolRequest, frozen approvals.Frozen, err error) (mcpclient.Reply, error) {
	reply, failure := s.refuseBlocked(a, frozen.ID, err)
	if failure == nil && errors.Is(err, errAlteredSinceApproval) {
		failure = s.Approvals.Close(ctx, frozen)
	}
	return reply, failure
}

// executeUnapproved is execute for a call that needs no approval.
func (s *Service) executeUnapproved(ctx context.Context, a *toolRequest) (mcpclient.Reply, error) {
	reply, err := s.execute(ctx, a, domain.ApprovalID{})
	if err != nil {
		return s.refuseBlocked(a, domain.ApprovalID{}, err)
	}
	return reply, nil
}

// completeGuarded is complete, with the chain's checks of the reply.
func (f *forwarding) completeGuarded(ctx context.Context, call mcpclient.Call) (mcpclient.Reply, error) {
	reply, err := f.complete(ctx, call)
	switch {
	case f.guarded == nil && (f.offer != nil || len(f.server.Guards) == 0):
		return reply, err
	case err != nil:
		// Capture must not keep a reply that no guard has seen.
		return mcpclient.Reply{}, err
	case f.pending:
		reply.Result, err = f.checkTaskStart(ctx, reply.Result)
		return reply, err
	case f.from.Modern && resultTypeOf(reply.Result) == resultInputRequired:
		return f.screenReply(f.record, reply, sparedInProgress)
	case f.guarded == nil:
		return f.screenReply(f.record, reply, sparedInResults)
	}
	return f.checkResult(ctx, f.guarded, reply)
}

// replay gives an approval's stored reply again. A detect guard that has been added since holds for it too.
func (s *Service) replay(a *toolRequest, frozen approvals.Frozen) (mcpclient.Reply, error) {
	if a.offer == nil {
		return frozen.Reply, s.note(a, "replayed")
	}
	spare := sparedInResults
	if frozen.Status == approvals.StatusAwaitingInput {
		spare = sparedInProgress
	}
	reply, err := scanOf(a.offer.Guards, guards.OnResults).reply(frozen.Reply, spare)
	if b := blockIn(err); b != nil {
		return toolError(b.withheld()), s.noteFailure(a, outcomeBlocked, b.code)
	}
	if err != nil {
		return mcpclient.Reply{}, err
	}
	return reply, s.note(a, "replayed")
}
