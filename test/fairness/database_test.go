//go:build processes

package fairness_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/programs"
)

const endOtherSessions = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`

// session is a connection that outlives the faults that it causes.
func session(t *testing.T, databaseURL string) (run func(sql string)) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return func(sql string) {
		_, err := conn.Exec(t.Context(), strings.ReplaceAll(sql, "THIS", conn.Config().Database))
		require.NoError(t, err)
	}
}

// requireRefusals makes a call and a change, and waits for readiness to fail with a problem that contains the text.
func (w world) requireRefusals(problem string) {
	w.t.Helper()
	for _, reply := range []apptest.Reply{w.quiet.CallTool("calm_echo", JSON{}), w.quiet.Post("/me/api-keys", JSON{"name": "another"})} {
		assert.NotEmpty(w.t, reply.Want(http.StatusServiceUnavailable).Header.Get("Retry-After"))
	}
	for _, message := range []string{"gateway request failed", "request failed"} {
		assert.Contains(w.t, w.Log(), `"`+message+`" error="the database is unavailable: `)
	}
	testkit.Eventually(w.t, func() bool {
		return strings.Contains(w.Owner.Fetch("/readyz").Want(http.StatusServiceUnavailable).Text("problem"), problem)
	}, "readiness to name the problem")
}

func (w world) requireRecovery() {
	w.t.Helper()
	testkit.Eventually(w.t, func() bool {
		return w.quiet.CallTool("calm_echo", JSON{}).Ran() && w.Owner.Fetch("/readyz").Status == http.StatusOK
	}, "calls to work again")
}

func on(databaseURL string) apptest.Options {
	return apptest.Options{Settings: map[string]string{"DATABASE_URL": databaseURL}, Intervals: apptest.QuickSweeps}
}

func TestAReadOnlyDatabase(t *testing.T) {
	database := testkit.Database(t)
	w, run := newWorld(t, on(database)), session(t, database)
	run(`ALTER DATABASE THIS SET default_transaction_read_only = on`)
	run(endOtherSessions)

	w.requireRefusals("read-only")

	run(`ALTER DATABASE THIS RESET default_transaction_read_only`)
	w.requireRecovery()
}

// PostgreSQL raises this code when a table can't grow.
func TestADatabaseWhoseDiskIsFull(t *testing.T) {
	database := testkit.Database(t)
	w, run := newWorld(t, on(database)), session(t, database)
	run(`CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER no_room BEFORE INSERT ON audit_records FOR EACH ROW EXECUTE FUNCTION no_room();
		CREATE TRIGGER no_room BEFORE INSERT ON admitted_calls FOR EACH ROW EXECUTE FUNCTION no_room()`)

	w.requireRefusals("disk is full")

	run(`DROP FUNCTION no_room CASCADE`)
	w.requireRecovery()
}

func TestADatabaseThatIsOutOfConnections(t *testing.T) {
	database := testkit.DurablePostgres(t).URL
	run := session(t, database)
	run(`CREATE ROLE limited LOGIN; GRANT ALL ON SCHEMA public TO limited; ALTER DATABASE THIS OWNER TO limited`)
	w := newWorld(t, on(database+"&user=limited"))
	run(`ALTER ROLE limited CONNECTION LIMIT 0`)
	run(endOtherSessions)

	w.requireRefusals("")

	run(`ALTER ROLE limited CONNECTION LIMIT -1`)
	w.requireRecovery()
}

func TestAFrozenDatabaseWhoseOldConnectionsStaySilent(t *testing.T) {
	database := testkit.Database(t)
	relay := testkit.RelayDatabase(t, database)
	w, run := newWorld(t, on(relay.URL)), session(t, database)
	w.requireQuietCall()
	relay.Freeze()

	w.requireRefusals("")

	assert.Contains(t, w.Log(), "schedule is failing")
	relay.Silence()
	w.requireRecovery()
	checks := func() int { return len(w.quiet.Get(w.quietConnection + "/checks").Get("items").Array()) }
	before := checks()
	run(`UPDATE accounts SET next_check_at = now()`)
	testkit.Eventually(t, func() bool { return checks() > before }, "a scheduled probe")
}

func TestALaterDeadlineLiftsNoStatementsLimit(t *testing.T) {
	t.Parallel()
	pool, err := postgres.Open(t.Context(), domain.NewSecret(testkit.Database(t)))
	require.NoError(t, err)
	defer pool.Close()
	patient, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	maintenance, end := postgres.ForMaintenance(t.Context())
	defer end()
	outlast := func(ctx context.Context) error {
		_, err := pool.Exec(ctx, `SELECT pg_sleep_for($1)`, postgres.StatementTime+time.Second)
		return err
	}
	var slow sync.WaitGroup
	defer slow.Wait()

	slow.Go(func() { assert.NoError(t, outlast(maintenance)) })
	assert.True(t, postgres.IsUnavailable(outlast(patient)))
}

func TestAFrozenProcessLosesItsLocks(t *testing.T) {
	t.Parallel()
	database := testkit.Database(t)
	pool, err := postgres.Open(t.Context(), domain.NewSecret(database))
	require.NoError(t, err)
	defer pool.Close()
	frozen, err := pool.Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, postgres.LockEventPositions.Acquire(t.Context(), frozen))

	session(t, database)(`SET lock_timeout = '1min'; SELECT pg_advisory_xact_lock(` + strconv.FormatInt(int64(postgres.LockEventPositions), 10) + `)`)

	assert.True(t, postgres.IsUnavailable(frozen.Commit(t.Context())))
}

func TestPgBouncerWorksOnlyInSessionMode(t *testing.T) {
	t.Parallel()
	// The relay gives the server an address that PgBouncer's own user can reach.
	database, err := pgconn.ParseConfig(testkit.RelayDatabase(t, testkit.Database(t)).URL)
	require.NoError(t, err)
	open := func(mode string) error {
		address, file := programs.ReserveAddress(t), filepath.Join(t.TempDir(), "pgbouncer.ini")
		host, port, _ := strings.Cut(address, ":")
		settings := []string{
			"[databases]", "pooled = host=" + database.Host + " port=" + strconv.Itoa(int(database.Port)) + " dbname=" + database.Database + " user=" + database.User,
			"[pgbouncer]", "listen_addr = " + host, "listen_port = " + port, "unix_socket_dir =", "auth_type = any", "server_tls_sslmode = disable", "pool_mode = " + mode,
		}
		if os.Geteuid() == 0 {
			settings = append(settings, "user = nobody")
		}
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(settings, "\n")+"\n"), 0o600))
		programs.Start(t, nil, "pgbouncer", file).AwaitOutput("process up")
		pool, err := postgres.Open(t.Context(), domain.NewSecret("postgres://anyone@"+address+"/pooled?sslmode=disable"))
		if err == nil {
			defer pool.Close()
			err = postgres.Migrate(t.Context(), pool)
		}
		return err
	}

	require.NoError(t, open("session"))
	require.ErrorContains(t, open("transaction"), "pooler in transaction mode")
}
