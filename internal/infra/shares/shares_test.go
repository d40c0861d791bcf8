package shares_test

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"patchbay/internal/domain"
	"patchbay/internal/infra/shares"
)

func holder(organization, member byte) shares.Holder {
	return shares.Holder{Organization: domain.OrganizationID{organization}, Member: domain.AnyID{member}}
}

func zeros(size int) io.ReadCloser { return io.NopCloser(bytes.NewReader(make([]byte, size))) }

func TestAPoolAdmitsExactlyWhatFitsEveryShare(t *testing.T) {
	t.Parallel()
	limits := shares.Limits{Total: 12, Organization: 8, Member: 4}
	rapid.Check(t, func(t *rapid.T) {
		type taken struct {
			shares.Holder
			amount  int64
			release func()
		}
		pool, held := shares.New(limits), []taken{}
		for range 50 {
			if len(held) > 0 && rapid.Bool().Draw(t, "release") {
				held[0].release()
				held[0].release()
				held = held[1:]
			}
			next := taken{Holder: holder(rapid.ByteMax(2).Draw(t, "organization"), rapid.ByteMax(3).Draw(t, "member")), amount: rapid.Int64Range(1, 4).Draw(t, "amount")}
			total, organization, member := next.amount, next.amount, next.amount
			for _, other := range held {
				if total += other.amount; other.Organization == next.Organization {
					organization += other.amount
				}
				if other.Member == next.Member && !next.Member.IsZero() {
					member += other.amount
				}
			}
			next.release = pool.Take(next.Holder, next.amount)
			require.Equal(t, total <= limits.Total && organization <= limits.Organization && member <= limits.Member, next.release != nil)
			if next.release != nil {
				held = append(held, next)
			}
		}
	})
}

func TestALargeRequestIsRefusedAndALargeReplyWaitsOnlyForTheirOwnHolder(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const size = 2 << 20
		memory, ctx := shares.NewMemory(16<<20), context.Background()
		drain := func(r io.Reader) (int64, error) { return io.Copy(io.Discard, r) }
		body := func() io.ReadCloser { return zeros(size) }
		first, second := memory.Hold(holder(1, 1)), memory.Hold(holder(1, 1))
		for _, hold := range []*shares.Hold{first, memory.Hold(holder(1, 2))} {
			_, err := drain(io.MultiReader(hold.Request(ctx, body(), size, size), hold.Reply(ctx, body(), -1)))
			require.NoError(t, err)
		}

		read, err := drain(second.Request(ctx, body(), size, size))
		require.ErrorIs(t, err, shares.ErrNoMemory)
		assert.Less(t, read, int64(size/8))
		_, err = drain(second.Request(ctx, zeros(100), -1, size))
		require.NoError(t, err, "a small body needs no room")

		replied := make(chan int64, 1)
		go func() {
			read, _ := drain(second.Reply(ctx, body(), size))
			replied <- read
		}()
		synctest.Wait()
		assert.Empty(t, replied)
		first.Release()
		assert.EqualValues(t, size, <-replied)
	})
}

func TestABodyThatGuardsCopyCountsTwiceAsMuch(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const size = 96 << 10
		fitting := func(prepare func(*shares.Hold)) (count int) {
			for memory := shares.NewMemory(16 << 20); ; count++ {
				hold := memory.Hold(holder(1, 1))
				prepare(hold)
				if _, err := io.Copy(io.Discard, hold.Request(t.Context(), zeros(size), size, size)); err != nil {
					return count
				}
			}
		}
		assert.Equal(t, 4, fitting(func(*shares.Hold) {}))
		assert.Equal(t, 2, fitting((*shares.Hold).ExpectCopies))
	})
}

func TestLargeBodiesKeepToTheirOwnHoldersPace(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const size = 17 << 20
		memory := shares.NewMemory(256 << 20)
		took := func(who shares.Holder, bodies int) time.Duration {
			began := time.Now()
			for range bodies {
				hold := memory.HoldDelivery(who)
				_, err := io.Copy(io.Discard, hold.Request(t.Context(), zeros(size), size, size))
				require.NoError(t, err)
				hold.Release()
			}
			return time.Since(began)
		}
		assert.InDelta(t, 1, took(holder(1, 1), 4).Seconds(), 0.01, "32 MiB come at once, and 32 more in a second")
		assert.Zero(t, took(holder(1, 2), 2))
	})
}

func TestReadAllGivesEveryByteWhateverLengthWasDeclared(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 1, shares.SmallBytes, shares.SmallBytes + 1, 3 << 20} {
		body := bytes.Repeat([]byte("abcdefg"), size)[:size]
		for _, declared := range []int{-1, 0, size / 2, size, 2 * size} {
			read, err := shares.ReadAll(bytes.NewReader(body), int64(declared))
			require.NoError(t, err)
			assert.True(t, bytes.Equal(body, read), "%d bytes, declared as %d", size, declared)
		}
	}
	read, _ := shares.ReadAll(zeros(10), 1<<30)
	assert.Less(t, cap(read), 2*shares.SmallBytes, "a length alone sets little aside")
}
