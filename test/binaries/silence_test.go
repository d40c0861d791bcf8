//go:build processes

package binaries_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"patchbay/internal/testkit"
	"patchbay/internal/testkit/programs"
)

// probeTimeout leaves a slow machine time to begin a fault before the probe is half over.
const probeTimeout = 15 * time.Second

const noVerdict = "while this worker was frozen or cut off"

func (w world) replaceWorker() *programs.Replica {
	w.t.Helper()
	w.Workers[0].Stop()
	w.Settings["PROBE_TIMEOUT"] = probeTimeout.String()
	return w.AddWorker()
}

func TestAFrozenWorkerDoesNotBlameTheServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker, hold := w.replaceWorker(), w.server.Hang()
	command := w.requestTest()
	w.awaitHeld(hold)

	worker.Signal(syscall.SIGSTOP)
	time.Sleep(probeTimeout)
	worker.Signal(syscall.SIGCONT)
	// Until the probe has ended, the server's answer could still save it.
	worker.Await(func() bool { return strings.Contains(worker.Output(), noVerdict) || len(w.checks()) > 1 }, "the probe to end")
	hold.Release()

	w.requireOneGoodCheck(command)
}

func TestAWorkerThatIsCutOffDoesNotBlameTheServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	database := testkit.RelayDatabase(t, w.Settings["DATABASE_URL"])
	w.Settings["DATABASE_URL"] = database.URL
	worker, hold := w.replaceWorker(), w.server.Hang()
	w.requestTest()
	w.awaitHeld(hold)

	database.Freeze()

	assert.Contains(t, worker.AwaitOutput(`.*"msg":"job failed","kind":"connection.test".*\n`)[0], noVerdict)
	// A worker without its database takes long to stop.
	worker.Kill()
}
