package calls

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"patchbay/internal/domain"
	"patchbay/internal/infra/egress"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/infra/shares"
	"patchbay/internal/policy/guards"
	"patchbay/internal/webhooks/subscriptions"
)

// answerAllowance is how much larger than the request a webhook's answer may be.
const answerAllowance = 1 << 20

// webhookRequest is what a webhook gets.
type webhookRequest struct {
	On             guards.Direction      `json:"on"`
	GuardID        domain.GuardID        `json:"guard_id"`
	OrganizationID domain.OrganizationID `json:"organization_id,omitzero"`
	UserID         domain.UserID         `json:"user_id,omitzero"`
	AgentID        domain.AgentID        `json:"agent_id,omitzero"`
	ConnectionID   domain.ConnectionID   `json:"connection_id"`
	ConnectionName string                `json:"connection_name"`
	Tool           string                `json:"tool"`
	CallID         domain.AuditID        `json:"call_id,omitzero"`
}

// payload is what a webhook judges, or puts in its place. One of its fields is set.
type payload struct {
	Arguments json.RawMessage `json:"arguments"`
	Result    json.RawMessage `json:"result"`
	Error     json.RawMessage `json:"error"`
}

type webhookDecision string

const (
	webhookAllows   webhookDecision = "allow"
	webhookBlocks   webhookDecision = "block"
	webhookReplaces webhookDecision = "replace"
)

type webhookAnswer struct {
	Decision webhookDecision `json:"decision"`
	Reason   string          `json:"reason"`
	payload
}

// webhookFailure says in whole sentences why there is no usable answer. It never quotes the answer.
type webhookFailure string

func (f webhookFailure) Error() string { return string(f) }

func (s *Service) askWebhook(ctx context.Context, c *guardedCall, guard *guards.Active, on guards.Direction, asked payload) (answer webhookAnswer, err error) {
	head, err := json.Marshal(webhookRequest{
		On: on, GuardID: guard.ID, OrganizationID: c.access.OrganizationID, UserID: c.access.UserID, AgentID: c.access.AgentID,
		ConnectionID: c.offer.Server.ID, ConnectionName: c.offer.Server.Name, Tool: c.offer.Name, CallID: c.record,
	})
	if err != nil {
		return answer, err
	}
	name, value := asked.member()
	body, err := s.postToWebhook(ctx, c, guard, slices.Concat(head[:len(head)-1], []byte(`,"`+name+`":`), value, []byte("}")))
	if err != nil {
		return answer, err
	}
	// Repeated keys are refused, also inside a replacement, since two parsers could read them differently.
	if jsonv2.Unmarshal(body, &answer, jsontext.AllowInvalidUTF8(true)) != nil {
		return answer, webhookFailure(`The answer is not a JSON object with unique keys, and strings for "decision" and "reason".`)
	}
	switch answer.Decision {
	case webhookAllows, webhookBlocks:
		return answer, nil
	case webhookReplaces:
		answer.payload, err = answer.replacement(on)
		return answer, err
	default:
		return answer, webhookFailure(`The answer's "decision" is not allow, block or replace.`)
	}
}

// member is the field that is set, with its name. Its bytes go to the webhook as they are.
func (p payload) member() (name string, value json.RawMessage) {
	switch {
	case p.Arguments != nil:
		return "arguments", p.Arguments
	case p.Error != nil:
		return "error", p.Error
	default:
		return "result", p.Result
	}
}

// replacement keeps the one field that can stand in for what was asked about.
func (p payload) replacement(on guards.Direction) (payload, error) {
	if on == guards.OnArguments {
		if !rawjson.IsObject(p.Arguments) {
			return payload{}, webhookFailure(`The answer says replace, but has no object "arguments".`)
		}
		return payload{Arguments: p.Arguments}, nil
	}
	switch kind := resultTypeOf(p.Result); {
	case rawjson.Absent(p.Error) && rawjson.Kind(rawjson.Get(p.Result, "content")) == '[' && kind != resultTask && kind != resultInputRequired:
		return payload{Result: p.Result}, nil
	case rawjson.Absent(p.Result) && rawjson.Decode(rawjson.Get(p.Error, "code"), new(int)) && rawjson.Kind(rawjson.Get(p.Error, "message")) == '"':
		return payload{Error: p.Error}, nil
	default:
		return payload{}, webhookFailure(`The answer says replace, but has neither a finished "result" with "content" nor an "error" with "code" and "message".`)
	}
}

// postToWebhook returns the body of a successful answer. It holds nothing that another caller could wait for.
func (s *Service) postToWebhook(ctx context.Context, c *guardedCall, guard *guards.Active, body []byte) ([]byte, error) {
	timeout := time.Duration(guard.TimeoutMS) * time.Millisecond
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := s.signedRequest(limited, guard, body)
	if err != nil {
		return nil, err
	}
	// The context ends first, and so tells a timeout from other failures.
	client := s.Egress.Client(egress.Policy{Timeout: 2 * timeout, MaxReplyBytes: int64(len(body)) + answerAllowance, NoRedirects: true})
	answer, err := readWebhookAnswer(client, request, c.from.Memory)
	_, worded := errors.AsType[webhookFailure](err)
	switch {
	case err == nil || worded:
		return answer, err
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, ctx.Err()
	case ctx.Err() != nil:
		// on_failure doesn't apply: a server that answers at the last moment must not get past the webhook.
		return nil, &block{code: codeWebhookFailed, reason: theGuard(guard) + " had no answer from its webhook when the call's time ran out."}
	case limited.Err() != nil:
		return nil, webhookFailure(fmt.Sprintf("It did not answer within %d ms.", guard.TimeoutMS))
	case errors.Is(err, egress.ErrTooLarge):
		return nil, webhookFailure("The answer is too large: over 1 MiB more than the request.")
	default:
		return nil, webhookFailure(egress.Classify(err, request.URL.Hostname()).Message)
	}
}

func (s *Service) signedRequest(ctx context.Context, guard *guards.Active, body []byte) (*http.Request, error) {
	target, err := guard.Target(s.Ring)
	if err != nil {
		return nil, err
	}
	id, now := uuid.NewString(), time.Now()
	signature, err := guard.Sign(s.Ring, id, now, body)
	if err != nil {
		return nil, err
	}
	return subscriptions.SignedPost(ctx, target, "application/json", body, subscriptions.Signed{ID: id, At: now, Signature: signature})
}

// readWebhookAnswer counts the answer towards the caller's memory, unless there is no request of theirs to hold it.
func readWebhookAnswer(client *http.Client, request *http.Request, memory *shares.Hold) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return nil, webhookFailure("It answered with a redirect, which is not followed.")
	case status < http.StatusOK || status >= http.StatusBadRequest:
		return nil, webhookFailure(fmt.Sprintf("It answered with status %d.", status))
	case memory == nil:
		return shares.ReadAll(response.Body, response.ContentLength)
	default:
		return shares.ReadAll(memory.Reply(request.Context(), response.Body, response.ContentLength), response.ContentLength)
	}
}
