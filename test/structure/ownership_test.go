package structure_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/testkit"
)

// layers are the top-level folders of internal/, highest first, as in docs/architecture.md.
var layers = [][]string{
	{"app"}, {"api", "console", "cli", "jobs"}, {"gateway"}, {"setup", "admin"}, {"agents"}, {"health"}, {"policy"}, {"webhooks"},
	{"connections"}, {"catalog", "identity"}, {"audit", "events", "upstream"}, {"infra"}, {"domain"},
}

// tablesOf lists each folder's tables and views. River's own belong to jobs.
var tablesOf = map[string]string{
	"gateway":     "access_epochs mcp_sessions gateway_replicas upstream_sessions relayed_messages tasks resource_links request_states quota_counts quota_rounds",
	"setup":       "inspections managed_things",
	"agents":      "agents agent_versions runs run_connections run_attachments default_connections speaker_consents turns",
	"health":      "checks listings",
	"policy":      "tools session_lists session_tools listed_tools tool_versions approved_tools server_instructions approved_instructions disabled_tools first_listings tool_rules rule_acceptances rule_firings guards guard_acceptances guard_firings approvals approval_keys policy_version",
	"webhooks":    "triggers hooks leftover_hooks trigger_deliveries failed_deliveries event_subscriptions event_deliveries fan_out",
	"connections": "github_apps connections call_captures personal_uses accounts account_holds user_variables grants oauth_registrations oauth_flows oauth_revocations",
	"catalog":     "catalog_entries catalog_notes registry_servers registry_texts registry_state registry_runs registry_staged",
	"identity": "organizations users memberships former_members groups group_members api_keys invitations " +
		"provisioned_people suspended_group_members " +
		"signing_keys browser_sessions sign_in_links familiar_networks openid_identities openid_attempts claimed_teams " +
		"pairings pairing_clients client_documents pairing_assertions pairing_requests pairing_access_tokens pairing_refresh_tokens",
	"audit":  "admitted_calls unsettled_records usage_sums export_pages audit_records call_outcomes call_detections calls",
	"events": "outbox commands events",
	"infra":  "attempts idempotent_requests goose_db_version",
}

// upwardReads are the only places that read a table of a higher folder, each with its reason. Nothing may write upwards.
var upwardReads = map[string]string{
	"internal/audit/call_log.go api_keys":             "A call is shown with its key's name, which would otherwise be stored with every call.",
	"internal/audit/call_log.go pairings":             "Likewise with the name of its pairing's client.",
	"internal/infra/postgres/caller.go group_members": "The event feed needs the rule of visibility too, within its own statement.",
	"internal/policy/approvals/requester.go runs":     "Lists of approvals filter by whether the run that asked still lives.",
	"internal/policy/approvals/requester.go agents":   "They also filter by whether its person may still use the agent.",
	"internal/policy/tools/rule_record.go agents":     "A rule's audit record names its agent, which may be gone when the record is read.",
	"internal/policy/tools/rule_conditions.go agents": "A condition may ask for the slug of the agent that calls.",
	"internal/audit/settle.go organizations":          "Records outlive their organization, and its usage and export must not come back.",
	"internal/catalog/list.go connections":            "An entry is shown with the readiness of the caller's connections to it.",
	"internal/catalog/list.go accounts":               "That readiness is the last_status of the caller's account.",
	"internal/identity/pairing/decide.go connections": "A pairing may be confined only to connections that its person can see.",
}

var (
	writtenTable = regexp.MustCompile(`\b(?:INSERT\s+INTO|MERGE\s+INTO|DELETE\s+FROM|TRUNCATE|COPY|UPDATE)\s+(?:ONLY\s+|TABLE\s+)?([a-z_]+|[?%])`)
	rowLock      = regexp.MustCompile(`FOR (NO KEY )?UPDATE`)
	namedTables  = regexp.MustCompile(`\b(?:FROM|JOIN|USING)\s+([a-z_]+(?:(?:\s+\w+)?,\s*[a-z_]+)*)`)
)

// tablesIn returns what a statement writes and reads. A written table whose name is computed is ? or %.
func tablesIn(sql string) (written, read []string) {
	for _, match := range writtenTable.FindAllStringSubmatch(rowLock.ReplaceAllString(sql, ""), -1) {
		written = append(written, match[1])
	}
	for _, match := range namedTables.FindAllStringSubmatch(sql, -1) {
		for item := range strings.SplitSeq(match[1], ",") {
			read = append(read, strings.Fields(item)[0])
		}
	}
	return written, read
}

func ownerOf(table string) string {
	if strings.HasPrefix(table, "river_") {
		return "jobs"
	}
	for folder, tables := range tablesOf {
		if slices.Contains(strings.Fields(tables), table) {
			return folder
		}
	}
	return ""
}

func layerOf(t *testing.T, folder string) int {
	t.Helper()
	layer := slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, folder) })
	require.GreaterOrEqual(t, layer, 0, "internal/%s needs a place in layers", folder)
	return layer
}

func TestEveryTableHasOneOwner(t *testing.T) {
	t.Parallel()
	ours := slices.DeleteFunc(schemaTables(t, testkit.Pool(t)), func(table string) bool { return ownerOf(table) == "jobs" })
	assert.ElementsMatch(t, ours, strings.Fields(strings.Join(slices.Collect(maps.Values(tablesOf)), " ")))
}

func TestOnlyItsOwnerWritesATable(t *testing.T) {
	t.Parallel()
	for _, text := range sourceTexts(t) {
		written, _ := tablesIn(text.value)
		for _, table := range written {
			if owner := ownerOf(table); owner != "" {
				assert.Equal(t, owner, text.folder, "%s writes %s; call a function of its owner", text.place, table)
			} else {
				// Retention and key rotation work on any table.
				assert.Equal(t, "infra", text.folder, "%s writes a table that this test can't name: %s", text.place, text.value)
			}
		}
	}
}

func TestNoFolderReadsATableOfAHigherOne(t *testing.T) {
	t.Parallel()
	unused := maps.Clone(upwardReads)
	for _, text := range sourceTexts(t) {
		file, _, _ := strings.Cut(text.place, ":")
		_, read := tablesIn(text.value)
		for _, table := range read {
			if owner := ownerOf(table); owner != "" && layerOf(t, owner) < layerOf(t, text.folder) {
				assert.NotEmpty(t, upwardReads[file+" "+table], "%s reads %s, which belongs to the higher folder %s", text.place, table, owner)
				delete(unused, file+" "+table)
			}
		}
	}
	assert.Empty(t, unused, "these exceptions are no longer needed")
}

func TestTheOwnershipCheckFindsEachTable(t *testing.T) {
	t.Parallel()
	written, read := tablesIn(`
		WITH gone AS (DELETE FROM turns t USING runs r, agents), held AS (SELECT FROM users u, groups g JOIN hooks ON true FOR UPDATE of u),
		changed AS (UPDATE grants SET state = '') INSERT INTO checks (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET id = $1`)
	assert.Equal(t, []string{"turns", "grants", "checks"}, written)
	assert.Equal(t, []string{"turns", "runs", "agents", "users", "groups", "hooks"}, read)
}
