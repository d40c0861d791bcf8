package mcpclient

import (
	"cmp"
	lru "container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"patchbay/internal/domain"
	"patchbay/internal/infra/shares"
)

// The limits of a pool whose options set none.
const (
	defaultMaxReplyBytes = 32 << 20
	defaultMaxSessions   = 10_000
	defaultMaxPerPerson  = 1000
	defaultMemoryBudget  = 256 << 20
	defaultIdleTime      = 30 * time.Minute
)

// minHandshakeTime is how long a call waits for a handshake, unless probes may take longer.
const minHandshakeTime = 30 * time.Second

// PoolOptions configure a Pool. A limit that is zero has its default.
type PoolOptions struct {
	MaxReplyBytes int64
	// Memory counts what servers send besides the replies that a call's own hold counts.
	Memory *shares.Memory
	// MaxSessions bounds the sessions in memory, and MaxPerPerson those of one person in one organization.
	MaxSessions, MaxPerPerson int
	// IdleTime is how long an unused session stays in memory.
	IdleTime time.Duration
	// ProbeTimeout is the time limit of probes. A handshake that is quick enough for them is so for calls too.
	ProbeTimeout time.Duration
	Keeper       Keeper
	// ListChanged is told when a server without sessions says that a list has changed. It must not block.
	ListChanged func(domain.AccountID)
}

// Pool forwards calls over sessions that it opens on demand. It is safe for concurrent use.
type Pool struct {
	client  *Client
	options PoolOptions
	stop    chan struct{}
	// sweeper counts the one goroutine that drops idle sessions.
	sweeper sync.WaitGroup

	mu sync.Mutex
	// sessions is nil once the pool is closed.
	sessions map[poolKey]*pooled
	// byID finds the latest of a SessionKey.ID.
	byID map[domain.AnyID]*pooled
	// stateless holds the flag that the sessions of one account share.
	stateless *simplelru.LRU[domain.AccountID, *atomic.Bool]
	// byUse holds each *pooled, the last used first.
	byUse lru.List
	// held counts each person's sessions.
	held map[person]int
}

// poolKey holds the URL, so that no credential can reach a server that it wasn't given for.
type poolKey struct {
	SessionKey
	url string
}

type pooled struct {
	*Session
	poolKey  poolKey
	place    *lru.Element
	users    int
	lastUsed time.Time
}

// NewPool returns a pool, which must be closed.
func NewPool(client *Client, options PoolOptions) *Pool {
	options.MaxReplyBytes = cmp.Or(options.MaxReplyBytes, defaultMaxReplyBytes)
	options.MaxSessions = cmp.Or(options.MaxSessions, defaultMaxSessions)
	options.MaxPerPerson = cmp.Or(options.MaxPerPerson, defaultMaxPerPerson)
	options.IdleTime = cmp.Or(options.IdleTime, defaultIdleTime)
	options.Memory = cmp.Or(options.Memory, shares.NewMemory(defaultMemoryBudget))
	p := &Pool{client: client, options: options, stop: make(chan struct{}), sessions: map[poolKey]*pooled{}, byID: map[domain.AnyID]*pooled{}, held: map[person]int{}}
	p.stateless, _ = simplelru.NewLRU[domain.AccountID, *atomic.Bool](options.MaxSessions, nil) // Only a size below one is an error.
	p.sweeper.Go(p.sweep)
	return p
}

func (p *Pool) reach(key SessionKey, endpoint Endpoint) (*remote, *Error) {
	r, failure := p.client.reach(endpoint, int(p.options.MaxReplyBytes))
	if failure == nil {
		r.memory = p.options.Memory
		r.key, r.keeper, r.listChanged = key, p.options.Keeper, func() { p.options.ListChanged(key.Account) }
	}
	return r, failure
}

func (p *Pool) acquire(key SessionKey, endpoint Endpoint) (*pooled, error) {
	full := poolKey{key, endpoint.URL.Reveal()}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[full]; s != nil {
		s.users++
		return s, nil
	}
	if p.sessions == nil {
		return nil, ErrClosed
	}
	r, failure := p.reach(key, endpoint)
	if failure != nil {
		return nil, failure
	}
	if !p.makeRoomFor(personOf(key)) {
		return nil, r.fail(domain.FailureRateLimited, "was not called, because too many sessions are in use")
	}
	s := &pooled{Session: newSession(r, endpoint, max(minHandshakeTime, p.options.ProbeTimeout)), poolKey: full, users: 1}
	if shared, known := p.stateless.Get(key.Account); known {
		s.stateless = shared
	} else {
		p.stateless.Add(key.Account, s.stateless)
	}
	p.sessions[full], p.byID[key.ID()], s.place = s, s, p.byUse.PushFront(s)
	p.held[personOf(key)]++
	return s, nil
}

func (p *Pool) release(s *pooled) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users, s.lastUsed = s.users-1, now
	p.byUse.MoveToFront(s.place)
	if s.users == 0 && !s.opened.Load() && p.sessions != nil {
		p.evict(s)
	}
}

// Reload has the next request of a session ask the keeper for it again.
func (p *Pool) Reload(id domain.AnyID) {
	p.mu.Lock()
	s := p.byID[id]
	p.mu.Unlock()
	if s == nil {
		return
	}
	if l := s.current.Swap(nil); l != nil {
		l.retire()
	}
}

// UsedSince returns the ids of the sessions that servers keep and that have been in use since a time.
func (p *Pool) UsedSince(since time.Time) (ids []domain.AnyID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, s := range p.byID {
		if !s.stateless.Load() && (s.users > 0 || s.lastUsed.After(since)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Close drops every session. Those that are stored stay open for other processes. It can be repeated.
func (p *Pool) Close() {
	p.mu.Lock()
	if p.sessions != nil {
		for _, s := range p.sessions {
			p.evict(s)
		}
		p.sessions = nil
		close(p.stop)
	}
	p.mu.Unlock()
	p.sweeper.Wait()
}
