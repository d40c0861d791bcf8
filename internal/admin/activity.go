package admin

import (
	"context"

	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

const maxActionLength = 100

// NamedRecord is an audit record with today's names for its ids. A name is empty if there is no such id, or its holder is gone.
type NamedRecord struct {
	audit.Record
	UserName, KeyName, ClientName, AgentName string
	// DetailName is that of the person whom the detail names by id.
	DetailName string
}

// Activity lists the audit records that the caller may see, for people to read.
func (s *Service) Activity(ctx context.Context, caller domain.Caller, filter audit.Filter, page domain.PageRequest) (domain.Log[NamedRecord], error) {
	if err := domain.CheckLine("action", string(filter.Action), maxActionLength); err != nil {
		return domain.Log[NamedRecord]{}, err
	}
	records, args, err := audit.NewTrail(s.pool).Query(ctx, caller, filter, page)
	if err != nil {
		return domain.Log[NamedRecord]{}, err
	}
	return postgres.ListLog[NamedRecord](ctx, s.pool, page, `
		SELECT r.*,
		       coalesce((SELECT name FROM users WHERE id = r.user_id), '') AS user_name,
		       coalesce((SELECT name FROM api_keys WHERE id = r.key_id), '') AS key_name,
		       coalesce((SELECT client_name FROM pairings WHERE id = r.pairing_id), '') AS client_name,
		       coalesce((SELECT name FROM agents WHERE id = coalesce(r.agent_id, (SELECT agent_id FROM runs WHERE id = r.run_id))), '') AS agent_name,
		       CASE WHEN r.action IN ('group.add_member', 'group.remove_member')
		            THEN coalesce((SELECT name FROM users WHERE id = substring(r.detail FROM '^user ([0-9a-f-]{36})$')::uuid), '')
		            ELSE '' END AS detail_name
		FROM (`+records+`) r`, args)
}
