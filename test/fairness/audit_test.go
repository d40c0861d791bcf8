package fairness_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"patchbay/internal/app/apptest"
	"patchbay/internal/audit"
	"patchbay/internal/domain"
)

func TestNoFilterOfTheAuditTrailReadsOtherPeoplesRecords(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	organization := domain.NewID[domain.OrganizationID]()
	d.Exec(`
		INSERT INTO audit_records (id, organization_id, user_id, key_id, acting_as, action, target_id, target_name, detail, outcome)
		SELECT ('01' || lpad(to_hex(i * 100), 10, '0') || repeat('0', 20))::uuid, $1, $1, $1, false, 'tool.called', $1, '', '', 'ok' FROM generate_series(1, 10000) i`, organization)
	d.Exec(`ANALYZE audit_records`)
	admin := domain.Caller{OrganizationID: organization, UserID: domain.NewID[domain.UserID](), Role: domain.RoleAdmin}
	for name, reading := range map[string]struct {
		domain.Caller
		audit.Filter
	}{
		"a member":         {Caller: domain.Caller{OrganizationID: organization, UserID: admin.UserID, Role: domain.RoleMember}},
		"a service key":    {Caller: domain.Caller{OrganizationID: organization, KeyID: domain.NewID[domain.KeyID](), Role: domain.RoleMember}},
		"an action":        {admin, audit.Filter{Action: "connection.created"}},
		"the usual action": {admin, audit.Filter{Action: audit.ActionCalled}},
		"a person":         {admin, audit.Filter{UserID: admin.UserID}},
		"a pairing":        {admin, audit.Filter{PairingID: domain.NewID[domain.PairingID]()}},
		"a target":         {admin, audit.Filter{TargetID: domain.NewID[domain.AnyID]()}},
	} {
		query, args, err := audit.NewTrail(d.Pool).Query(t.Context(), reading.Caller, reading.Filter, domain.PageRequest{Limit: 20})
		require.NoError(t, err)
		var plan string
		require.NoError(t, d.Pool.QueryRow(t.Context(), `EXPLAIN (ANALYZE, FORMAT JSON) `+query, args).Scan(&plan))
		var read int64
		for _, field := range []string{"Actual Rows", "Rows Removed by Filter"} {
			for _, rows := range gjson.Get(plan, "@dig:"+field).Array() {
				read += rows.Int()
			}
		}
		assert.Contains(t, plan, "Index", name)
		assert.Less(t, read, int64(500), "%s: %s", name, plan)
	}
}
