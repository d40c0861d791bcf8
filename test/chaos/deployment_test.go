//go:build chaos

package chaos_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/identity"
	"patchbay/internal/infra/keyring"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/programs"
)

const replicas = 2

// deployment is Patchbay and its services. A process that is started again keeps its address.
type deployment struct {
	tb            testing.TB
	postgres      *testkit.PostgresServer
	nats          *programs.NATSCluster
	apis, workers []*replica
	// pool never writes to Patchbay's tables.
	pool *pgxpool.Pool
	// owner fails the test on any trouble, so it is for before and after the faults.
	owner apptest.Client
}

// replica is the place of an API or worker process.
type replica struct {
	*programs.Process
	program programs.Program
	host    host
	// name is also that of its database sessions.
	name, url, metricsURL string
	settings              programs.Settings
	// database carries its connections to PostgreSQL.
	database *testkit.DatabaseRelay
}

func deploy(tb testing.TB, extra programs.Settings) *deployment {
	tb.Helper()
	d := &deployment{tb: tb, nats: programs.StartNATSCluster(tb), postgres: testkit.DurablePostgres(tb)}
	for i := range replicas {
		d.apis = append(d.apis, d.newReplica(programs.API, "api-"+strconv.Itoa(i)))
		d.workers = append(d.workers, d.newReplica(programs.Worker, "worker-"+strconv.Itoa(i)))
	}
	shared := programs.Settings{
		"NATS_URL": d.nats.URL, "KEYS": keyring.GenerateKey(1).Reveal(), "BOOTSTRAP_KEY": identity.GenerateKey().Reveal(),
		"PUBLIC_URL": d.apis[0].url, "ALIAS_ORIGINS": d.apis[1].url,
		"EGRESS_ALLOW": "127.0.0.0/8", "REGISTRY_URL": "off", "LOG_FORMAT": "json",
	}
	maps.Copy(shared, extra)
	for _, process := range d.processes() {
		maps.Copy(process.settings, shared)
	}
	var err error
	d.pool, err = pgxpool.New(tb.Context(), d.postgres.URL)
	require.NoError(tb, err)
	tb.Cleanup(d.pool.Close)
	d.sizePostgres()

	d.start(d.processes()...)
	d.owner = apptest.NewClient(tb, d.apis[0].url, shared["BOOTSTRAP_KEY"])
	d.prepareFullDisk()
	d.awaitReplicated()
	return d
}

// sizePostgres allows twice the processes' connections, since the abandoned ones outlive a partition for a while.
// At the default of 100 they could shut out the run's own checks.
func (d *deployment) sizePostgres() {
	d.exec(`ALTER SYSTEM SET max_connections = 200`)
	d.postgres.Stop()
	d.postgres.Start()
	d.pool.Reset()
}

func (d *deployment) newReplica(program programs.Program, name string) *replica {
	d.tb.Helper()
	host, database := newHost(d.tb), testkit.RelayDatabase(d.tb, d.postgres.URL)
	listen, metrics := host.address(8080), host.address(9464)
	return &replica{
		program: program, host: host, name: name, url: "http://" + listen, metricsURL: "http://" + metrics, database: database,
		settings: programs.Settings{"LISTEN": listen, "METRICS_LISTEN": metrics, "DATABASE_URL": database.URL},
	}
}

func (d *deployment) processes() []*replica { return slices.Concat(d.apis, d.workers) }

func (d *deployment) start(processes ...*replica) {
	d.tb.Helper()
	for _, p := range processes {
		p.Process = p.host.start(append(p.settings.Environ(), "PGAPPNAME="+p.name), p.program.Path(d.tb))
	}
	for _, p := range processes {
		p.AwaitOutput(`"msg":"started"`)
	}
}

// awaitReplicated returns the NATS nodes that lead the two streams.
func (d *deployment) awaitReplicated() [2]*programs.NATSNode {
	d.tb.Helper()
	return [2]*programs.NATSNode{d.nats.AwaitReplicated("PATCHBAY_COMMANDS", 1), d.nats.AwaitReplicated("PATCHBAY_EVENTS", 2)}
}

// texts runs a query that returns one column of text.
func (d *deployment) texts(query string, args ...any) []string {
	d.tb.Helper()
	column, err := postgres.Column[string](d.tb.Context(), d.pool, query, args...)
	require.NoError(d.tb, err)
	return column
}

func (d *deployment) count(query string, args ...any) (count int) {
	d.tb.Helper()
	require.NoError(d.tb, d.pool.QueryRow(d.tb.Context(), query, args...).Scan(&count))
	return count
}
