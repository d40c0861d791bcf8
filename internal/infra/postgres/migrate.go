package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"patchbay/migrations"
)

// Lock names one of the deployment-wide advisory locks.
type Lock int64

// The advisory locks. The high bits spell "pbay", to stay clear of other programs' locks.
const (
	LockMigration Lock = 0x70626179<<32 + iota
	LockBootstrap
	LockEventPositions
	LockSettling
)

// Acquire holds the lock until the transaction ends.
func (l Lock) Acquire(ctx context.Context, tx Querier) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(l))
	return err
}

// Migrate brings Patchbay's and River's schemas up to date. Replicas may call it at once.
// It leaves a later version's schema as it is, so that a process can restart during a rolling upgrade.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := ForMaintenance(ctx)
	defer cancel()
	// Its own connection, so that closing it frees the lock and a small pool can't starve.
	holder, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("connect to migrate: %w", err)
	}
	defer func() { _ = holder.Close(context.WithoutCancel(ctx)) }()
	if _, err := holder.Exec(ctx, `SELECT pg_advisory_lock($1)`, int64(LockMigration)); err != nil {
		return fmt.Errorf("lock the schema: %w", err)
	}

	queue, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	if err != nil {
		return err
	}
	if _, err := queue.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	// Connections that are older than the schema don't know its types.
	defer pool.Reset()
	return withMigrations(pool, func(provider *goose.Provider) error {
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate the schema: %w", err)
		}
		return nil
	})
}

// SchemaVersions returns the database's version and the one that this program needs.
func SchemaVersions(ctx context.Context, pool *pgxpool.Pool) (current, wanted int64, err error) {
	err = withMigrations(pool, func(provider *goose.Provider) error {
		current, wanted, err = provider.GetVersions(ctx)
		return err
	})
	return current, wanted, err
}

func withMigrations(pool *pgxpool.Pool, use func(*goose.Provider) error) error {
	db := stdlib.OpenDBFromPool(pool)
	defer func() { _ = db.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations.Files)
	if err != nil {
		return err
	}
	return use(provider)
}
