package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/cli"
	"patchbay/internal/events"
	"patchbay/internal/infra/config"
	"patchbay/internal/infra/localstack"
	"patchbay/internal/infra/postgres"
)

const (
	// leaderWait lets a worker that has just started win its election.
	leaderWait    = 2 * time.Second
	leaderPoll    = 100 * time.Millisecond
	maxBacklogAge = time.Minute
)

// examine checks the services that the settings lead to.
func examine(ctx context.Context, settings config.Settings) []cli.Finding {
	findings := examineDatabase(ctx, settings)
	if !settings.NATSURL.IsZero() {
		findings = append(findings, examineNATS(ctx, settings))
	}
	if settings.Tracing != (config.Tracing{}) {
		findings = append(findings, examineTracing(ctx, settings.Tracing))
	}
	return findings
}

func examineDatabase(ctx context.Context, settings config.Settings) []cli.Finding {
	url, found := databaseURL(settings)
	if !found {
		installed, err := localstack.FindPostgres(ctx, settings.PostgresBin, settings.DataDir)
		if err != nil {
			return []cli.Finding{cli.Failed("PostgreSQL", err.Error(), "Install PostgreSQL, or set PATCHBAY_DATABASE_URL.")}
		}
		return []cli.Finding{cli.Passed("PostgreSQL", fmt.Sprintf("Version %d is installed in %s.", installed.Major, installed.BinDir))}
	}
	failed := func(detail, remedy string) []cli.Finding {
		if settings.DatabaseURL.IsZero() {
			// The database is that of `patchbay up`, which no setting leads to.
			detail, remedy = strings.TrimPrefix(detail, "PATCHBAY_DATABASE_URL: "), "Read postgres.log in "+settings.DataDir+"."
		}
		return []cli.Finding{cli.Failed("PostgreSQL", detail, remedy)}
	}
	pool, err := postgres.Open(ctx, url)
	if err != nil {
		return failed(err.Error(), "Start PostgreSQL, or correct PATCHBAY_DATABASE_URL.")
	}
	defer pool.Close()
	if err := postgres.CheckWritable(ctx, pool); err != nil {
		return failed("It answers, but "+err.Error()+".", "Point PATCHBAY_DATABASE_URL at the primary, or make it writable.")
	}
	schema := examineSchema(ctx, pool)
	findings := []cli.Finding{cli.Passed("PostgreSQL", "The database answers."), schema}
	if schema.OK {
		findings = append(findings, examineKeyring(ctx, settings, pool), examineWorker(ctx, pool))
	}
	return findings
}

func examineSchema(ctx context.Context, pool *pgxpool.Pool) cli.Finding {
	current, wanted, err := postgres.SchemaVersions(ctx, pool)
	versions := fmt.Sprintf("The database is at version %d, and this program at %d.", current, wanted)
	switch {
	case err != nil:
		return cli.Failed("Schema", err.Error(), "Let the database's user read and create tables.")
	case current < wanted:
		return cli.Failed("Schema", versions, "Run `patchbay migrate`.")
	case current > wanted:
		return cli.Failed("Schema", versions, "Upgrade this program.")
	}
	return cli.Passed("Schema", fmt.Sprintf("Version %d is current.", current))
}

func examineKeyring(ctx context.Context, settings config.Settings, pool *pgxpool.Pool) cli.Finding {
	const remedy = "Set PATCHBAY_KEYS to the deployment's keys, or restore the key file from a backup."
	if _, err := os.Stat(localstack.KeyFile(settings.DataDir)); err != nil && settings.Keys.IsZero() {
		return cli.Failed("Keyring", "PATCHBAY_KEYS is not set, and the data folder has no key file.", remedy)
	}
	ring, err := openRing(settings)
	if err == nil {
		err = ring.Verify(ctx, pool)
	}
	if err != nil {
		return cli.Failed("Keyring", err.Error(), remedy)
	}
	return cli.Passed("Keyring", "The keys open the stored secrets.")
}

func examineWorker(ctx context.Context, pool *pgxpool.Pool) cli.Finding {
	var leading bool
	var outboxAge, queueAge, probeAge time.Duration
	for deadline := time.Now().Add(leaderWait); ; time.Sleep(leaderPoll) {
		if err := pool.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM river_leader WHERE expires_at > now()),
			       (SELECT coalesce(now() - min(created_at), '0') FROM outbox),
			       (SELECT coalesce(now() - min(scheduled_at), '0') FROM river_job WHERE state = 'available'),
			       (SELECT coalesce(now() - min(next_check_at), '0') FROM accounts)`,
		).Scan(&leading, &outboxAge, &queueAge, &probeAge); err != nil {
			return cli.Failed("Worker", err.Error(), "Run `patchbay migrate`.")
		}
		if leading || time.Now().After(deadline) {
			break
		}
	}
	const stalledLoop = "Look for `schedule is failing` in the workers' log."
	feedLag, err := events.FeedLag(ctx, pool)
	switch {
	case err != nil:
		return cli.Failed("Worker", err.Error(), "Run `patchbay migrate`.")
	case !leading:
		return cli.Failed("Worker", "No worker is running.", "Start patchbay-worker, or `patchbay up`.")
	case outboxAge > maxBacklogAge:
		return cli.Failed("Worker", fmt.Sprintf("A message has waited %s for a worker.", outboxAge.Round(time.Second)), "Check that the worker reaches NATS; its log has the cause.")
	case queueAge > maxBacklogAge:
		return cli.Failed("Worker", fmt.Sprintf("A job has waited %s to start.", queueAge.Round(time.Second)), "Add a worker, or lengthen PATCHBAY_PROBE_INTERVAL.")
	case probeAge > maxBacklogAge:
		return cli.Failed("Worker", fmt.Sprintf("No worker has scheduled a probe that came due %s ago.", probeAge.Round(time.Second)), stalledLoop)
	case feedLag > maxBacklogAge:
		return cli.Failed("Worker", fmt.Sprintf("An event has waited %s to enter the feed, so streams and subscriptions are stalled.", feedLag.Round(time.Second)), stalledLoop)
	}
	return cli.Passed("Worker", "A worker is running and keeping up.")
}

func examineNATS(ctx context.Context, settings config.Settings) cli.Finding {
	const remedy = "Start NATS, or correct the address and credentials in PATCHBAY_NATS_URL."
	bus, err := events.Connect(settings.NATSURL, events.CredentialFiles(settings.NATSFiles), slog.New(slog.DiscardHandler))
	if err != nil {
		return cli.Failed("NATS", err.Error(), remedy)
	}
	defer bus.Close()
	if !bus.Connected() {
		return cli.Failed("NATS", "The server is unreachable or refused the connection.", remedy)
	}
	if err := bus.Check(ctx, true); err != nil {
		return cli.Failed("NATS", err.Error()+".", "Run nats-server 2.10 or newer with --jetstream and free disk space, on one node or on three or more. "+
			"Its limits, and those of the account, must leave room for 2 streams and 3 consumers.")
	}
	return cli.Passed("NATS", "The server answers, with JetStream.")
}
