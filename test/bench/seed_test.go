package bench_test

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/infra/keyring"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/programs"
)

// hostLimit is the default of PROBE_HOST_LIMIT.
const hostLimit = 8

// fleet is an API and a worker on a durable database, which it fills faster than the API could.
type fleet struct {
	*programs.Cluster
	b    *testing.B
	ring *keyring.Ring
}

// seeded is a connection that was written straight to the database.
type seeded struct {
	account      domain.AccountID
	organization domain.OrganizationID
	url          string
}

func startFleet(b *testing.B) fleet {
	b.Helper()
	cluster := programs.StartCluster(b, programs.ClusterOptions{APIs: 1, Workers: 1, Settings: programs.Settings{
		"DATABASE_URL": testkit.DurableDatabase(b), "PROBE_HOST_LIMIT": strconv.Itoa(hostLimit),
	}})
	var keys keyring.Keys
	require.NoError(b, keys.UnmarshalText([]byte(cluster.Settings["KEYS"])))
	ring, err := keyring.New(keys)
	require.NoError(b, err)
	return fleet{cluster, b, ring}
}

// seed deals connections out to new organizations and to the URLs. Each holds serverToken, and none is due.
func (f fleet) seed(count, organizations int, auth connections.AuthType, urls []string) []seeded {
	owners := make([]domain.OrganizationID, organizations)
	for i := range owners {
		var err error
		owners[i], err = domain.ParseID[domain.OrganizationID](f.Owner.Post("/organizations", apptest.JSON{"name": rand.Text()}).Want(http.StatusCreated).Text("id"))
		require.NoError(f.b, err)
	}
	all := make([]seeded, count)
	for i := range all {
		all[i] = seeded{domain.NewID[domain.AccountID](), owners[i/len(urls)%organizations], urls[i%len(urls)]}
	}
	f.write(all, func(batch *pgx.Batch, s seeded) {
		batch.Queue(`
			WITH connection AS (
				INSERT INTO connections (id, scope, organization_id, name, label, url, transport, auth_type, auth_header, auth_prefix, credential_mode, is_enabled, is_default)
				VALUES ($1, 'organization', $2, replace($1::uuid::text, '-', ''), '', $3, 'streamable_http', $4, '', '', 'shared', true, false))
			INSERT INTO accounts (id, connection_id, organization_id, credential) VALUES ($5, $1, $2, $6)`,
			domain.NewID[domain.ConnectionID](), s.organization, s.url, auth, s.account, f.seal("credential", s.account, s, apptest.JSON{"token": serverToken}))
	})
	return all
}

// write keeps its transactions short, because every row raises its organization's epoch.
func (f fleet) write(all []seeded, queue func(*pgx.Batch, seeded)) {
	for chunk := range slices.Chunk(all, 200) {
		var batch pgx.Batch
		for _, s := range chunk {
			queue(&batch, s)
		}
		require.NoError(f.b, f.Pool.SendBatch(f.b.Context(), &batch).Close())
	}
	f.exec(`ANALYZE connections, accounts, grants`)
}

func (f fleet) seal(purpose keyring.Purpose, row [16]byte, of seeded, secret apptest.JSON) keyring.Sealed {
	sealed, err := keyring.SealJSON(f.ring, keyring.Binding{Purpose: purpose, Row: row, Owner: of.organization}, secret)
	require.NoError(f.b, err)
	return sealed
}

func (f fleet) exec(statement string, args ...any) {
	_, err := f.Pool.Exec(f.b.Context(), statement, args...)
	require.NoError(f.b, err)
}

func (f fleet) moment(query string, args ...any) (moment time.Time) {
	require.NoError(f.b, f.Pool.QueryRow(f.b.Context(), query, args...).Scan(&moment))
	return moment
}

// awaitCount waits for as long as a count keeps rising.
func (f fleet) awaitCount(count func() int64, target int64, what string) {
	for reached := count(); reached < target; reached = count() {
		testkit.Eventually(f.b, func() bool { return count() >= min(reached+100, target) }, what)
	}
}

// reportPeakMemory reports nothing outside Linux.
func reportPeakMemory(b *testing.B, name string, process *programs.Replica) {
	b.Helper()
	if peak, known := process.PeakMiB(b); known {
		b.ReportMetric(peak, name+"-peak-MiB")
	}
}

// byUnit holds one figure of each round, for each unit.
type byUnit map[string][]float64

func (u byUnit) add(round map[string]float64) {
	for unit, value := range round {
		u[unit] = append(u[unit], value)
	}
}

func (u byUnit) reportMedians(b *testing.B) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for unit, values := range u {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
	}
}
