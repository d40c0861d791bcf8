package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"
)

const (
	// oldestNATS is the first version in which a consumer can follow several subjects.
	oldestNATS = "v2.10"
	checkTime  = 5 * time.Second
)

// Check says why a NATS that answers can't carry Patchbay's messages. It creates the streams if they are missing.
// A thorough check also stores a message, which consumers ignore, and creates the consumers that are missing.
func (b *Bus) Check(ctx context.Context, thorough bool) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	if version := b.conn.ConnectedServerVersion(); version != "" && semver.Compare(semver.MajorMinor("v"+version), oldestNATS) < 0 {
		return fmt.Errorf("NATS is version %q, and Patchbay needs %s or newer", version, oldestNATS[1:])
	}
	if _, err := b.jetStream.AccountInfo(ctx); err != nil {
		return fmt.Errorf("JetStream is not available; it may be off for this account, lack a leader, or have stopped on a full disk: %w", err)
	}
	for _, s := range []stream{commandStream, eventStream} {
		if _, err := b.ensure(ctx, s); err != nil {
			return fmt.Errorf("NATS can't hold the stream %s: %w", s.name, err)
		}
	}
	if !thorough {
		return nil
	}
	if _, err := b.jetStream.Publish(ctx, commandSubjects+"check", []byte("{}")); err != nil {
		return fmt.Errorf("NATS stores no messages; its disk or its storage limit may be full: %w", err)
	}
	for _, consumer := range []Consumer{ConsumerJobs, ConsumerStatus, ConsumerPortal} {
		name, config := consumer.stream().name, consumer.config()
		_, err := b.jetStream.Consumer(ctx, name, config.Durable)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			_, err = b.jetStream.CreateOrUpdateConsumer(ctx, name, config)
		}
		if err != nil {
			return fmt.Errorf("NATS can't hold the consumer %s of %s: %w", config.Durable, name, err)
		}
	}
	return nil
}

// CheckBus checks NATS for Problem. It is thorough only while messages are overdue.
func (p *Pipeline) CheckBus(ctx context.Context) (err error) {
	if p.bus.Connected() {
		var overdue bool
		if err := p.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM outbox WHERE attempts > 0)`).Scan(&overdue); err != nil {
			return err
		}
		err = p.bus.Check(ctx, overdue)
	}
	if err == nil || !p.bus.Connected() {
		p.bus.problem.Store(nil)
		return nil
	}
	p.bus.problem.Store(new(err.Error()))
	return err
}

// Problem is what the last CheckBus found, or empty.
func (b *Bus) Problem() string {
	if problem := b.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}
