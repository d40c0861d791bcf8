package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/domain"
)

const (
	defaultPoolSize = 16
	connectTimeout  = 5 * time.Second
	// noJIT stops PostgreSQL from compiling a query over a large table, which takes longer than reading one page of it.
	noJIT = `SET jit = off`
)

// Open connects to the database and checks that it answers. Every statement of the pool has a time limit.
func Open(ctx context.Context, url domain.Secret) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url.Reveal())
	if err != nil {
		// The parser's error quotes the URL, password and all.
		return nil, errors.New("PATCHBAY_DATABASE_URL is not a PostgreSQL connection URL")
	}
	if !strings.Contains(url.Reveal(), "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.PingTimeout = pingTime
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, limitIdleTransactions+"; "+noJIT); err != nil {
			return err
		}
		return registerSealed(ctx, conn)
	}
	pool, err := newPool(ctx, config, &limits{fullAt: new(atomic.Int64)})
	if err != nil {
		return nil, fmt.Errorf("PATCHBAY_DATABASE_URL: %w", err)
	}
	if err := checkSessions(ctx, pool); err != nil {
		pool.Close()
		return nil, fmt.Errorf("PATCHBAY_DATABASE_URL: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return pool, nil
}

// registerSealed tells pgx that the schema's type for sealed values is bytea. It would
// otherwise send them as hex text, which takes eight times their size in memory.
func registerSealed(ctx context.Context, conn *pgx.Conn) error {
	var oid pgtype.Uint32
	err := conn.QueryRow(ctx, `SELECT to_regtype('sealed')::oid`, pgx.QueryExecModeSimpleProtocol).Scan(&oid)
	if oid.Valid {
		conn.TypeMap().RegisterType(&pgtype.Type{Name: "sealed", OID: oid.Uint32, Codec: pgtype.ByteaCodec{}})
	}
	return err
}

func newPool(ctx context.Context, config *pgxpool.Config, tracer *limits) (pool *pgxpool.Pool, err error) {
	config.ConnConfig.Tracer = tracer
	tracer.pool, err = pgxpool.NewWithConfig(ctx, config)
	return tracer.pool, err
}

// Beside returns a second pool to the database of one from Open, for work that must not wait behind the first's.
// It connects only when it is used.
func Beside(ctx context.Context, pool *pgxpool.Pool, size int32) (*pgxpool.Pool, error) {
	config := pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	first, _ := config.ConnConfig.Tracer.(*limits)
	return newPool(ctx, config, &limits{fullAt: first.fullAt})
}

// checkSessions refuses a pooler that hands a server's session from client to client, since locks and prepared statements stay in it.
func checkSessions(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	backend := func(conn *pgx.Conn) (pid uint32, err error) {
		err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
		return pid, err
	}
	own, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer own.Release()
	first, err := backend(own.Conn())
	if err != nil || first == own.Conn().PgConn().PID() {
		return err
	}
	// Something stands in between. A second client takes the session that has just been freed, if it has been.
	other, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer other.Close(ctx)
	if _, err := other.Exec(ctx, `BEGIN`); err != nil {
		return err
	}
	second, err := backend(other)
	again := first
	if err == nil && second != first {
		again, err = backend(own.Conn())
	}
	if err == nil && (second == first || again != first) {
		return errors.New("it leads to a pooler in transaction mode, such as PgBouncer's; use session mode, or connect to PostgreSQL directly")
	}
	return err
}
