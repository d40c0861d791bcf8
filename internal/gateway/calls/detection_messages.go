package calls

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"patchbay/internal/domain"
	"patchbay/internal/gateway/relay"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/reach"
	"patchbay/internal/policy/tools"
	"patchbay/internal/upstream/mcpclient"
)

// contentGuards are those that hold for a server's prompts and resources: the ones for all of its tools.
func contentGuards(server *tools.Server) (holding []*guards.Active) {
	for _, guard := range server.Guards {
		if guard.Tool == reach.EveryTool {
			holding = append(holding, guard)
		}
	}
	return holding
}

// ownGuards are those of the tool or the content that is asked for.
func (f *forwarding) ownGuards() []*guards.Active {
	if f.offer != nil {
		return f.offer.Guards
	}
	return contentGuards(f.server)
}

// scanParams returns what the guards leave of a client's params, with what they found.
func scanParams(holding []*guards.Active, params json.RawMessage, spare spared) (json.RawMessage, []finding, error) {
	if len(holding) == 0 {
		return params, nil, nil
	}
	scan := scanOf(holding, guards.OnArguments)
	left, err := scan.value(params, spare)
	if err == nil && scan.redacted && !rawjson.Unambiguous(left) {
		err = errAmbiguous
	}
	return left, scan.found, err
}

// scanRest is scanParams for all that a call sends besides its arguments, such as _meta and the answers to input requests.
func (c *guardedCall) scanRest(params json.RawMessage) (json.RawMessage, error) {
	left, found, err := scanParams(c.offer.Guards, params, sparedInCalls)
	c.found = append(c.found, found...)
	return left, err
}

// screen returns what the guards leave of something that a server sends besides a call's result.
func (s *Service) screen(access *Access, record domain.AuditID, holding []*guards.Active, object json.RawMessage, spare spared) (json.RawMessage, error) {
	if len(holding) == 0 {
		return object, nil
	}
	scan := scanOf(holding, guards.OnResults)
	left, err := scan.value(object, spare)
	s.reportFound(access, record, scan.found)
	return left, err
}

// screenOwn is screen for what belongs to this request.
func (f *forwarding) screenOwn(object json.RawMessage, spare spared) (json.RawMessage, error) {
	return f.screen(f.access, f.record, f.ownGuards(), object, spare)
}

// screenRelayed is screen for a message that names no call. It could be about any tool, so the guards of all of them hold.
// It returns nil for one that is blocked, and then answers a request in the client's place.
func (s *Service) screenRelayed(ctx context.Context, access *Access, server *tools.Server, m relay.Message) (json.RawMessage, error) {
	left, err := s.screen(access, domain.AuditID{}, server.Guards, m.Body, sparedInMessages)
	if err != nil && m.IsRequest {
		return nil, s.Relay.Answer(ctx, m, blockedExchange(err))
	}
	return left, nil
}

// ScreenHeard is screen for a notification that Listen has passed on. It is nil if that is blocked.
func (s *Service) ScreenHeard(access *Access, account domain.AccountID, notification json.RawMessage) json.RawMessage {
	server := access.serverOf(account)
	if server == nil || len(server.Guards) == 0 || methodOf(notification) == MethodNotificationTasks {
		// ForClient drops the first kind, and a task's status has been through the chain.
		return notification
	}
	left, _ := s.screen(access, domain.AuditID{}, server.Guards, notification, sparedInMessages) // With an error it is nil.
	return left
}

// screenReply is screenOwn for a whole reply.
func (f *forwarding) screenReply(record domain.AuditID, reply mcpclient.Reply, spare spared) (mcpclient.Reply, error) {
	scan := scanOf(f.ownGuards(), guards.OnResults)
	reply, err := scan.reply(reply, spare)
	f.reportFound(f.access, record, scan.found)
	return reply, err
}

// screenAnswer returns what the server gets of a client's answer to its request.
func (s *Service) screenAnswer(access *Access, server *tools.Server, answer mcpclient.Reply) mcpclient.Reply {
	scan := scanOf(server.Guards, guards.OnArguments)
	left, err := scan.reply(answer, sparedInResults)
	if s.reportFound(access, domain.AuditID{}, scan.found); err != nil {
		return blockedExchange(err)
	}
	return left
}

// blockedKey marks the error that stands in for a blocked request or answer.
const blockedKey = "patchbay/blocked"

// blockedExchange is what a server gets if its request to the client, or the answer, can't be passed on.
func blockedExchange(err error) mcpclient.Reply {
	b := blockIn(err)
	if b == nil {
		return mcpclient.ErrorReply(mcp.INTERNAL_ERROR, "Patchbay could not check this request or its answer.")
	}
	reply := mcpclient.ErrorReply(mcp.INTERNAL_ERROR, "Patchbay blocked this request or its answer. "+b.reason)
	reply.Error = rawjson.SetPath(reply.Error, []string{"data", blockedKey}, []byte("true"))
	return reply
}

var errBlockedInput = &block{code: codeDetected, reason: "It asked for input, and a guard found what it doesn't allow in the question or the answer."}

// screenErrorBody returns what may be captured of a response that was no success, or nil.
func (f *forwarding) screenErrorBody(body *mcpclient.ErrorBody) []byte {
	scan := scanOf(f.ownGuards(), guards.OnResults)
	if !slices.ContainsFunc(scan.guards, func(guard *guards.Active) bool { return scan.applies(guard) && guard.Action != guards.ActionRecord }) {
		return body.Text
	}
	if !body.Whole {
		// It may end in a part of a secret, which no detector would know.
		return nil
	}
	left, err := f.screenOwn(rawjson.Quote(string(body.Text)), nil)
	if err != nil {
		return nil
	}
	return []byte(rawjson.Text(left))
}
