package audit

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// clockSlack is how far the time in a record's id, which is a replica's, may be from the database's.
const clockSlack = time.Minute

// search finds the ids of one page of records. It names only the conditions that are in force, so that each finds its index.
type search struct {
	args pgx.NamedArgs
	// lookups match the hashes in the indexes. Hashes can collide, so each has its exact form among the checks.
	lookups []lookup
	checks  []string
	// action is empty for calls, which the index of actions leaves out.
	action    Action
	bounds    []bound
	outcome   Outcome
	requestID string
}

// newSearch covers an organization's records for its owners and admins, and their own for members.
func newSearch(caller domain.Caller) *search {
	s := &search{args: postgres.CallerArgs(caller, nil), checks: []string{`r.organization_id = @caller_org`}}
	switch {
	case caller.Manages():
	case caller.UserID.IsZero():
		s.lookUp(`r.key_id`, `@caller_key::uuid`)
		// A service key acts as nobody, as an external person, or through a run.
		s.checks = append(s.checks, `(r.user_id IS NULL OR r.acting_as OR r.run_id IS NOT NULL)`)
	default:
		s.lookUp(`r.user_id`, `@caller_user::uuid`)
	}
	return s
}

func (s *search) bind(value any, sqlType string) string {
	name := fmt.Sprintf("value%d", len(s.args))
	s.args[name] = value
	return "@" + name + "::" + sqlType
}

// lookup is a hash as an index has it, and that of the value which is asked for.
type lookup struct{ stored, wanted string }

var ofOrganization = lookup{`uuid_hash(r.organization_id)`, `uuid_hash(@caller_org::uuid)`}

func lookupOf(column, value string) lookup {
	return lookup{`lookup_key(r.organization_id, ` + column + `)`, `lookup_key(@caller_org::uuid, ` + value + `)`}
}

func (s *search) lookUp(column, value string) {
	s.lookups, s.checks = append(s.lookups, lookupOf(column, value)), append(s.checks, column+` = `+value)
}

func (s *search) byID(column string, id [16]byte) {
	if id != [16]byte{} {
		s.lookUp("r."+column, s.bind(domain.AnyID(id), "uuid"))
	}
}

func (s *search) byAction(action Action) {
	if action == ActionCalled {
		s.checks = append(s.checks, `r.action = '`+string(ActionCalled)+`'`)
	} else {
		s.action = action
	}
}

// between also bounds the ids, since no index holds the time itself.
func (s *search) between(since, until time.Time) {
	if !since.IsZero() {
		s.checks = append(s.checks, `r.at >= `+s.bind(since, "timestamptz"))
		s.bounds = append(s.bounds, bound{">=", s.bind(firstIDAt(since.Add(-clockSlack)), "uuid")})
	}
	if !until.IsZero() {
		s.checks = append(s.checks, `r.at < `+s.bind(until, "timestamptz"))
		s.bounds = append(s.bounds, bound{"<=", s.bind(firstIDAt(until.Add(clockSlack)), "uuid")})
	}
}

// bound compares a record's id with another.
type bound struct{ operator, id string }

func firstIDAt(moment time.Time) (id domain.AnyID) {
	binary.BigEndian.PutUint64(id[:], uint64(max(moment.UnixMilli(), 1))<<16)
	return id
}

// page is a condition on id that holds for the page's records and the one after them.
func (s *search) page(page domain.PageRequest) (string, error) {
	if page.Cursor != "" {
		cursor, err := domain.ParseID[domain.AnyID](page.Cursor)
		if err != nil {
			return "", domain.BadCursor()
		}
		id := s.bind(cursor, "uuid")
		s.checks, s.bounds = append(s.checks, `r.id < `+id), append(s.bounds, bound{"<=", id})
	}
	s.args["found_limit"] = page.Limit + 1
	return `id = ANY(ARRAY(` + s.ids() + `))`, nil
}

// only is a condition on id that holds for one record, if the search covers it.
func (s *search) only(id domain.AuditID) string {
	return `id = (SELECT r.id FROM audit_records r WHERE r.id = ` + s.bind(id, "uuid") + ` AND ` + s.checked() + `)`
}

func (s *search) ids() string {
	outcomes := []Outcome{s.outcome}
	if s.outcome == AnyFailure {
		outcomes = failures
	}
	if s.outcome != "" {
		s.checks = append(s.checks, `coalesce((SELECT outcome FROM call_outcomes WHERE id = r.id), r.outcome) = ANY(`+s.bind(outcomes, "text[]")+`)`)
	}
	switch {
	case s.requestID != "":
		id := s.bind(s.requestID, "text")
		return s.through(`call_outcomes`, `hashtext(o.request_id) = hashtext(`+id+`) AND o.request_id = `+id, `true`)
	case s.outcome == "", s.outcome == OutcomeOK, s.action != "":
		return s.records(s.lookups)
	case s.outcome == outcomeRunning:
		return s.through(`unsettled_records`, `true`, `true`)
	default:
		return s.withOutcomes(outcomes)
	}
}

// withOutcomes looks in both places for each outcome: a refusal's is in its record, and that of a call which ran in call_outcomes.
// An outcome that was stored before its record was indexed has no hashes, and is always a candidate.
func (s *search) withOutcomes(outcomes []Outcome) string {
	hashes := []string{ofOrganization.wanted}
	for _, l := range s.lookups {
		hashes = append(hashes, l.wanted)
	}
	var parts []string
	for _, outcome := range outcomes {
		value := s.bind(outcome, "text")
		parts = append(parts,
			s.through(`call_outcomes`, `o.outcome <> 'ok' AND o.outcome = `+value, `o.lookups @> ARRAY[`+strings.Join(hashes, `, `)+`] IS NOT FALSE`),
			s.records(append([]lookup{lookupOf(`r.outcome`, value)}, s.lookups...), `r.outcome NOT IN ('ok', 'started')`))
	}
	return `(` + strings.Join(parts, `) UNION ALL (`) + `)`
}

// records reads audit_records in the order of an index.
func (s *search) records(lookups []lookup, conditions ...string) string {
	if s.action != "" {
		conditions = append(conditions, `r.organization_id = @caller_org AND r.action <> '`+string(ActionCalled)+`' AND r.action = `+s.bind(s.action, "text"))
	} else if len(lookups) == 0 {
		lookups = []lookup{ofOrganization}
	}
	// The index of actions holds whole ids.
	place := `%s`
	if len(lookups) > 0 {
		place = `id_second(%s)`
	}
	for _, l := range lookups {
		conditions = append(conditions, l.stored+` = `+l.wanted)
	}
	for _, b := range s.bounds {
		conditions = append(conditions, fmt.Sprintf(place+b.operator+place, `r.id`, b.id))
	}
	return `SELECT r.id FROM audit_records r WHERE ` + strings.Join(append(conditions, s.checked()), ` AND `) +
		` ORDER BY ` + fmt.Sprintf(place, `r.id`) + ` DESC, r.id DESC LIMIT @found_limit`
}

// through reads the matching rows o of a smaller table, and checks the record of each that is a candidate.
func (s *search) through(table, match, candidate string) string {
	for _, b := range s.bounds {
		match += ` AND o.id ` + b.operator + ` ` + b.id
	}
	return `SELECT o.id FROM ` + table + ` o WHERE ` + match + ` AND CASE WHEN ` + candidate +
		` THEN (SELECT ` + s.checked() + ` FROM audit_records r WHERE r.id = o.id) END ORDER BY o.id DESC LIMIT @found_limit`
}

// checked hides the checks from the planner, which would count each filter twice and expect far too few rows.
func (s *search) checked() string {
	return `CASE WHEN ` + strings.Join(s.checks, ` AND `) + ` THEN true END`
}
