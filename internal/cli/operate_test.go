package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app"
	"patchbay/internal/app/apptest"
	"patchbay/internal/cli"
	"patchbay/internal/identity"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
)

func TestUpSignsInAndKeepsItsKeysAcrossRestarts(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	sh := newShell(t, "PATCHBAY_DATA_DIR="+folder)
	serving := sh.with("PATCHBAY_DATABASE_URL="+testkit.Database(t), "PATCHBAY_METRICS_LISTEN=off", "PATCHBAY_EGRESS_ALLOW=127.0.0.1")
	server := needing(t, map[string]string{"Authorization": "Bearer token"})
	assert.Contains(t, sh.fails("list"), "patchbay up")

	// Neither failed start may leave a key behind that the next one can't use.
	assert.Contains(t, serving.with("PATCHBAY_BOOTSTRAP_KEY=short").fails("up"), "32 characters")
	assert.Contains(t, serving.with("PATCHBAY_LISTEN="+strings.Split(server.URL, "/")[2]).fails("up"), "has the port")
	early, err := cli.ReadSignIn(folder)
	require.NoError(t, err)

	first := serving.start("up")
	sh.awaitOutput(first, "is signed in")
	stored, err := cli.ReadSignIn(folder)
	require.NoError(t, err)
	assert.Equal(t, early.Key.Reveal(), stored.Key.Reveal())
	file, err := os.Stat(filepath.Join(folder, "cli.json"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), file.Mode())
	assert.Contains(t, serving.fails("up"), "already running")
	sh.piping("token").ok("connect", server.URL, "--name", "kept", "--token-stdin")
	assert.EqualValues(t, 2, sh.json("keys", "rotate").Get("active_version").Int())
	assert.Zero(t, first.stop())
	assert.NotContains(t, first.stdout.String()+first.stderr.String(), stored.Key.Reveal())
	assert.Contains(t, sh.fails("list"), "is not running")

	second := serving.with("PATCHBAY_BOOTSTRAP_KEY=" + identity.GenerateKey().Reveal()).start("up")
	sh.awaitOutput(second, "is signed in")
	sh.ok("test", "kept")
	assert.Zero(t, second.stop())

	require.NoError(t, os.Remove(filepath.Join(folder, "cli.json")))
	sh.awaitOutput(serving.start("up"), "Set PATCHBAY_API_KEY")
	sh.with("PATCHBAY_API_KEY=" + stored.Key.Reveal()).ok("list")
}

func TestTheStoredKeyGoesOnlyToItsOwnURL(t *testing.T) {
	t.Parallel()
	var ownRequests, otherRequests atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { otherRequests.Add(1) }))
	defer other.Close()
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ownRequests.Add(1)
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	}))
	defer own.Close()
	folder := t.TempDir()
	sh := newShell(t, "PATCHBAY_DATA_DIR="+folder)
	signIn := cli.SignIn{URL: own.URL, Key: identity.GenerateKey()}

	require.NoError(t, signIn.Write(folder))
	assert.Contains(t, sh.fails("list"), "is not running")
	signIn.Running = true
	require.NoError(t, signIn.Write(folder))
	assert.Contains(t, sh.with("PATCHBAY_URL="+other.URL).fails("list"), "PATCHBAY_API_KEY is not")
	assert.Contains(t, sh.with("PATCHBAY_URL="+own.URL+"/").fails("list"), "HTTP 307")
	assert.EqualValues(t, 1, ownRequests.Load())
	assert.Zero(t, otherRequests.Load())
}

func TestAPIKeys(t *testing.T) {
	t.Parallel()
	sh := signedIn(t, apptest.Start(t, apptest.Options{NoWorker: true}).Owner)
	laptop := sh.with("PATCHBAY_API_KEY=" + sh.ok("keys", "create", "laptop"))
	assert.Contains(t, laptop.ok("keys", "list"), "laptop")
	assert.Contains(t, laptop.fails("keys", "revoke", "laptop"), "--force")
	sh.ok("keys", "revoke", "laptop")
	assert.Contains(t, laptop.fails("list"), "PATCHBAY_API_KEY")

	robot := sh.with("PATCHBAY_API_KEY=" + sh.ok("keys", "create", "ci", "--service", "--role", "admin"))
	assert.Equal(t, "admin", sh.json("keys", "list", "--service").Get("0.role").String())
	assert.Equal(t, "[]\n", robot.ok("list", "--json"))
	assert.Contains(t, robot.fails("keys", "rotate"), "operator")

	reader := sh.with("PATCHBAY_API_KEY=" + sh.ok("keys", "create", "report", "--read-only", "--expires-in", "24h"))
	assert.Regexp(t, `\dZ +you, read-only +report`, reader.ok("keys", "list"))
	assert.Contains(t, reader.fails("keys", "create"), "read-only")
	assert.Contains(t, sh.fails("keys", "create", "--expires-in", "0s"), "in the future")
}

func TestRotationOnTheDatabase(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	d.Owner.Create(apptest.Personal, apptest.JSON{"name": "a", "url": fakemcp.Start(t, fakemcp.Options{}).URL, "auth_token": "token"})
	assert.Regexp(t, `\n1 +1\n`, signedIn(t, d.Owner).ok("keys", "status"))
	d.Stop()

	sh := newShell(t, d.Environ()...)
	next := strings.TrimSpace(sh.ok("keys", "generate"))
	assert.Contains(t, sh.with("PATCHBAY_KEYS="+next).fails("keys", "rotate"), "put that key back")
	assert.Contains(t, sh.with("PATCHBAY_KEYS="+next+","+d.Settings["KEYS"]).ok("keys", "rotate"), "version 2 is active. Resealed 1 secret")
	assert.JSONEq(t, `{"values_by_version":{"2":1}}`, sh.with("PATCHBAY_KEYS="+next).ok("keys", "status", "--json"))
	assert.Regexp(t, `FAIL +Keyring`, sh.fails("doctor"))
}

func TestDoctorFindsWhatIsMissing(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	remote := signedIn(t, d.Owner)
	sh := remote.with(d.Environ()...)
	assert.Regexp(t, `FAIL +Settings +PATCHBAY_LISTEN`, sh.with("PATCHBAY_LISTEN=nonsense").fails("doctor"))
	assert.Regexp(t, `FAIL +Sign-in`, remote.with("PATCHBAY_API_KEY=wrong").fails("doctor"))

	d.Owner.Create(apptest.Personal, apptest.JSON{"name": "a", "url": fakemcp.Start(t, fakemcp.Options{}).URL})
	d.Exec(`UPDATE connections SET updated_at = now() - interval '1 hour'`)
	assert.Regexp(t, `FAIL +Worker +a was saved 1h ago`, remote.fails("doctor"))
	d.Exec(`UPDATE connections SET updated_at = now() - interval '2 minutes'`)
	assert.Regexp(t, `FAIL +Worker +a was saved`, remote.fails("doctor"))
	assert.Regexp(t, `ok +Worker`, remote.with("PATCHBAY_PROBE_TIMEOUT=5m").ok("doctor"), "a probe may still be running")
	assert.Regexp(t, `FAIL +Worker +No worker is running.\n +Start patchbay-worker`, sh.fails("doctor"))

	d.AddProcess(app.Roles{Worker: true})
	d.Settle()
	assert.Equal(t, `["Settings","PostgreSQL","Schema","Keyring","Worker","NATS","API","Sign-in"]`, sh.json("doctor").Get("#.check").Raw)
	d.NATS.Stop()
	assert.Regexp(t, `FAIL +NATS`, sh.fails("doctor"))
}

func TestDoctorFindsStalledLoops(t *testing.T) {
	t.Parallel()
	// The sweeps run once, at the start.
	d := apptest.Start(t, apptest.Options{Intervals: app.Intervals{Sweep: time.Hour}})
	d.Owner.Create(apptest.Personal, apptest.JSON{"name": "a", "url": fakemcp.Start(t, fakemcp.Options{}).URL})
	d.Settle()
	sh := signedIn(t, d.Owner).with(d.Environ()...)
	assert.Regexp(t, `ok +Worker`, sh.ok("doctor"))

	// An id begins with its time, which here is in 2023.
	d.Exec(`INSERT INTO events (id, type, body, scope) SELECT '018b0000-0000-7000-8000-000000000000', type, body, scope FROM events LIMIT 1`)
	assert.Regexp(t, `FAIL +Worker +An event has waited \d+h.* to enter the feed`, sh.fails("doctor"))

	d.Exec(`UPDATE accounts SET next_check_at = now() - interval '1 hour'`)
	assert.Regexp(t, `FAIL +Worker +No worker has scheduled a probe that came due 1h`, sh.fails("doctor"))
}

func TestDoctorPassesOnWhyTheAPIIsNotReady(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	remote := signedIn(t, d.Owner)

	d.Exec(`UPDATE policy_version SET version = version + 1`)
	assert.Regexp(t, `FAIL +API +It answers at .*, but reports: .*policy`, remote.fails("doctor"))

	d.Exec(`UPDATE policy_version SET version = version - 1`)
	d.Exec(`CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`)
	d.Exec(`CREATE TRIGGER no_room BEFORE INSERT ON audit_records FOR EACH ROW EXECUTE FUNCTION no_room()`)
	d.Owner.Post("/me/api-keys", apptest.JSON{"name": "another"}).Want(http.StatusServiceUnavailable)
	report := remote.fails("doctor")
	assert.Regexp(t, `FAIL +API .*disk is full`, report)
	assert.NotContains(t, report, "cannot reach")
}

func TestDoctorBlamesNoKeyForAMissingDatabase(t *testing.T) {
	t.Parallel()
	relay := testkit.RelayDatabase(t, testkit.Database(t))
	d := apptest.Start(t, apptest.Options{NoWorker: true, Settings: map[string]string{"DATABASE_URL": relay.URL}})
	remote := signedIn(t, d.Owner)
	relay.Freeze()
	defer relay.Silence()

	report := remote.fails("doctor")

	assert.Regexp(t, `FAIL +PostgreSQL +The API cannot reach it`, report)
	assert.NotContains(t, report, "Sign-in")
}

func TestDoctorExpectsNoCheckOfAStdioConnection(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	d.Owner.Create(apptest.Personal, apptest.JSON{"name": "files", "transport": "stdio", "command": "files-mcp"})
	d.Exec(`UPDATE connections SET updated_at = now() - interval '1 hour'`)
	assert.Regexp(t, `ok +Worker`, signedIn(t, d.Owner).ok("doctor"))
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	assert.Contains(t, newShell(t).fails("migrate"), "PATCHBAY_DATABASE_URL")
	sh := newShell(t, "PATCHBAY_DATABASE_URL="+testkit.EmptyDatabase(t))
	assert.Regexp(t, `FAIL +Schema.*\n.*patchbay migrate`, sh.fails("doctor"))
	assert.Positive(t, sh.json("migrate").Get("schema_version").Int())
	assert.Contains(t, sh.ok("migrate"), "up to date")
}

func TestHelpAndVersionNeedNoValidSettings(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "PATCHBAY_LISTEN=nonsense")
	assert.Contains(t, sh.ok(), "Usage: patchbay")
	assert.Contains(t, sh.ok("help", "connect"), "--token-stdin")
	assert.Equal(t, "patchbay dev\n", sh.ok("--version"))
	assert.Equal(t, 2, sh.start("conect").wait())
}
