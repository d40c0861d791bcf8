// Package upstreamsessions keeps Patchbay's sessions with servers where every replica can continue them.
//
// One replica at a time reads a session's stream, and ends the session when its owner is gone or it has been idle.
package upstreamsessions

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"

	"patchbay/internal/connections"
	"patchbay/internal/connections/oauthtokens"
	"patchbay/internal/domain"
	"patchbay/internal/events"
	"patchbay/internal/gateway/relay"
	"patchbay/internal/health/probes"
	"patchbay/internal/identity/assertions"
	"patchbay/internal/infra/keyring"
	"patchbay/internal/infra/progress"
	"patchbay/internal/infra/shares"
	"patchbay/internal/upstream/mcpclient"
)

const databaseTimeout = 10 * time.Second

// Options are the service's parts and settings.
type Options struct {
	// CallPool is for what a call waits for, and Pool for the rest.
	Pool, CallPool *pgxpool.Pool
	Bus            *events.Bus
	Ring           *keyring.Ring
	Tokens         *oauthtokens.Service
	Probes         *probes.Service
	Relay          *relay.Service
	Client         *mcpclient.Client
	Memory         *shares.Memory
	Logger         *slog.Logger
	Progress       *progress.Loops

	MaxReplyBytes int64
	ProbeTimeout  time.Duration
}

// Service is the keeper of its pool's sessions.
type Service struct {
	Options
	// Sessions forwards calls.
	Sessions *mcpclient.Pool
	replica  replica

	// running ends at Close, and background counts what runs until then.
	running    context.Context //nolint:containedctx // It spans the process, not a request.
	stop       context.CancelFunc
	background sync.WaitGroup

	mutex sync.Mutex
	// streams are those that this replica reads, and relistings the sessions that it is listing, by SessionKey.ID.
	streams    map[domain.AnyID]*stream
	relistings map[domain.AnyID]*relisting
	watches    map[watchKey]*listWatch
	// probing holds the accounts whose probe is about to be requested.
	probing sync.Map
	floods  *floodLimits
}

// New returns the service, which must be closed.
func New(options Options) *Service {
	s := &Service{Options: options, streams: map[domain.AnyID]*stream{}, relistings: map[domain.AnyID]*relisting{}, watches: map[watchKey]*listWatch{}, floods: newFloodLimits()}
	s.replica.id, s.replica.pool, s.replica.callPool = domain.AnyID(uuid.New()), options.Pool, options.CallPool
	s.running, s.stop = context.WithCancel(context.Background())
	s.Sessions = mcpclient.NewPool(options.Client, mcpclient.PoolOptions{
		MaxReplyBytes: options.MaxReplyBytes, ProbeTimeout: options.ProbeTimeout, Memory: options.Memory, Keeper: s, ListChanged: s.requestProbe,
	})
	return s
}

// Start makes this process one of the replicas that look after sessions.
func (s *Service) Start() error {
	if err := s.Relay.Listen(s.running); err != nil {
		return err
	}
	s.spawn(s.maintain)
	return s.Bus.OnSignal(events.SignalUpstreamSession, func(id domain.AnyID, sender []byte) {
		if !bytes.Equal(sender, s.replica.id[:]) {
			s.Sessions.Reload(id)
		}
	})
}

// spawn runs work in the background until Close.
func (s *Service) spawn(work func(context.Context)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.running.Err() == nil {
		s.background.Go(func() { work(s.running) })
	}
}

// Close leaves the sessions to the other replicas. It closes their streams first, since a server allows only one each.
func (s *Service) Close() {
	s.mutex.Lock()
	s.stop()
	s.mutex.Unlock()
	s.background.Wait()
	s.replica.leave()
	s.Sessions.Close()
}

// announce has the other replicas load a session again.
func (s *Service) announce(id domain.AnyID) {
	s.Bus.Signal(events.SignalUpstreamSession, id, s.replica.id[:])
}

// use runs an exchange with the present credentials of a session's account. They go nowhere once the account has changed.
func (s *Service) use(ctx context.Context, key mcpclient.SessionKey, exchange func(mcpclient.Endpoint) error) error {
	account, err := connections.LoadAccount(ctx, s.Pool, key.Account)
	if domain.IsKind(err, domain.KindNotFound) || err == nil && account.Generation != key.Generation {
		return mcpclient.ErrNoSession
	}
	if err != nil {
		return err
	}
	person := domain.Caller{OrganizationID: key.Owner.OrganizationID, UserID: key.Owner.UserID}
	return s.Tokens.UseOutsideCalls(ctx, person, account, func(endpoint mcpclient.Endpoint) error {
		if endpoint.Assertion != nil {
			groups, err := assertions.Groups(ctx, s.Pool, person)
			if err != nil {
				return err
			}
			// A session may serve several agents' tool sets, so none is named.
			endpoint.Assertion = endpoint.Assertion.For(person, groups, domain.AgentID{})
			endpoint.Assertion.RunID = key.Owner.RunID
		}
		return exchange(endpoint)
	})
}

// Endpoint implements mcpclient.Keeper.
func (s *Service) Endpoint(ctx context.Context, key mcpclient.SessionKey) (endpoint mcpclient.Endpoint, err error) {
	err = s.use(ctx, key, func(current mcpclient.Endpoint) error {
		endpoint = current
		return nil
	})
	return endpoint, err
}

// warn logs an error of work that nobody waits for.
func (s *Service) warn(ctx context.Context, what string, err error) {
	if err != nil && s.running.Err() == nil {
		s.Logger.WarnContext(ctx, what, "error", err)
	}
}
