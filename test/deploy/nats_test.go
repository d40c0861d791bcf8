package deploy_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/infra/config"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
	"patchbay/internal/testkit/programs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, folder, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// certificates returns a folder with ca.pem, and with server.pem and client.pem and their keys.
func certificates(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	var authority *x509.Certificate
	var authorityKey ed25519.PrivateKey
	for _, name := range []string{"ca", "server", "client"} {
		public, private, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		template := &x509.Certificate{
			NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: name == "ca", BasicConstraintsValid: true,
		}
		if template.Subject.CommonName = name; template.IsCA {
			authority, authorityKey = template, private
		}
		signed := must(x509.CreateCertificate(rand.Reader, template, authority, public, authorityKey))
		write(t, folder, name+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
		write(t, folder, name+"-key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
	}
	return folder
}

// startNATS runs a configuration on loopback, and returns its address.
func startNATS(t *testing.T, configuration string) string {
	t.Helper()
	return startNATSNode(t, configuration).Addr().String()
}

func startNATSNode(t *testing.T, configuration string) *server.Server {
	t.Helper()
	options, err := server.ProcessConfigFile(write(t, t.TempDir(), "nats.conf", []byte(configuration)))
	require.NoError(t, err)
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	broker := must(server.NewServer(options))
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	require.True(t, broker.ReadyForConnections(time.Minute))
	return broker
}

// startNATSCluster runs nodes with one configuration, and returns an address once they have a leader that knows them all.
func startNATSCluster(t *testing.T, nodes int, configuration string) string {
	t.Helper()
	routes, brokers := make([]string, nodes), make([]*server.Server, nodes)
	for i := range routes {
		routes[i] = programs.ReserveAddress(t)
	}
	for i, own := range routes {
		brokers[i] = startNATSNode(t, fmt.Sprintf("server_name: n%d\ncluster { name: test, listen: %q, routes: [%s] }\n%s",
			i, own, `"nats://`+strings.Join(routes, `", "nats://`)+`"`, configuration))
	}
	testkit.Eventually(t, func() bool {
		return slices.ContainsFunc(brokers, func(broker *server.Server) bool { return len(broker.JetStreamClusterPeers()) == nodes })
	}, "a leader")
	return brokers[0].Addr().String()
}

// requireWorks sends a command and its events through NATS.
func requireWorks(t *testing.T, settings map[string]string) {
	t.Helper()
	d := apptest.Start(t, apptest.Options{Settings: settings})
	d.Owner.AwaitStatus(d.Owner.Create(apptest.Personal, JSON{"name": "docs", "url": fakemcp.Start(t, fakemcp.Options{}).URL}), "ok")
	d.Settle()
	assert.NotContains(t, strings.ToLower(d.Log()), "permissions violation")
}

func requireRefused(t *testing.T, settings map[string]string, cause string) {
	t.Helper()
	d := apptest.Start(t, apptest.Options{Settings: settings, NoWorker: true})
	testkit.Eventually(t, func() bool { return strings.Contains(d.Log(), "could not connect to NATS") }, "the refusal to be logged")
	assert.Regexp(t, "could not connect to NATS.*(?i:"+cause+")", d.Log())
	assert.NotContains(t, d.Log(), password)
	assert.Equal(t, "false", d.Owner.Fetch("/readyz").Want(http.StatusOK).Text("nats"))
}

// password starts like a number, as one from `openssl rand -hex` may.
const password = "12e4b7a90c"

func TestTheShippedNATSConfigurationWithTLS(t *testing.T) {
	inCompose := captures(`NATS_PASSWORD: '(.*)'`, read(t, "deploy/compose.yaml"))[0]
	t.Setenv("NATS_PASSWORD", strings.Replace(inCompose, "${NATS_PASSWORD:?}", password, 1))
	folder := certificates(t)
	address := startNATS(t, read(t, "deploy/nats.conf")+strings.ReplaceAll(example(t, "TLS"), "/etc/nats", folder))
	settings := func(name, value string) map[string]string {
		all := map[string]string{
			"NATS_URL": "tls://patchbay:" + password + "@" + address, "NATS_CA_FILE": folder + "/ca.pem",
			"NATS_CERT_FILE": folder + "/client.pem", "NATS_KEY_FILE": folder + "/client-key.pem",
		}
		all[name] = value
		return all
	}

	requireWorks(t, settings("NATS_CREDS_FILE", ""))
	requireRefused(t, settings("NATS_URL", "tls://patchbay:"+password+"0@"+address), "authorization violation")
	requireRefused(t, settings("NATS_CA_FILE", certificates(t)+"/ca.pem"), "unknown authority")
	anonymous := settings("NATS_CERT_FILE", "")
	delete(anonymous, "NATS_KEY_FILE")
	requireRefused(t, anonymous, "tls|certificate|closed|reset|pipe")
}

// signedAccount returns the configuration of a NATS with one signed account, and the credentials file of its user.
func signedAccount(t *testing.T, limit func(*jwt.OperatorLimits)) (configuration, credentialsFile string) {
	t.Helper()
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(must(account.PublicKey()))
	limit(&claims.Limits)
	systemID := must(system.PublicKey())
	credentials := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
	return strings.Join([]string{
		"jetstream: true", "resolver: MEMORY", "system_account: " + systemID,
		"operator: " + must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		"resolver_preload {", systemID + ": " + must(jwt.NewAccountClaims(systemID).Encode(operator)), claims.Subject + ": " + must(claims.Encode(operator)), "}",
	}, "\n"), write(t, t.TempDir(), "patchbay.creds", credentials)
}

func TestACredentialsFile(t *testing.T) {
	t.Parallel()
	configuration, credentials := signedAccount(t, func(limits *jwt.OperatorLimits) { limits.DiskStorage = jwt.NoLimit })
	address := startNATS(t, configuration)

	requireWorks(t, map[string]string{"NATS_URL": address, "NATS_CREDS_FILE": credentials})
	requireRefused(t, map[string]string{"NATS_URL": address}, "authorization violation")
}

func TestABadNATSFileStopsTheStart(t *testing.T) {
	t.Parallel()
	folder := certificates(t)
	const url = "PATCHBAY_NATS_URL=127.0.0.1:1"
	for _, refused := range []struct {
		variable string
		environ  []string
	}{
		{"NATS_URL", []string{"PATCHBAY_NATS_CA_FILE=" + folder + "/ca.pem"}},
		{"NATS_CA_FILE", []string{url, "PATCHBAY_NATS_CA_FILE=" + folder + "/missing.pem"}},
		{"NATS_CA_FILE", []string{url, "PATCHBAY_NATS_CA_FILE=" + folder + "/ca-key.pem"}},
		{"NATS_CREDS_FILE", []string{url, "PATCHBAY_NATS_CREDS_FILE=" + folder + "/ca.pem"}},
		{"NATS_CERT_FILE", []string{url, "PATCHBAY_NATS_KEY_FILE=" + folder + "/client-key.pem"}},
		{"NATS_CERT_FILE", []string{url, "PATCHBAY_NATS_CERT_FILE=" + folder + "/client.pem", "PATCHBAY_NATS_KEY_FILE=" + folder + "/server-key.pem"}},
	} {
		_, err := config.Load(refused.environ)
		require.ErrorContains(t, err, "PATCHBAY_"+refused.variable+": must")
		assert.NotContains(t, err.Error(), folder)
	}
}
