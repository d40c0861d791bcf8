package audit

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// ErrorCode says why a call was refused or failed.
type ErrorCode string

// LoggedCall is a tool call as it is read back. Its id is that of its audit record.
type LoggedCall struct {
	ID             domain.AuditID      `json:"id"`
	At             time.Time           `json:"at"`
	DurationMS     *int32              `json:"duration_ms" doc:"Null while the call runs, if it was never sent, or if its end was not seen."`
	ConnectionID   domain.ConnectionID `json:"connection_id,omitzero" required:"false" doc:"Absent for Patchbay's own tools, and for a name that no connection has."`
	ConnectionName string              `json:"connection_name" doc:"The name at the time of the call."`
	Tool           string              `json:"tool" doc:"The server's own name for the tool."`
	UserID         domain.UserID       `json:"user_id,omitzero" required:"false"`
	AgentID        domain.AgentID      `json:"agent_id,omitzero" required:"false"`
	RunID          domain.RunID        `json:"run_id,omitzero" required:"false"`
	KeyID          domain.KeyID        `json:"key_id,omitzero" required:"false"`
	PairingID      domain.PairingID    `json:"pairing_id,omitzero" required:"false"`
	ClientName     string              `json:"client_name,omitempty" doc:"The name of the pairing's client, or of the key."`
	Outcome        Outcome             `json:"outcome"`
	ErrorCode      ErrorCode           `json:"error_code,omitempty" doc:"Why the call was refused or failed."`
	HTTPStatus     int16               `json:"http_status,omitempty" doc:"The status of the server's last response."`
	RequestID      string              `json:"request_id,omitempty" doc:"The server's own id for that request."`
	RequestBytes   *int32              `json:"request_bytes" doc:"The size of the arguments."`
	ResponseBytes  *int32              `json:"response_bytes" doc:"The size of the server's result or error."`
	TraceID        string              `json:"trace_id,omitempty" doc:"32 hexadecimal digits."`
	Detections     []CallDetection     `json:"detections,omitempty" doc:"What detect guards found in the call."`
}

// Cursor implements postgres.Listed.
func (c LoggedCall) Cursor() string { return c.ID.String() }

// AnyFailure is the outcome that, in a CallFilter, matches every call that Failed.
const AnyFailure Outcome = "failed"

// CallFilter narrows the call log. Zero fields match everything.
type CallFilter struct {
	ConnectionID domain.ConnectionID `query:"connection_id"`
	Tool         string              `query:"tool" maxLength:"1000" pattern:"^[^\\x00]*$" doc:"The server's own name for the tool."`
	UserID       domain.UserID       `query:"user_id"`
	AgentID      domain.AgentID      `query:"agent_id"`
	RunID        domain.RunID        `query:"run_id"`
	KeyID        domain.KeyID        `query:"key_id"`
	PairingID    domain.PairingID    `query:"pairing_id"`
	TraceID      string              `query:"trace_id" pattern:"^[0-9a-f]{32}$"`
	RequestID    string              `query:"request_id" maxLength:"64" pattern:"^[!-~]*$" doc:"The server's own id for the request."`
	Outcome      Outcome             `query:"outcome" maxLength:"100" pattern:"^[a-z_]*$" doc:"An outcome, or failed for all those that usage counts as errors."`
	Since        time.Time           `query:"since" doc:"Calls made at this time or later."`
	Until        time.Time           `query:"until" doc:"Calls made before this time."`
}

// selectCalls takes the name of a revoked pairing's client from the record of its making.
const selectCalls = `
	SELECT id, at, duration_ms, connection_id, connection_name, tool, user_id, agent_id, run_id, key_id, pairing_id, outcome,
	       coalesce(error_code, '') AS error_code, coalesce(http_status, 0) AS http_status, coalesce(request_id, '') AS request_id,
	       request_bytes, response_bytes, coalesce(replace(trace_id::text, '-', ''), '') AS trace_id,
	       coalesce(CASE WHEN pairing_id IS NULL THEN (SELECT name FROM api_keys WHERE id = c.key_id) ELSE coalesce(
	           (SELECT client_name FROM pairings WHERE id = c.pairing_id),
	           (SELECT target_name FROM audit_records r
	            WHERE r.organization_id = c.organization_id AND r.action = 'pairing.create' AND r.target_id = c.pairing_id ORDER BY r.id LIMIT 1)) END, '') AS client_name,
	       ` + selectDetections + `
	FROM calls c WHERE `

func (f CallFilter) search(caller domain.Caller) (*search, error) {
	s := newSearch(caller)
	s.byAction(ActionCalled)
	s.byID("target_id", f.ConnectionID)
	s.byID("user_id", f.UserID)
	s.byID("agent_id", f.AgentID)
	s.byID("run_id", f.RunID)
	s.byID("key_id", f.KeyID)
	s.byID("pairing_id", f.PairingID)
	s.between(f.Since, f.Until)
	s.outcome, s.requestID = f.Outcome, f.RequestID
	if f.TraceID != "" {
		trace, err := domain.ParseID[domain.AnyID](f.TraceID)
		if err != nil {
			return nil, domain.Invalid("trace_id", "A trace id is 32 hexadecimal digits, and not all zeros.")
		}
		s.byID("trace_id", trace)
	}
	if f.Tool != "" {
		s.lookUp(`called_tool(r.tool, r.detail, r.outcome)`, s.bind(f.Tool, "text"))
	}
	if !f.Until.IsZero() && f.Since.After(f.Until) {
		return nil, domain.Invalid("since", "since must not be after until.")
	}
	for field, text := range map[string]string{"tool": f.Tool, "outcome": string(f.Outcome), "request_id": f.RequestID} {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return nil, domain.Invalid(field, field+" must be UTF-8 text without a NUL.")
		}
	}
	return s, f.Outcome.CheckFilter()
}

// Calls gives owners and admins their organization's tool calls, and members their own, newest first.
func (t *Trail) Calls(ctx context.Context, caller domain.Caller, filter CallFilter, page domain.PageRequest) (domain.Log[LoggedCall], error) {
	s, err := filter.search(caller)
	if err != nil {
		return domain.Log[LoggedCall]{}, err
	}
	onPage, err := t.page(ctx, s, page)
	if err != nil {
		return domain.Log[LoggedCall]{}, err
	}
	return postgres.ListLog[LoggedCall](ctx, t.db, page, selectCalls+onPage, s.args)
}

// Call returns one of the calls that Calls would list.
func (t *Trail) Call(ctx context.Context, caller domain.Caller, id domain.AuditID) (LoggedCall, error) {
	if err := IndexCalls(ctx, t.db, id); err != nil {
		return LoggedCall{}, err
	}
	s := newSearch(caller)
	return postgres.One[LoggedCall](ctx, t.db, "call", selectCalls+s.only(id), s.args)
}
