// Package app wires Patchbay's parts into its two roles, and shuts them down in order.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"patchbay/internal/connections"
	"patchbay/internal/events"
	"patchbay/internal/gateway/calls"
	"patchbay/internal/infra/config"
	"patchbay/internal/infra/egress"
	"patchbay/internal/infra/keyring"
	"patchbay/internal/infra/postgres"
	"patchbay/internal/jobs"
)

const (
	readHeaderTimeout = 10 * time.Second
	idleTimeout       = 2 * time.Minute
	maxHeaderBytes    = 64 << 10
)

// Roles says what a process does.
type Roles struct{ API, Worker bool }

// Options are what a process is started with.
type Options struct {
	Settings  config.Settings
	Roles     Roles
	Ring      *keyring.Ring
	Egress    egress.Options
	Logger    *slog.Logger
	Intervals Intervals
}

// App is a running process.
type App struct {
	// URL is the public origin, and ListenURL the address that was bound. A worker has only the first.
	URL, ListenURL string
	// MetricsURL is empty when metrics are off.
	MetricsURL string
	// Bootstrapped is set if this start created the first owner.
	Bootstrapped bool

	logger   *slog.Logger
	failed   chan error
	draining chan struct{}
	closers  []func()
	stopOnce sync.Once
}

// Start migrates the database and starts the roles. ctx bounds the start only.
func Start(ctx context.Context, options Options) (*App, error) {
	options.Intervals = options.Intervals.orDefaults()
	a := &App{URL: options.Settings.PublicURL, logger: options.Logger, failed: make(chan error, 1), draining: make(chan struct{})}
	if err := a.start(ctx, options); err != nil {
		a.Stop()
		return nil, err
	}
	return a, nil
}

func (a *App) start(ctx context.Context, options Options) error {
	var public net.Listener
	if options.Roles.API {
		collectLessOften()
		var err error
		if public, err = a.listen(ctx, "PATCHBAY_LISTEN", options.Settings.Listen); err != nil {
			return err
		}
		a.ListenURL = config.OriginOf(public.Addr().String())
		if a.URL == "" {
			a.URL, options.Settings.PublicURL = a.ListenURL, a.ListenURL
		}
	}
	p, err := a.connect(ctx, options)
	if err != nil {
		return err
	}
	if key := options.Settings.BootstrapKey; options.Roles.API && !key.IsZero() {
		if a.Bootstrapped, err = p.identity.Bootstrap(ctx, key); err != nil {
			return fmt.Errorf("create the first owner: %w", err)
		}
	}
	if address := options.Settings.MetricsListen; address != "" {
		private, err := a.listen(ctx, "PATCHBAY_METRICS_LISTEN", address)
		if err != nil {
			return err
		}
		a.MetricsURL = config.OriginOf(private.Addr().String())
		a.serve(private, a.metricsHandler(p), options.Intervals.Drain)
	}
	if options.Roles.Worker {
		worker, err := jobs.Start(ctx, p.workerOptions())
		if err != nil {
			return fmt.Errorf("start the worker: %w", err)
		}
		a.onStop(worker.Stop)
	}
	if public != nil {
		if err := p.upstream.Start(); err != nil {
			return err
		}
		a.onStop(p.identity.StoreUses(a.logger))
		// Each call has a limit of its own, so this wait ends with the last one.
		a.serve(public, a.publicHandler(p), max(options.Settings.GatewayCallTimeout, connections.MaxCallTimeout)+options.Intervals.Drain)
	}
	return nil
}

func (a *App) connect(ctx context.Context, options Options) (*parts, error) {
	tracer := openTracer(ctx, options)
	a.onStop(tracer.Close)
	pool, err := postgres.Open(ctx, options.Settings.DatabaseURL)
	if err != nil {
		return nil, err
	}
	a.onStop(pool.Close)
	if err := postgres.Migrate(ctx, pool); err != nil {
		return nil, err
	}
	if err := options.Ring.Verify(ctx, pool); err != nil {
		return nil, err
	}
	bus, err := events.Connect(options.Settings.NATSURL, events.CredentialFiles(options.Settings.NATSFiles), options.Logger)
	if err != nil {
		return nil, err
	}
	a.onStop(bus.Close)
	callPool, err := postgres.Beside(ctx, pool, calls.PoolSize)
	if err != nil {
		return nil, err
	}
	a.onStop(callPool.Close)
	p := assemble(options, pool, callPool, bus, tracer)
	a.onStop(p.close)
	if folder := options.Settings.PairingPinnedClients; folder != "" && options.Roles.API {
		if err := p.pairings.PinDocuments(folder); err != nil {
			return nil, fmt.Errorf("PATCHBAY_PAIRING_PINNED_CLIENTS: %w", err)
		}
	}
	return p, errors.Join(p.pipeline.Listen(), p.sessions.Listen())
}

func (a *App) listen(ctx context.Context, setting, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	a.onStop(func() { _ = listener.Close() })
	return listener, nil
}

func (a *App) serve(listener net.Listener, handler http.Handler, drain time.Duration) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: readHeaderTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(a.logger.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			select {
			case a.failed <- err:
			default:
			}
		}
	}()
	a.onStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drain)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
}

func (a *App) onStop(closer func()) { a.closers = append(a.closers, closer) }

// Failed reports that the process can no longer serve.
func (a *App) Failed() <-chan error { return a.failed }

// Stop finishes requests, then jobs, then disconnects. It blocks and can be repeated.
func (a *App) Stop() {
	a.stopOnce.Do(func() {
		close(a.draining)
		for _, closer := range slices.Backward(a.closers) {
			closer()
		}
	})
}
