//go:build processes

package deploy_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app"
	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/programs"
)

// requireNamed waits for a worker's readiness and log to name a cause, and then asks doctor.
func requireNamed(t *testing.T, d *apptest.Deployment, cause string) {
	t.Helper()
	worker := apptest.NewClient(t, d.AddProcess(app.Roles{Worker: true}).MetricsURL, "")
	testkit.Eventually(t, func() bool {
		state := worker.Fetch("/readyz")
		return state.Status == http.StatusServiceUnavailable && strings.Contains(state.Text("problem"), cause) && strings.Contains(d.Log(), cause)
	}, "the worker to say: "+cause)
	doctor := programs.Start(t, append(d.Environ(), "HOME="+t.TempDir(), "PATCHBAY_URL="+d.ListenURL), programs.Patchbay.Path(t), "doctor")
	assert.NotZero(t, doctor.Wait())
	assert.Contains(t, doctor.Output(), cause)
}

func apiOn(t *testing.T, natsAddress string) *apptest.Deployment {
	t.Helper()
	return apptest.Start(t, apptest.Options{NoWorker: true, Settings: map[string]string{"NATS_URL": natsAddress}})
}

func TestNATSThatDemandsASizeForStreamsWorks(t *testing.T) {
	t.Parallel()
	requireWorks(t, map[string]string{"NATS_URL": startNATS(t, "jetstream: true"+sizedAccount("max_file: 1G"))})
}

func TestNATSWithoutRoomIsNamed(t *testing.T) {
	t.Parallel()
	address := startNATS(t, "jetstream { max_file_store: 64K }")
	filler := must(nats.Connect(address))
	defer filler.Close()
	streams := must(filler.JetStream())
	must(streams.AddStream(&nats.StreamConfig{Name: "OTHER"}))
	d := apiOn(t, address)
	first := d.AddProcess(app.Roles{Worker: true})
	testkit.Eventually(t, func() bool { _, err := streams.StreamInfo("PATCHBAY_EVENTS"); return err == nil }, "the streams")
	first.Stop()
	testkit.Eventually(t, func() bool { _, err := streams.Publish("OTHER", make([]byte, 16<<10)); return err != nil }, "NATS to be full")
	d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": "http://127.0.0.1:1/mcp"})

	requireNamed(t, d, "stores no messages")
}

func TestAnAccountWithTooFewConsumersIsNamed(t *testing.T) {
	t.Parallel()
	d := apiOn(t, startNATS(t, "jetstream: true"+sizedAccount("max_file: 64MB, max_consumers: 1")))
	// Both consumers of events must record this, so a message is overdue whichever is refused.
	connection := d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": "http://127.0.0.1:1/mcp"})
	d.Owner.Delete(connection).Want(http.StatusNoContent)

	requireNamed(t, d, "maximum consumers limit reached")
}

func TestAClusterOfTwoNATSNodesIsNamed(t *testing.T) {
	t.Parallel()
	requireNamed(t, apiOn(t, startNATSCluster(t, 2, "jetstream: true")), "a cluster needs 3 nodes")
}

func TestAnOldNATSIsNamed(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprint(conn, `INFO {"version":"2.9.25","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\n")
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					if lines.Text() == "PING" {
						fmt.Fprint(conn, "PONG\r\n")
					}
				}
			}()
		}
	}()

	requireNamed(t, apiOn(t, listener.Addr().String()), "needs 2.10 or newer")
}
