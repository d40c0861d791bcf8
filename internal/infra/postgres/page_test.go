package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/testkit"
)

type listedRow struct{ ID domain.AnyID }

func (r listedRow) Cursor() string { return r.ID.String() }

func TestTheTotalOfAnOnlyPageIsItsLengthWhileTheListGrows(t *testing.T) {
	t.Parallel()
	pool := testkit.Pool(t)
	_, err := pool.Exec(t.Context(), `CREATE SEQUENCE readings START 2`)
	require.NoError(t, err)
	// Each statement finds one row more than the one before.
	const growing = `SELECT md5(n::text)::uuid AS id FROM generate_series(1, nextval('readings')) n`
	page, err := postgres.List[listedRow](t.Context(), pool, domain.PageRequest{Limit: 2}, growing, pgx.NamedArgs{})
	require.NoError(t, err)
	assert.Len(t, page.Items, 2)
	assert.Equal(t, 2, page.Total)
}

func TestEachOfSeveralPagesHasTheWholeTotal(t *testing.T) {
	t.Parallel()
	pool, request := testkit.Pool(t), domain.PageRequest{Limit: 2}
	for _, length := range []int{2, 1} {
		page, err := postgres.List[listedRow](t.Context(), pool, request, `SELECT md5(n::text)::uuid AS id FROM generate_series(1, 3) n`, pgx.NamedArgs{})
		require.NoError(t, err)
		require.Len(t, page.Items, length)
		assert.Equal(t, 3, page.Total)
		request.Cursor = page.Items[length-1].Cursor()
	}
}
