package calls

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"patchbay/internal/audit"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/tools"
	"patchbay/internal/upstream/mcpclient"
)

const (
	codeWebhookBlocked audit.ErrorCode = "webhook_blocked"
	codeWebhookFailed  audit.ErrorCode = "webhook_failed"

	maxReasonRunes = 500
)

var webhookStep = step{
	holds:     func(offer *tools.Offer) bool { return hasGuard(offer, guards.KindWebhook) },
	arguments: (*Service).filterArguments,
	result:    (*Service).filterResult,
}

// webhookFailed is the outcome of a request that got no decision.
const webhookFailed = "failed"

// newWebhookAnswers starts each outcome at zero, so that an alert sees the first failure.
func newWebhookAnswers(registry prometheus.Registerer) *prometheus.CounterVec {
	answers := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "patchbay_guard_webhook_requests_total", Help: "Requests to the webhooks of guards, by outcome.",
	}, []string{"outcome"})
	for _, outcome := range []string{string(webhookAllows), string(webhookBlocks), string(webhookReplaces), webhookFailed} {
		answers.WithLabelValues(outcome)
	}
	return answers
}

// webhooksOf puts an owner's webhooks before the organization's, so that the organization's see what the owner's have replaced.
func webhooksOf(offer *tools.Offer, direction guards.Direction) (webhooks []*guards.Active) {
	for _, owners := range [...]bool{true, false} {
		for _, guard := range offer.Guards {
			if guard.Kind == guards.KindWebhook && guard.LooksAt(direction) && guard.OrganizationID.IsZero() == owners {
				webhooks = append(webhooks, guard)
			}
		}
	}
	return webhooks
}

func (s *Service) filterArguments(ctx context.Context, c *guardedCall) error {
	for _, guard := range webhooksOf(c.offer, guards.OnArguments) {
		// A guard that has been deleted or declined must not get the call.
		if err := s.confirm(c.access); err != nil {
			return err
		}
		asked := payload{Arguments: c.arguments}
		if rawjson.Absent(asked.Arguments) {
			asked.Arguments = rawjson.EmptyObject
		}
		replacement, err := s.filter(ctx, c, guard, guards.OnArguments, asked)
		if err == nil && replacement != nil {
			err = c.replace(replacement.Arguments)
			if err == nil && guard.OrganizationID.IsZero() {
				// An owner's webhook is no way around the organization's detection.
				err = detectionStep.arguments(s, ctx, c)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) filterResult(ctx context.Context, c *guardedCall, reply mcpclient.Reply) (mcpclient.Reply, error) {
	for _, guard := range webhooksOf(c.offer, guards.OnResults) {
		asked := payload{Result: reply.Result, Error: reply.Error}
		if _, sent := asked.member(); !rawjson.Unambiguous(sent) {
			// on_failure doesn't apply, or a server could choose to pass unseen.
			return mcpclient.Reply{}, &block{code: codeWebhookFailed, reason: "It repeats a key, so a guard's webhook and the client could read it differently."}
		}
		replacement, err := s.filter(ctx, c, guard, guards.OnResults, asked)
		if err == nil && replacement != nil {
			reply.Result, reply.Error = replacement.Result, replacement.Error
			if guard.OrganizationID.IsZero() {
				reply, err = detectionStep.result(s, ctx, c, reply)
			}
		}
		if err != nil {
			return mcpclient.Reply{}, err
		}
	}
	return reply, nil
}

// filter asks one webhook. It returns a replacement, a *block, or neither if the payload may pass.
func (s *Service) filter(ctx context.Context, c *guardedCall, guard *guards.Active, on guards.Direction, asked payload) (*payload, error) {
	answer, err := s.askWebhook(ctx, c, guard, on, asked)
	if failure, failed := errors.AsType[webhookFailure](err); failed {
		s.webhookAnswers.WithLabelValues(webhookFailed).Inc()
		if !guard.OrganizationID.IsZero() {
			s.Logger.WarnContext(ctx, "a guard's webhook gave no usable answer", "guard", guard.ID, "on", on, "on_failure", guard.OnFailure, "error", failure)
		}
		if guard.OnFailure == guards.FailureAllows {
			return nil, nil
		}
		s.firings.Add(guard)
		return nil, &block{code: codeWebhookFailed, reason: fmt.Sprintf("%s got no usable answer from its webhook. %s", theGuard(guard), failure)}
	}
	if err != nil {
		return nil, err
	}
	s.webhookAnswers.WithLabelValues(string(answer.Decision)).Inc()
	if answer.Decision == webhookAllows {
		return nil, nil
	}
	s.firings.Add(guard)
	if answer.Decision == webhookReplaces {
		return &answer.payload, nil
	}
	reason := theGuard(guard) + " refused it."
	if said := strings.TrimSpace(answer.Reason); said != "" {
		reason += fmt.Sprintf(" Its reason: %.*s", maxReasonRunes, said)
	}
	return nil, &block{code: codeWebhookBlocked, reason: reason}
}
