package shares

import (
	"cmp"
	"math"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"patchbay/internal/domain"
)

const (
	// SmallBytes may be read of any body before it is counted.
	SmallBytes = 64 << 10
	// mediumBytes may be read of a reply before it counts as large, and of any body before it is paced.
	mediumBytes = 1 << 20
	// briefly is how long work waits for room if it can still be refused.
	briefly = 2 * time.Second

	// bytesPerSecond bounds the processor time that one holder's large bodies take. A second's worth is read at once.
	bytesPerSecond = 32 << 20
	pacedHolders   = 1024
)

// ErrNoMemory refuses a request before any of it was carried out.
var ErrNoMemory = domain.TooMany("Too much data of yours, or of your organization, is under way. Try again shortly.").WithCode("over_memory_share")

// strangers is whom all requests without a credential count against.
var strangers = Holder{Member: domain.DeriveID([]byte("strangers"))}

// Memory is a process's budget for the bodies and caches that it holds. Each size has a part of its own, so that
// whoever waits for more can't be waiting for someone who waits for them.
type Memory struct {
	calls, unproven, requests, mediumReplies, largeReplies *Pool
	// These are the parts of the gateway's caches.
	Accesses, Accounts, Listings, Sessions Limits

	paces *lru.Cache[domain.AnyID, *rate.Limiter]
}

// NewMemory divides a budget in bytes.
func NewMemory(budget int64) *Memory {
	part := func(units int64) Limits {
		total := budget / 32 * units
		return Limits{Total: total, Organization: total / 2, Member: total / 4}
	}
	m := &Memory{
		calls: New(part(4)), unproven: New(part(2)), requests: New(part(6)), mediumReplies: New(part(6)), largeReplies: New(part(4)),
		Accesses: part(6), Accounts: part(2), Listings: part(1), Sessions: part(1),
	}
	m.paces, _ = lru.New[domain.AnyID, *rate.Limiter](pacedHolders) // Only a size below one is an error.
	return m
}

// Hold begins with nothing. Its replies wait for room as long as their context lasts, since their call has run by then.
func (m *Memory) Hold(holder Holder) *Hold {
	return &Hold{memory: m, holder: holder, bodies: m.requests, patience: math.MaxInt64}
}

// HoldLists is for the replies to Patchbay's own requests. Those can be repeated, so they wait only briefly.
func (m *Memory) HoldLists(holder Holder) *Hold {
	return &Hold{memory: m, holder: holder, bodies: m.requests, patience: briefly}
}

// HoldDelivery is for a body whose sender is yet unknown. It takes nothing from what calls need.
func (m *Memory) HoldDelivery(holder Holder) *Hold {
	return &Hold{memory: m, holder: holder, bodies: m.unproven}
}

// HoldForm is for a body sent to the REST API or the console. An organization's service keys have one person's share
// between them, and so have all strangers.
func (m *Memory) HoldForm(caller domain.Caller) *Hold {
	if caller.OrganizationID.IsZero() && caller.UserID.IsZero() {
		return m.HoldDelivery(strangers)
	}
	return m.Hold(Of(caller).OrOrganization())
}

func (m *Memory) paceOf(holder Holder) *rate.Limiter {
	id, fresh := holder.OrOrganization().Member, rate.NewLimiter(bytesPerSecond, bytesPerSecond)
	known, _, _ := m.paces.PeekOrAdd(id, fresh)
	return cmp.Or(known, fresh)
}
