package app

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"patchbay/internal/admin"
	"patchbay/internal/agents"
	"patchbay/internal/agents/runs"
	"patchbay/internal/api"
	"patchbay/internal/audit"
	"patchbay/internal/catalog"
	"patchbay/internal/catalog/registry"
	"patchbay/internal/connections"
	"patchbay/internal/connections/captures"
	"patchbay/internal/connections/oauthtokens"
	"patchbay/internal/domain"
	"patchbay/internal/events"
	"patchbay/internal/gateway/calls"
	"patchbay/internal/gateway/epochs"
	"patchbay/internal/gateway/mcpsessions"
	"patchbay/internal/gateway/owntools"
	"patchbay/internal/gateway/relay"
	"patchbay/internal/gateway/upstreamsessions"
	"patchbay/internal/health/probes"
	"patchbay/internal/identity"
	"patchbay/internal/identity/assertions"
	"patchbay/internal/identity/pairing"
	"patchbay/internal/identity/signin"
	"patchbay/internal/infra/config"
	"patchbay/internal/infra/egress"
	"patchbay/internal/infra/idempotency"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/infra/progress"
	"patchbay/internal/infra/shares"
	"patchbay/internal/infra/throttle"
	"patchbay/internal/infra/tracing"
	"patchbay/internal/jobs"
	"patchbay/internal/policy/approvals"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/tools"
	"patchbay/internal/setup/installs"
	"patchbay/internal/upstream/mcpclient"
	"patchbay/internal/upstream/oauthclient"
	"patchbay/internal/webhooks/portals"
	"patchbay/internal/webhooks/subscriptions"
	"patchbay/internal/webhooks/triggers"
)

// parts are the features and infrastructure that both roles are made of.
type parts struct {
	Options
	pool     *pgxpool.Pool
	bus      *events.Bus
	registry *prometheus.Registry
	tracer   *tracing.Tracer
	loops    *progress.Loops
	guard    *egress.Guard
	pipeline *events.Pipeline
	epochs   *epochs.Watcher
	memory   *shares.Memory

	idempotency *idempotency.Store
	trail       *audit.Trail
	admin       *admin.Service
	identity    *identity.Service
	connections *connections.Service
	captures    *captures.Service
	grants      *oauthtokens.Service
	triggers    *triggers.Service
	catalog     *catalog.Service
	installs    *installs.Service
	calls       *calls.Service
	sessions    *mcpsessions.Service
	upstream    *upstreamsessions.Service
	probes      *probes.Service
	tools       *tools.Service
	guards      *guards.Service
	agents      *agents.Service
	runs        *runs.Service
	approvals   *approvals.Service
	pairings    *pairing.Service
	signIn      *signin.Service
	signer      *assertions.Signer
	mirror      *registry.Service

	subscriptions *subscriptions.Service
	organizations *admin.Organizations
}

// assemble takes a second pool for the path of a call, which must not wait behind lists, reports or streams.
func assemble(options Options, pool, callPool *pgxpool.Pool, bus *events.Bus, tracer *tracing.Tracer) *parts {
	settings := options.Settings
	p := &parts{Options: options, pool: pool, bus: bus, tracer: tracer, registry: prometheus.NewRegistry(), trail: audit.NewTrail(pool)}
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), jobs.QueueGauges(pool))
	p.admin = admin.New(pool, options.Ring)
	p.idempotency = &idempotency.Store{DB: pool, Logger: options.Logger}
	p.loops = progress.New(p.registry, options.Logger)
	p.epochs, p.memory = epochs.NewWatcher(pool, p.loops), shares.NewMemory(int64(settings.MemoryBudget))
	p.guard = egress.New(options.Egress, options.Logger)
	p.pipeline = events.NewPipeline(pool, bus, options.Ring, p.registry, p.loops, options.Logger).TracingWith(tracer)
	p.mirror = &registry.Service{Pool: pool, Pipeline: p.pipeline, Guard: p.guard, Origin: settings.RegistryURL, SeedFile: settings.RegistrySnapshot}
	p.pairings = pairing.New(pairing.Options{
		Pool: pool, Guard: p.guard, PublicURL: settings.PublicURL, AliasOrigins: settings.AliasOrigins, RefreshGrace: settings.PairingRefreshGrace,
		PollInterval: options.Intervals.DevicePoll, FetchDocuments: settings.PairingClientDocuments == config.DocumentsFetched, Logger: options.Logger,
		FindToolSet: agents.FindToolSet,
	})
	p.catalog = catalog.New(pool, p.guard, settings.GitHubMCPURL)
	p.connections = connections.New(pool, p.pipeline, options.Ring, p.guard, p.catalog)
	p.captures = &captures.Service{Pool: pool, Ring: options.Ring, Trail: p.trail, Connections: p.connections}
	p.signer = &assertions.Signer{DB: callPool, Ring: options.Ring, Logger: options.Logger, Issuer: settings.PublicURL}
	client, oauth := mcpclient.New(p.guard).SigningWith(p.signer.Sign), oauthclient.New(p.guard)
	p.grants = oauthtokens.New(oauthtokens.Options{
		Pool: pool, Pipeline: p.pipeline, Ring: options.Ring, Connections: p.connections, MCP: client, OAuth: oauth, Memory: p.memory,
		Registry: p.registry, Logger: options.Logger, HostLimit: settings.ProbeHostLimit,
		PublicURL: settings.PublicURL, ClientMetadataURL: settings.ClientMetadataURL, ReturnOrigins: settings.ReturnOrigins,
		Catalog: p.catalog, GitHubURL: settings.GitHubURL,
	})
	p.identity = identity.New(identity.Options{
		Pool: pool, PublicURL: settings.PublicURL, Issuer: settings.OIDCIssuer, TrustedProxies: settings.TrustedProxies,
		ReleaseOwned: p.releaseOwned,
	})
	p.organizations = &admin.Organizations{Pool: pool, Pipeline: p.pipeline, Grants: p.grants}
	p.signIn = signin.New(signin.Options{
		Pool: pool, Identity: p.identity, Guard: p.guard, Logger: options.Logger, PublicURL: settings.PublicURL,
		OpenID: signin.OpenIDClient{
			Issuer: settings.OIDCIssuer, ID: settings.OIDCClientID, Secret: settings.OIDCClientSecret, IDClaim: settings.OIDCIDClaim, GroupsClaim: settings.OIDCGroupsClaim,
		},
	})
	p.probes = probes.New(probes.Options{
		Pool: pool, Pipeline: p.pipeline, Connections: p.connections, Grants: p.grants, Client: client, Memory: p.memory, Registry: p.registry,
		Interval: settings.ProbeInterval, Timeout: settings.ProbeTimeout, HostLimit: settings.ProbeHostLimit,
	})
	p.tools = tools.New(tools.Options{Pool: pool, Pipeline: p.pipeline, Connections: p.connections})
	p.guards = guards.New(guards.Options{Pool: pool, Pipeline: p.pipeline, Ring: options.Ring, Connections: p.connections, Tools: p.tools})
	p.approvals = approvals.New(approvals.Options{
		Pool: pool, Pipeline: p.pipeline, Ring: options.Ring, Tools: p.tools, Logger: options.Logger,
		PublicURL: settings.PublicURL, CallTimeout: settings.GatewayCallTimeout,
	})
	p.agents = agents.New(pool, p.pipeline, p.catalog)
	p.runs = runs.New(runs.Options{
		Pool: pool, Pipeline: p.pipeline, Identity: p.identity, Connections: p.connections, Agents: p.agents, Tools: p.tools, PublicURL: settings.PublicURL,
	})
	p.sessions = mcpsessions.New(callPool, bus, p.memory)
	p.installs = installs.New(installs.Options{
		Pool: pool, Pipeline: p.pipeline, Ring: options.Ring, Catalog: p.catalog, Connections: p.connections, Grants: p.grants,
		MCP: client, OAuth: oauth, Memory: p.memory, Timeout: settings.ProbeTimeout,
	})
	p.triggers = triggers.New(triggers.Options{
		Pool: pool, Pipeline: p.pipeline, Ring: options.Ring, Connections: p.connections, Grants: p.grants, Catalog: p.catalog,
		Portals: portals.All(p.guard, settings.GitHubAPIURL), Logger: options.Logger, PublicURL: settings.PublicURL, DeliveryRetention: settings.Retention.Events,
	})
	own := owntools.New(owntools.Options{
		Pipeline: p.pipeline, Identity: p.identity, Catalog: p.catalog, Connections: p.connections, Installs: p.installs, Probes: p.probes, Tools: p.tools,
		PublicURL: settings.PublicURL, Patience: min(settings.GatewayCallTimeout, 2*settings.ProbeTimeout),
	})
	relayed := relay.New(callPool, bus, options.Ring)
	p.upstream = upstreamsessions.New(upstreamsessions.Options{
		Pool: pool, CallPool: callPool, Bus: bus, Ring: options.Ring, Tokens: p.grants, Probes: p.probes, Relay: relayed, Client: client, Memory: p.memory,
		Logger: options.Logger, Progress: p.loops, MaxReplyBytes: int64(settings.GatewayMaxReplyBytes), ProbeTimeout: settings.ProbeTimeout,
	})
	p.calls = calls.New(calls.Options{
		Pool: callPool, ListPool: pool, Identity: identity.New(identity.Options{Pool: callPool}), Runs: runs.New(runs.Options{Pool: callPool}),
		Connections: p.connections, Grants: p.grants.On(callPool), Probes: p.probes, Approvals: p.approvals.On(callPool), Own: own,
		Upstream: p.upstream, Sessions: p.sessions, Relay: relayed, Ring: options.Ring, Registry: p.registry, Logger: options.Logger,
		Egress: p.guard, Tracer: tracer, Memory: p.memory, Rate: settings.GatewayRate, Timeout: settings.GatewayCallTimeout,
	})
	p.subscriptions = subscriptions.New(subscriptions.Options{
		Pool: pool, Pipeline: p.pipeline, Ring: options.Ring, Guard: p.guard, Connections: p.connections, Registry: p.registry, PublicURL: settings.PublicURL,
	})
	return p
}

// releaseOwned is the one call from a lower folder into a higher one. identity.Options says why it has to be.
func (p *parts) releaseOwned(ctx context.Context, tx pgx.Tx, caller domain.Caller, person domain.UserID) error {
	if err := p.connections.DeleteOwnedBy(ctx, tx, caller, person); err != nil {
		return err
	}
	return p.grants.ReleasePerson(ctx, tx, person)
}

func (p *parts) close() {
	p.calls.Close(time.Now().Add(p.Intervals.Drain))
	p.upstream.Close()
	p.guard.CloseIdleConnections()
}

func (p *parts) apiServices(draining <-chan struct{}) api.Services {
	return api.Services{
		Logger: p.Logger, Draining: draining, Epochs: p.epochs, Memory: p.memory, Idempotency: p.idempotency,
		Identity: p.identity, Audit: p.trail, Pipeline: p.pipeline, Approvals: p.approvals, Pairings: p.pairings, SignIn: p.signIn,
		Connections: p.connections, Captures: p.captures, Probes: p.probes, Grants: p.grants, Tools: p.tools, Guards: p.guards, Operations: p.admin, Organizations: p.organizations,
		Agents: p.agents, Runs: p.runs, Mirror: p.mirror, Catalog: p.catalog, Installs: p.installs, Subscriptions: p.subscriptions, Triggers: p.triggers,
		ConfigFile: p.configFile(),
	}
}

func (p *parts) workerOptions() jobs.Options {
	return jobs.Options{Pool: p.pool, Tracer: p.tracer, Pipeline: p.pipeline, Identity: p.identity, Probes: p.probes, Grants: p.grants, Installs: p.installs, Triggers: p.triggers, Mirror: p.mirror, Subscriptions: p.subscriptions, Prune: p.prune, SweepInterval: p.Intervals.Sweep, Progress: p.loops, Logger: p.Logger}
}

func (p *parts) prune(ctx context.Context) error {
	ctx, cancel := postgres.ForMaintenance(ctx)
	defer cancel()
	now, keep := time.Now(), p.Settings.Retention
	return errors.Join(
		p.pipeline.PruneEvents(ctx, now.Add(-keep.Events)),
		p.pipeline.PruneCommands(ctx, now.Add(-keep.Commands)),
		p.probes.PruneChecks(ctx, now.Add(-keep.Checks)),
		audit.Settle(ctx, p.pool),
		p.trail.Prune(ctx, now.Add(-keep.Audit)),
		p.connections.PruneUses(ctx, now.Add(-keep.Audit)),
		p.captures.Prune(ctx),
		p.identity.PruneInvitations(ctx),
		p.grants.Prune(ctx, now),
		p.installs.Prune(ctx, now),
		p.triggers.PruneDeliveries(ctx, now),
		calls.Prune(ctx, p.pool),
		p.upstream.Relay.Prune(ctx),
		throttle.Prune(ctx, p.pool),
		p.idempotency.Prune(ctx, now),
		p.sessions.Prune(ctx, now),
		p.pairings.Prune(ctx, now),
		p.signIn.Prune(ctx),
		p.runs.Prune(ctx, now),
		p.approvals.Prune(ctx, now),
		p.subscriptions.Prune(ctx, now),
	)
}
