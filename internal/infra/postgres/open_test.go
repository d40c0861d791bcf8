package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/testkit"
)

func TestSealedValuesAreSentAsBytesFromTheFirstStart(t *testing.T) {
	t.Parallel()
	pool, err := postgres.Open(t.Context(), domain.NewSecret(testkit.EmptyDatabase(t)))
	require.NoError(t, err)
	defer pool.Close()
	require.NoError(t, postgres.Migrate(t.Context(), pool))

	require.NoError(t, pool.AcquireFunc(t.Context(), func(conn *pgxpool.Conn) error {
		statement, err := conn.Conn().Prepare(t.Context(), "", `UPDATE trigger_deliveries SET payload = $1`)
		require.NoError(t, err)
		require.EqualValues(t, pgx.BinaryFormatCode, conn.Conn().TypeMap().FormatCodeForOID(statement.ParamOIDs[0]))
		return nil
	}))
}
