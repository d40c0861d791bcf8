package identity

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// PairedTokenPrefix begins the access token of a paired client.
const PairedTokenPrefix = "pba_"

// Presented is what a request says about its sender. None of it has been checked.
type Presented struct {
	Key domain.Secret
	// Organization and ActAs are the X-Organization-Id and X-Act-As headers.
	Organization string
	ActAs        string
	Address      netip.Addr
}

// IsPaired reports whether the credential claims to be a paired client's access token.
func (p Presented) IsPaired() bool { return strings.HasPrefix(p.Key.Reveal(), PairedTokenPrefix) }

// Presented reads a request's credentials and address.
func (s *Service) Presented(r *http.Request) Presented {
	presented := Presented{
		Organization: wholeHeader(r, "X-Organization-Id"),
		ActAs:        wholeHeader(r, "X-Act-As"),
		Address:      s.clientAddress(r),
	}
	if scheme, token, _ := strings.Cut(wholeHeader(r, "Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		presented.Key = domain.NewSecret(strings.TrimSpace(token))
	}
	return presented
}

// wholeHeader joins a header's different values, so that none of them is taken for the only one.
func wholeHeader(r *http.Request, name string) string {
	return strings.Join(slices.Compact(slices.Clone(r.Header.Values(name))), ", ")
}

// clientAddress walks X-Forwarded-For from the right, while each hop is a trusted
// proxy. Whatever stands further left was written by the client.
func (s *Service) clientAddress(r *http.Request) netip.Addr {
	address := parseAddress(r.RemoteAddr)
	if !s.trusts(address) {
		return address
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		forwarded := parseAddress(strings.TrimSpace(hop))
		if !forwarded.IsValid() {
			break
		}
		if address = forwarded; !s.trusts(address) {
			break
		}
	}
	return address
}

func (s *Service) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(s.trustedProxies, func(proxies netip.Prefix) bool { return proxies.Contains(address) })
}

// parseAddress reads an address with or without a port. It is zero for anything else.
func parseAddress(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	address := withPort.Addr()
	if err != nil {
		address, _ = netip.ParseAddr(text)
	}
	return address.Unmap().WithZone("")
}

// Authenticate turns what was presented into a caller. It makes one query and
// caches nothing, so a revoked key or a changed role holds from the next request.
func (s *Service) Authenticate(ctx context.Context, presented Presented) (domain.Caller, error) {
	if presented.Key.IsZero() {
		return domain.Caller{}, domain.Unauthenticated("Send an API key in the Authorization header, as a bearer token.")
	}
	if presented.IsPaired() {
		return domain.Caller{}, domain.Forbidden("A paired client's token works only under /mcp.").WithCode("paired_token_not_allowed")
	}
	// A malformed header is reported only to someone whose key is good.
	organization, badOrganization := headerID[domain.OrganizationID]("X-Organization-Id", presented.Organization)
	actAs, badActAs := headerID[domain.UserID]("X-Act-As", presented.ActAs)

	caller, began := domain.Caller{Address: presented.Address}, time.Now()
	var external domain.UserID
	var remaining *time.Duration
	err := s.pool.QueryRow(ctx, `
		SELECT k.id, k.user_id, coalesce(k.organization_id, m.organization_id), coalesce(k.role, m.role, ''),
		       coalesce(u.is_operator, false), k.act_as, external.id, k.read_only, k.expires_at - now()
		FROM api_keys k
		LEFT JOIN users u ON u.id = k.user_id
		LEFT JOIN LATERAL (
			SELECT organization_id, role FROM memberships
			WHERE user_id = k.user_id AND ($2::uuid IS NULL OR organization_id = $2)
			ORDER BY created_at, organization_id LIMIT 1) m ON true
		LEFT JOIN users external ON external.id = $3 AND external.external_organization_id = k.organization_id
		WHERE k.token_hash IN ($1, $4) AND `+keyWorks,
		presented.Key.Hash(), organization, actAs, limitedHash(presented.Key),
	).Scan(&caller.KeyID, &caller.UserID, &caller.OrganizationID, &caller.Role, &caller.Operator, &caller.MayActAs, &external,
		&caller.ReadOnly, &remaining)
	if remaining != nil {
		caller.KeyExpiresAt = began.Add(*remaining)
	}

	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return domain.Caller{}, errDeadKey()
	case err != nil:
		return domain.Caller{}, err
	case badOrganization != nil:
		return domain.Caller{}, badOrganization
	case badActAs != nil:
		return domain.Caller{}, badActAs
	case presented.Organization != "" && (organization.IsZero() || organization != caller.OrganizationID):
		return domain.Caller{}, domain.NotFound("organization")
	case presented.ActAs != "":
		return actingAs(caller, external)
	default:
		return caller, nil
	}
}

func errDeadKey() error {
	return domain.Unauthenticated("The API key is unknown, has expired or has been revoked.")
}

// callersRole is the role that a caller holds now, and empty if they hold none.
const callersRole = `coalesce(CASE WHEN @caller_user::uuid IS NULL
	THEN (SELECT role FROM api_keys WHERE id = @caller_key AND organization_id = @caller_org AND ` + keyWorks + `)
	ELSE (SELECT role FROM memberships WHERE user_id = @caller_user AND organization_id = @caller_org) END, '')`

// Recheck returns a caller who has waited with the role that they hold now, and refuses a key that has stopped working.
func (s *Service) Recheck(ctx context.Context, caller domain.Caller) (domain.Caller, error) {
	var works bool
	err := s.pool.QueryRow(ctx, `SELECT `+callersRole+`, @caller_key::uuid IS NULL OR EXISTS (SELECT FROM api_keys WHERE id = @caller_key AND `+keyWorks+`)`,
		postgres.CallerArgs(caller, nil)).Scan(&caller.Role, &works)
	if err == nil && !works {
		return domain.Caller{}, errDeadKey()
	}
	return caller, err
}

// actingAs trades a key's own role for that of an external person of its organization.
func actingAs(caller domain.Caller, external domain.UserID) (domain.Caller, error) {
	if !caller.MayActAs {
		return domain.Caller{}, domain.Forbidden("X-Act-As needs a service key that was created with act_as.").WithCode("act_as_not_allowed")
	}
	if external.IsZero() {
		return domain.Caller{}, domain.Forbidden("X-Act-As must be the user id of an external user of this key's organization.").WithCode("act_as_not_allowed")
	}
	caller.UserID, caller.Role, caller.ActingAs = external, domain.RoleMember, true
	return caller, nil
}

func headerID[ID ~[16]byte](header, value string) (ID, error) {
	if value == "" {
		return ID{}, nil
	}
	id, err := domain.ParseID[ID](value)
	// The zero id is answered like any other that names nothing.
	if err != nil && !errors.Is(err, domain.ErrZeroID) {
		return ID{}, domain.Invalid(header, "The header "+header+" must be one UUID.")
	}
	return id, nil
}
