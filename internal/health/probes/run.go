package probes

import (
	"cmp"
	"context"
	"errors"
	"time"

	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/events"
	"patchbay/internal/infra/shares"
	"patchbay/internal/upstream/mcpclient"
)

// finding is what one probe found.
type finding struct {
	// account is as it was when the probe began.
	account connections.Account
	latency time.Duration
	report  mcpclient.Report
	// listing and digest are a good report as encodeListing gives it.
	listing, digest []byte
	// failure is nil for a good probe.
	failure *domain.Failure
	// awaited is set when someone wants the tools in the command's result.
	awaited bool
}

var errSuperseded = domain.Conflict("connection_changed", "The connection was changed or deleted before its check finished.")

// Test runs a check that someone is waiting for.
func (s *Service) Test(ctx context.Context, run events.Execution, command TestCommand) error {
	if command.AccountID.IsZero() {
		missing := connections.MissingCredential
		return run.Commit(ctx, func(tx *events.Tx) error {
			return events.Succeed(ctx, tx, run.CommandID, TestResult{Error: &missing.Message, ErrorCode: &missing.Code, Tools: []ToolSummary{}})
		})
	}
	return s.check(ctx, run, s.tests, probeRequest{account: command.AccountID, awaited: true})
}

// Probe runs the check that follows a change.
func (s *Service) Probe(ctx context.Context, run events.Execution, command connections.ProbeCommand) error {
	return s.check(ctx, run, s.changes, probeRequest{account: command.AccountID})
}

// probeRequest is a probe to run.
type probeRequest struct {
	account domain.AccountID
	awaited bool
}

func (s *Service) check(ctx context.Context, run events.Execution, limits slotLimits, probe probeRequest) error {
	account, err := s.load(ctx, probe.account)
	if err != nil {
		return err
	}
	began := time.Now()
	release, err := limits.acquire(ctx, account.Host(), account.Owner())
	if err != nil {
		return err
	}
	defer release()
	// During a wait the connection may have been disabled, or its credential replaced.
	if time.Since(began) > time.Millisecond {
		if account, err = s.load(ctx, probe.account); err != nil {
			return err
		}
	}
	memory := s.Memory.HoldLists(account.Share())
	defer memory.Release()
	found, err := s.examine(ctx, account, memory, limits)
	release()
	if err != nil {
		return err
	}
	found.awaited = probe.awaited
	return s.commit(ctx, run, found)
}

func (s *Service) load(ctx context.Context, id domain.AccountID) (connections.Account, error) {
	account, err := connections.LoadAccount(ctx, s.Pool, id)
	if domain.IsKind(err, domain.KindNotFound) {
		return account, errSuperseded
	}
	return account, err
}

// examine contacts the server. Its error is Patchbay's own trouble, which is no verdict on the server.
func (s *Service) examine(ctx context.Context, account connections.Account, memory *shares.Hold, limits slotLimits) (finding, error) {
	found := finding{account: account}
	err := s.Grants.UseInWorker(ctx, account, func(endpoint mcpclient.Endpoint) (err error) {
		endpoint.Memory = memory
		began := time.Now()
		found.report, err = s.contact(ctx, endpoint)
		found.latency = time.Since(began)
		return err
	})
	if ctx.Err() != nil {
		return finding{}, ctx.Err()
	}
	if memory.Refused() {
		return finding{}, limits.postponed()
	}
	if err != nil && !errors.As(err, &found.failure) {
		return finding{}, err
	}
	s.duration.WithLabelValues(string(cmp.Or(found.code(), "ok"))).Observe(found.latency.Seconds())
	if found.failure != nil {
		return found, nil //nolint:nilerr // The server's failure is the finding.
	}
	found.listing, found.digest, err = encodeListing(found.report)
	return found, err
}

func (f finding) code() domain.FailureCode {
	if f.failure == nil {
		return ""
	}
	return f.failure.Code
}
