package deploy_test

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/events"
	"patchbay/internal/testkit"
)

const mebibyte = 1 << 20

// sizedAccount puts every client into an account that has the limits and demands a size for each stream.
func sizedAccount(limits string) string {
	return "\naccounts { sized { users: [{user: patchbay}], jetstream: {max_bytes_required: true, " + limits + "} } }\nno_auth_user: patchbay"
}

func busOn(t *testing.T, address, credentialsFile string) *events.Bus {
	t.Helper()
	bus := must(events.Connect(domain.NewSecret(address), events.CredentialFiles{Creds: credentialsFile}, slog.New(slog.DiscardHandler)))
	t.Cleanup(bus.Close)
	testkit.Eventually(t, bus.Connected, "a connection to NATS")
	return bus
}

func jetStreamOn(t *testing.T, address string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	conn := must(nats.Connect(address, options...))
	t.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

// requireStreams checks the replicas of both streams, and their sizes in whole MiB.
func requireStreams(t *testing.T, client jetstream.JetStream, replicas int, sizes [2]int64) {
	t.Helper()
	for i, name := range []string{"PATCHBAY_COMMANDS", "PATCHBAY_EVENTS"} {
		stream, err := client.Stream(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, replicas, stream.CachedInfo().Config.Replicas, name)
		assert.Equal(t, sizes[i], stream.CachedInfo().Config.MaxBytes/mebibyte, name)
	}
}

// A check creates one stream after the other, so the second meets what the first has reserved.
func TestBothStreamsFitIntoTheLimitsOfOneNode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		node, account string
		othersTake    int64
		sizes         [2]int64
	}{
		"room for both, but not for three replicas": {node: "2GB", account: "max_file: 1G", sizes: [2]int64{256, 256}},
		"an account that one stream could fill":     {node: "2GB", account: "max_file: 256MB", sizes: [2]int64{128, 64}},
		"an account that others share":              {node: "2GB", account: "max_file: 1GB", othersTake: 768, sizes: [2]int64{128, 64}},
		"a limit for each stream":                   {node: "2GB", account: "max_file: 1GB, disk_max_stream_bytes: 10MB", sizes: [2]int64{10, 10}},
		"a node with less room than the account":    {node: "100MB", account: "max_file: -1", sizes: [2]int64{64, 32}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := startNATS(t, "jetstream { max_file_store: "+c.node+" }"+sizedAccount(c.account))
			client := jetStreamOn(t, address)
			if c.othersTake > 0 {
				must(client.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER", MaxBytes: c.othersTake * mebibyte}))
			}

			require.NoError(t, busOn(t, address, "").Check(t.Context(), true))

			requireStreams(t, client, 1, c.sizes)
		})
	}
}

func TestBothStreamsFitIntoAnAccountOnACluster(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		account string
		other   jetstream.StreamConfig
		sizes   [2]int64
	}{
		"an account that one stream could fill": {account: "max_file: 768MB", sizes: [2]int64{128, 64}},
		"another stream with three replicas":    {account: "max_file: 1000MB", other: jetstream.StreamConfig{MaxBytes: 200 * mebibyte, Replicas: 3}, sizes: [2]int64{66, 33}},
		"another stream with one replica":       {account: "max_file: 1000MB", other: jetstream.StreamConfig{MaxBytes: 400 * mebibyte}, sizes: [2]int64{100, 83}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := startNATSCluster(t, 3, "jetstream { max_file_store: 2GB }"+sizedAccount(c.account))
			client, bus := jetStreamOn(t, address), busOn(t, address, "")
			// A request may time out while a new stream elects its leader.
			if c.other.Name = "OTHER"; c.other.MaxBytes > 0 {
				testkit.Eventually(t, func() bool { _, err := client.CreateStream(t.Context(), c.other); return err == nil }, "the other stream")
			}

			testkit.Eventually(t, func() bool { return bus.Check(t.Context(), true) == nil }, "a good check")

			requireStreams(t, client, 3, c.sizes)
		})
	}
}

func TestBothStreamsFitOnSmallNodesOfACluster(t *testing.T) {
	t.Parallel()
	address := startNATSCluster(t, 3, "jetstream { max_file_store: 200MB }"+sizedAccount("max_file: -1"))
	bus := busOn(t, address, "")

	testkit.Eventually(t, func() bool { return bus.Check(t.Context(), true) == nil }, "a good check")

	// The second stream's size depends on how soon the nodes report the first.
	first := must(jetStreamOn(t, address).Stream(t.Context(), "PATCHBAY_COMMANDS"))
	assert.EqualValues(t, 128*mebibyte, first.CachedInfo().Config.MaxBytes)
}

func TestALimitOnPullsIsKept(t *testing.T) {
	t.Parallel()
	requireWorks(t, map[string]string{"NATS_URL": startNATS(t, "jetstream { limits { max_request_batch: 2 } }")})
}

func TestAnAccountWithATierForOneReplicaWorks(t *testing.T) {
	t.Parallel()
	configuration, credentials := signedAccount(t, func(limits *jwt.OperatorLimits) {
		limits.JetStreamTieredLimits = jwt.JetStreamTieredLimits{"R1": {DiskStorage: 64 * mebibyte, MaxBytesRequired: true}}
	})
	address := startNATS(t, configuration)

	require.NoError(t, busOn(t, address, credentials).Check(t.Context(), true))

	requireStreams(t, jetStreamOn(t, address, nats.UserCredentials(credentials)), 1, [2]int64{32, 16})
}

func TestProcessesThatCreateTheStreamsAtOnceAllSucceed(t *testing.T) {
	t.Parallel()
	address := startNATS(t, "jetstream { max_file_store: 100MB }"+sizedAccount("max_file: 100MB"))
	buses := make([]*events.Bus, 8)
	for i := range buses {
		buses[i] = busOn(t, address, "")
	}

	var checks sync.WaitGroup
	for _, bus := range buses {
		checks.Go(func() { assert.NoError(t, bus.Check(t.Context(), true)) })
	}
	checks.Wait()
}

func TestAnAccountWithNoRoomLeftIsNamed(t *testing.T) {
	t.Parallel()
	address := startNATS(t, "jetstream { max_file_store: 2GB }"+sizedAccount("max_file: 8MB"))
	must(jetStreamOn(t, address).CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER", MaxBytes: 8 * mebibyte}))

	err := busOn(t, address, "").Check(t.Context(), true)

	assert.Regexp(t, "can't hold the stream PATCHBAY_COMMANDS: .*insufficient storage", err)
}
