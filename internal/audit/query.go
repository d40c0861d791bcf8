package audit

import (
	"context"

	"github.com/jackc/pgx/v5"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// Query selects a page of the matching records that the caller may see, for postgres.ListLog.
func (t *Trail) Query(ctx context.Context, caller domain.Caller, f Filter, page domain.PageRequest) (string, pgx.NamedArgs, error) {
	s := newSearch(caller)
	s.byAction(f.Action)
	s.byID("user_id", f.UserID)
	s.byID("pairing_id", f.PairingID)
	s.byID("target_id", f.TargetID)
	s.between(f.Since, f.Until)
	s.outcome = f.Outcome
	onPage, err := t.page(ctx, s, page)
	return `
		SELECT id, at, organization_id, user_id, key_id, run_id, agent_id, pairing_id, acting_as, address, action, target_id, target_name, detail,
		       coalesce((SELECT outcome FROM call_outcomes WHERE id = r.id), r.outcome) AS outcome
		FROM audit_records r WHERE ` + onPage, s.args, err
}

// page is a condition for one page of a search. It first indexes the calls that have been admitted, so that the page lacks none.
func (t *Trail) page(ctx context.Context, s *search, page domain.PageRequest) (string, error) {
	onPage, err := s.page(page)
	if err != nil {
		return "", err
	}
	return onPage, IndexCalls(ctx, t.db, domain.AuditID{})
}

// RecentActions lists the actions of the newest 10,000 records that the caller may see. The whole trail is too long to scan.
func (t *Trail) RecentActions(ctx context.Context, caller domain.Caller) ([]Action, error) {
	query, args, err := t.Query(ctx, caller, Filter{}, domain.PageRequest{Limit: 10_000})
	if err != nil {
		return nil, err
	}
	return postgres.Column[Action](ctx, t.db, `SELECT DISTINCT action FROM (`+query+`) recent ORDER BY action`, pgx.QueryExecModeCacheDescribe, args)
}
