package apptest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"path"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/testkit/fakemcp"
)

// The tools that stand out in seeded traffic.
const (
	BusiestTool = "search_code"
	FailingTool = "update_deal"
	SlowestTool = "run_query"
	// SlowerTool has taken five times as long for the last six days.
	SlowerTool = "search_articles"
)

// UnusedTools are offered, and never called.
var UnusedTools = []string{"delete_branch", "create_release", "merge_contacts", "export_contacts", "archive_article", "drop_table"}

type seededTool struct {
	server, name string
	// share weighs how often it is called.
	share            int
	medianMS, failed float64
}

var seededTools = []seededTool{
	{"code", BusiestTool, 24, 180, 0.004}, {"code", "read_file", 17, 60, 0.008}, {"code", "open_pull_request", 4, 620, 0.03},
	{server: "code", name: "delete_branch"}, {server: "code", name: "create_release"},
	{"crm", "find_customer", 11, 240, 0.005}, {"crm", FailingTool, 6, 410, 0.22}, {server: "crm", name: "merge_contacts"}, {server: "crm", name: "export_contacts"},
	{"handbook", SlowerTool, 9, 210, 0.004}, {"handbook", "read_article", 8, 45, 0.002}, {server: "handbook", name: "archive_article"},
	{"helpdesk", "list_requests", 10, 130, 0.004}, {"helpdesk", "send_reply", 5, 330, 0.02},
	{"warehouse", SlowestTool, 3, 1500, 0.06}, {"warehouse", "describe_table", 3, 90, 0}, {server: "warehouse", name: "drop_table"},
}

// TrafficOptions size the traffic. The defaults are 30 days, and 150 calls on a weekday.
type TrafficOptions struct{ Days, CallsPerDay int }

// Traffic is what SeedTraffic made.
type Traffic struct {
	// Servers and Agents are ids by name.
	Servers, Agents map[string]string
	// People are members, by name.
	People map[string]Client
	// Calls counts the records.
	Calls int
}

// seeder makes up the same calls on each run, but for their dates.
type seeder struct {
	Traffic
	random            *rand.Rand
	now               time.Time
	organization      uuid.UUID
	callers           []seededCaller
	records, outcomes [][]any
}

type seededCaller struct {
	user  uuid.UUID
	agent *uuid.UUID
}

// SeedTraffic adds five shared servers, four members and two agents to an admin's organization, and their calls up to now.
// The calls follow office hours and weekdays. Usage has summed them when it returns.
func (d *Deployment) SeedTraffic(admin Client, options TrafficOptions) Traffic {
	d.tb.Helper()
	s := &seeder{
		Traffic: Traffic{Servers: map[string]string{}, Agents: map[string]string{}, People: map[string]Client{}},
		//nolint:gosec // The same calls are seeded on every run.
		random: rand.New(rand.NewPCG(1, 2)), now: time.Now(), organization: uuid.MustParse(admin.Get("/organization").Want(http.StatusOK).Text("id")),
	}
	s.addServers(admin)
	s.addCallers(admin)
	days := cmp.Or(options.Days, 30)
	for age := range days {
		date := s.now.UTC().Truncate(24*time.Hour).AddDate(0, 0, -age)
		// Use grows over the time.
		busy := [7]float64{0.16, 0.95, 1.1, 1.05, 1, 0.8, 0.2}[date.Weekday()] * (1.1 - 0.3*float64(age)/float64(days)) * (0.92 + 0.16*s.random.Float64())
		for range int(busy * float64(cmp.Or(options.CallsPerDay, 150))) {
			hour := math.Mod(24+13+3.5*s.random.NormFloat64(), 24)
			if at := date.Add(time.Duration(hour * float64(time.Hour))); at.Before(s.now) {
				s.addCall(at, age)
			}
		}
	}
	require.NoError(d.tb, pgx.BeginFunc(d.tb.Context(), d.Pool, func(tx pgx.Tx) error {
		if _, err := tx.CopyFrom(d.tb.Context(), pgx.Identifier{"audit_records"}, []string{
			"id", "at", "organization_id", "user_id", "agent_id", "acting_as", "action", "target_id", "target_name", "detail", "outcome", "request_bytes",
		}, pgx.CopyFromRows(s.records)); err != nil {
			return err
		}
		_, err := tx.CopyFrom(d.tb.Context(), pgx.Identifier{"call_outcomes"},
			[]string{"id", "outcome", "duration_ms", "response_bytes", "http_status", "error_code", "request_id"}, pgx.CopyFromRows(s.outcomes))
		return err
	}))
	d.SumUsage()
	s.Calls = len(s.records)
	return s.Traffic
}

// IndexCalls puts the records of the calls so far into audit_records, for a test that reads the table itself.
func (d *Deployment) IndexCalls() {
	d.tb.Helper()
	require.NoError(d.tb, audit.IndexCalls(d.tb.Context(), d.Pool, domain.AuditID{}))
}

// SumUsage has usage take in the records that are stored, without a wait for the worker's schedule.
func (d *Deployment) SumUsage() {
	d.tb.Helper()
	require.NoError(d.tb, audit.Settle(d.tb.Context(), d.Pool))
}

func (s *seeder) addServers(admin Client) {
	names := map[string][]string{}
	for _, tool := range seededTools {
		names[tool.server] = append(names[tool.server], tool.name)
	}
	for server, tools := range names {
		connection := admin.Create(Shared, JSON{"name": server, "url": fakemcp.Start(admin.tb, fakemcp.Options{Tools: fakemcp.Tools(tools...)}).URL})
		admin.ApproveAll(connection)
		s.Servers[server] = path.Base(connection)
	}
}

func (s *seeder) addCallers(admin Client) {
	for _, person := range []struct {
		name, agent string
		share       int
	}{{"Backend engineer", "Code review", 4}, {"Support agent", "Request triage", 3}, {"Account manager", "", 2}, {"Data analyst", "", 1}} {
		member := admin.Invite("member")
		member.Patch("/me", JSON{"name": person.name}).Want(http.StatusOK)
		s.People[person.name] = member
		user := uuid.MustParse(member.UserID())
		for range person.share {
			s.callers = append(s.callers, seededCaller{user: user})
		}
		if person.agent != "" {
			s.Agents[person.agent] = path.Base(admin.Create("/agents", JSON{"name": person.agent}))
			s.callers = append(s.callers, seededCaller{user, new(uuid.MustParse(s.Agents[person.agent]))})
		}
	}
}

func (s *seeder) pickTool() seededTool {
	for {
		if tool := seededTools[s.random.IntN(len(seededTools))]; s.random.IntN(seededTools[0].share) < tool.share {
			return tool
		}
	}
}

func (s *seeder) addCall(at time.Time, daysAgo int) {
	tool, caller := s.pickTool(), s.callers[s.random.IntN(len(s.callers))]
	if tool.name == SlowerTool && daysAgo < 6 {
		tool.medianMS *= 5
	}
	// The failing tool's server had two bad days.
	if tool.server == "crm" && (daysAgo == 8 || daysAgo == 9) {
		tool.failed += 0.3
	}
	outcome, status, code := "ok", http.StatusOK, (*string)(nil)
	switch failed := s.random.Float64() < tool.failed; {
	case failed && tool.server == "crm":
		outcome, status, code = "unknown", http.StatusInternalServerError, new("server_error")
	case failed:
		outcome = "tool_error"
	}
	id := idAt(at)
	s.records = append(s.records, []any{
		id, at, s.organization, caller.user, caller.agent, false, string(audit.ActionCalled), uuid.MustParse(s.Servers[tool.server]), tool.server, tool.name, "started", 20 + s.random.IntN(300),
	})
	s.outcomes = append(s.outcomes, []any{
		id, outcome, int(tool.medianMS * math.Exp(0.3*s.random.NormFloat64())), 100 + s.random.IntN(8000), status, code, fmt.Sprintf("req_%08x", s.random.Uint32()),
	})
}

// idAt is the id that a record would have got at a time.
func idAt(at time.Time) uuid.UUID {
	id := uuid.Must(uuid.NewV7())
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(at.UnixMilli()))[2:])
	return id
}
