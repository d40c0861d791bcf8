package calls

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/infra/shares"
	"patchbay/internal/policy/tools"
	"patchbay/internal/upstream/mcpclient"
)

// cachedAccount is an account in memory. Each admission checks that it is still current.
type cachedAccount struct {
	connections.Account
	// endpoint has the account's secrets, opened. It is nil if they don't open, and then each call finds out why.
	endpoint *mcpclient.Endpoint
	cachedAt time.Time
	// reportedAt is when a refusal of its credential was last recorded, in Unix seconds.
	reportedAt atomic.Int64
}

// current keeps the database's clock, by which the token expires, running.
func (a *cachedAccount) current() connections.Account {
	current := a.Account
	current.ReadAt = a.ReadAt.Add(time.Since(a.cachedAt))
	return current
}

func (a *cachedAccount) size() *shares.Piece {
	// This estimates the struct, its short fields and its place in the cache.
	const accountBytes = 2 << 10
	// The endpoint holds these a second time.
	opened := len(a.Credential) + len(a.URL) + len(a.URLQuery) + a.TLSBytes()
	return &shares.Piece{Bytes: int64(accountBytes+2*opened+len(a.OAuthClientSecret)+len(a.OAuthAuthorizationURL)+len(a.OAuthTokenURL)) +
		shares.TextBytes(a.AllowedTools) + shares.TextBytes(a.RequiredScopes) + shares.TextBytes(a.ChosenSecrets)}
}

// admitTo admits a request to a server, and returns the account that it may use.
func (s *Service) admitTo(ctx context.Context, server *tools.Server, p admission, record domain.AuditID) (*cachedAccount, error) {
	if p.account, _ = s.accounts.Get(server.AccountID); p.account != nil {
		if err := s.admit(p, record); !isStaleAccount(err) {
			return p.account, err
		}
	}
	// If only the token has changed, the access needn't be read again.
	for range checkedAttempts {
		loaded, err := connections.LoadAccount(ctx, s.Pool, server.AccountID)
		if err != nil && !domain.IsKind(err, domain.KindNotFound) {
			return nil, err
		}
		if err != nil || (p.account != nil && p.account.Generation == loaded.Generation && p.account.TokenID == loaded.TokenID) {
			break
		}
		p.account = &cachedAccount{Account: loaded, cachedAt: time.Now()}
		if endpoint, err := s.Connections.Endpoint(loaded); err == nil {
			p.account.endpoint = &endpoint
		}
		s.accounts.Add(server.AccountID, p.account, loaded.Share(), []*shares.Piece{p.account.size()})
		if err := s.admit(p, record); !isStaleAccount(err) {
			return p.account, err
		}
	}
	return nil, errStale
}

// isStaleAccount reports whether an admission failed although the access is current.
func isStaleAccount(err error) bool {
	_, changed := errors.AsType[*changedError](err)
	return !changed && errors.Is(err, errStale)
}

// reportRefusal records one check a second at most, however many calls are refused.
func (s *Service) reportRefusal(ctx context.Context, used *cachedAccount, failure *domain.Failure) {
	if now := time.Now().Unix(); used.reportedAt.Swap(now) == now {
		return
	}
	if err := s.Probes.ReportRefusal(context.WithoutCancel(ctx), used.Account, failure); err != nil && !domain.IsKind(err, domain.KindNotFound) {
		s.Logger.WarnContext(ctx, "could not record a refused credential", "connection", used.ID, "error", err)
	}
}
