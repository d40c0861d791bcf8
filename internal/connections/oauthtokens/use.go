package oauthtokens

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/upstream/mcpclient"
	"patchbay/internal/upstream/oauthclient"
)

const maxRequiredScopes = 100

// purpose is what an exchange is for, which decides what its success proves.
type purpose int

const (
	forWorker purpose = iota
	forCall
	forSession
)

// renewal replaces the token that an account was read with, and returns the account as it then is.
type renewal func(context.Context, connections.Account) (connections.Account, error)

// UseInWorker runs an exchange with the account's server. On an OAuth account it first
// renews an expired token, and after a 401 it renews once and runs the exchange again.
func (s *Service) UseInWorker(ctx context.Context, account connections.Account, exchange func(mcpclient.Endpoint) error) error {
	return s.use(ctx, account, nil, forWorker, s.renewNow, exchange)
}

// UseToRelease is UseInWorker for the one job that may use a deleted connection's token.
func (s *Service) UseToRelease(ctx context.Context, account connections.Account, exchange func(mcpclient.Endpoint) error) error {
	account.IsEnabled = account.IsDeleted()
	return s.use(ctx, account, nil, forWorker, func(ctx context.Context, seen connections.Account) (connections.Account, error) {
		renewed, err := s.renewNow(ctx, seen)
		renewed.IsEnabled = renewed.IsDeleted()
		return renewed, err
	}, exchange)
}

// UseInCall is UseInWorker for the gateway, which has a worker do the renewing.
// opened is the account's endpoint if the caller has kept it, and otherwise nil.
func (s *Service) UseInCall(ctx context.Context, caller domain.Caller, account connections.Account, opened *mcpclient.Endpoint, exchange func(mcpclient.Endpoint) error) error {
	return s.use(ctx, account, opened, forCall, s.demandFor(caller), exchange)
}

// UseOutsideCalls is UseInCall for what keeps a session going. Its success says nothing of the scopes that a call lacked.
func (s *Service) UseOutsideCalls(ctx context.Context, caller domain.Caller, account connections.Account, exchange func(mcpclient.Endpoint) error) error {
	return s.use(ctx, account, nil, forSession, s.demandFor(caller), exchange)
}

func (s *Service) demandFor(caller domain.Caller) renewal {
	return func(ctx context.Context, seen connections.Account) (connections.Account, error) {
		return s.Demand(ctx, caller, seen)
	}
}

func (s *Service) use(ctx context.Context, account connections.Account, opened *mcpclient.Endpoint, why purpose, renew renewal, exchange func(mcpclient.Endpoint) error) error {
	run := func(stale bool) (err error) {
		if stale {
			if account, err = renew(ctx, account); err != nil {
				return err
			}
		} else if opened != nil {
			return exchange(*opened)
		}
		endpoint, err := s.Connections.Endpoint(account)
		if err != nil {
			return err
		}
		return exchange(endpoint)
	}
	if account.AuthType != connections.AuthOAuth {
		return run(false)
	}
	// Without a token, a worker finds out why: the grant may be retired, or one to be minted.
	stale := (account.Credential == nil && (account.IsMachine() || why == forWorker)) || account.TokenExpired(account.ReadAt)
	err := run(stale)
	if !stale && isRefusedToken(err) {
		err = run(true)
	}
	if err == nil && account.FruitlessConsents > 0 && why != forSession {
		s.clearScopes(ctx, account, why == forCall)
	}
	return s.noteScopes(ctx, account, why != forWorker, err)
}

func isRefusedToken(err error) bool {
	refusal, ok := errors.AsType[*mcpclient.Error](err)
	return ok && refusal.HTTPStatus == http.StatusUnauthorized && refusal.Code == domain.FailureUnauthorized && !lacksScope(refusal) && !refusal.MayHaveRun
}

func lacksScope(refusal *mcpclient.Error) bool {
	return refusal.Challenge.Error == "insufficient_scope"
}

// clearScopes follows the first success after a consent. A probe that works needs nothing more. A call that works
// says nothing of other tools, so it clears only the scopes that have been granted.
func (s *Service) clearScopes(ctx context.Context, account connections.Account, inCall bool) {
	_, err := s.Pool.Exec(ctx, `
		UPDATE accounts a SET fruitless_consents = 0, (required_scopes, scopes_required_by_call) = (
			SELECT coalesce(array_agg(scope ORDER BY position), '{}'), a.scopes_required_by_call AND count(*) > 0
			FROM unnest(a.required_scopes) WITH ORDINALITY AS required (scope, position)
			WHERE $3 AND NOT EXISTS (SELECT FROM grants WHERE account_id = a.id AND scope = ANY(scopes)))
		WHERE id = $1 AND generation = $2 AND fruitless_consents > 0 AND ($3 OR NOT scopes_required_by_call)`, account.AccountID, account.Generation, inCall)
	if err != nil {
		s.Logger.WarnContext(ctx, "could not clear the required scopes", "connection", account.ID, "error", err)
	}
}

// noteScopes adds what a server says is missing to what is stored. The account may be a cached one, whose scopes are out of date.
func (s *Service) noteScopes(ctx context.Context, account connections.Account, inCall bool, outcome error) error {
	refusal, ok := errors.AsType[*mcpclient.Error](outcome)
	if !ok || !lacksScope(refusal) {
		return outcome
	}
	token, err := s.Connections.Token(account)
	if err != nil {
		return err
	}
	// Scopes are shown to people, so a server mustn't be able to pass the token off as one.
	named := slices.DeleteFunc(oauthclient.ParseScopes(refusal.Challenge.Scope), func(scope string) bool { return strings.Contains(scope, token.Reveal()) })
	if _, err := s.Pool.Exec(ctx, `
		UPDATE accounts SET scopes_required_by_call = scopes_required_by_call OR $3, required_scopes = ARRAY(
			SELECT scope FROM unnest(required_scopes || $2::text[]) WITH ORDINALITY AS required (scope, position) GROUP BY scope ORDER BY min(position) LIMIT $5)
		WHERE id = $1 AND generation = $4`, account.AccountID, named, inCall, account.Generation, maxRequiredScopes); err != nil {
		return err
	}
	return &domain.Failure{Code: domain.FailureUnauthorized, Message: "The server needs more permissions than were granted. Sign in again to grant them."}
}

// union keeps the order in which scopes first appear.
func union(lists ...[]string) []string {
	all := []string{}
	for _, scope := range slices.Concat(lists...) {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
