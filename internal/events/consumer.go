package events

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// Consumer names a durable internal consumer. Workers share each one.
type Consumer string

// The internal consumers.
const (
	// ConsumerJobs turns commands into River jobs.
	ConsumerJobs Consumer = "jobs"
	// ConsumerStatus projects events onto last_status. It records every event,
	// which is also the proof that the event reached the stream.
	ConsumerStatus Consumer = "status"
	// ConsumerPortal keeps triggers' hooks in step with their connections.
	ConsumerPortal Consumer = "portal"
)

var portalTypes = []Type{ConnectionUpdated, ConnectionEnabled, ConnectionDisabled, ConnectionDeleted, GrantAuthorized}

func consumersOf(kind Type) []Consumer {
	if slices.Contains(portalTypes, kind) {
		return []Consumer{ConsumerStatus, ConsumerPortal}
	}
	return []Consumer{ConsumerStatus}
}

// subjects narrows what a consumer is sent. None means its whole stream.
func (c Consumer) subjects() (subjects []string) {
	if c == ConsumerPortal {
		for _, kind := range portalTypes {
			subjects = append(subjects, eventSubjects+string(kind))
		}
	}
	return subjects
}

func (c Consumer) stream() stream {
	if c == ConsumerJobs {
		return commandStream
	}
	return eventStream
}

func (c Consumer) config() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{Durable: "patchbay-" + string(c), AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, FilterSubjects: c.subjects()}
}

const (
	consumerBatch   = 64
	pullBatch       = 4 * consumerBatch
	ackWait         = 10 * time.Second
	retryDelay      = time.Second
	watchInterval   = 2 * time.Second
	resubscribeWait = 250 * time.Millisecond
	recordTimeout   = 30 * time.Second
)

// handler gets the stored bodies of the messages that are new to its consumer.
type handler func(ctx context.Context, tx *Tx, bodies [][]byte) error

// ConsumeCommands hands every command to handle exactly once, until ctx ends.
func (p *Pipeline) ConsumeCommands(ctx context.Context, handle func(context.Context, *Tx, []Envelope) error) {
	p.consume(ctx, ConsumerJobs, decoding(handle))
}

// ConsumeEvents hands every event meant for the consumer to handle exactly once, until ctx ends.
func (p *Pipeline) ConsumeEvents(ctx context.Context, consumer Consumer, handle func(context.Context, *Tx, []Event) error) {
	p.consume(ctx, consumer, decoding(handle))
}

func decoding[T any](handle func(context.Context, *Tx, []T) error) handler {
	return func(ctx context.Context, tx *Tx, bodies [][]byte) error {
		decoded := make([]T, len(bodies))
		for i, body := range bodies {
			if err := json.Unmarshal(body, &decoded[i]); err != nil {
				return err
			}
		}
		return handle(ctx, tx, decoded)
	}
}

func (p *Pipeline) consume(ctx context.Context, consumer Consumer, handle handler) {
	for ctx.Err() == nil {
		pause := resubscribeWait
		if p.bus.Connected() {
			if err := p.subscribe(ctx, consumer, handle); err != nil && ctx.Err() == nil {
				p.logger.WarnContext(ctx, "consumer is starting over", "consumer", consumer, "error", err)
				pause = retryDelay
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// subscribe consumes until the durable consumer is lost, as it is when NATS loses its data.
func (p *Pipeline) subscribe(ctx context.Context, consumer Consumer, handle handler) error {
	source, err := p.bus.ensure(ctx, consumer.stream())
	if err != nil {
		return err
	}
	durable, err := source.CreateOrUpdateConsumer(ctx, consumer.config())
	if err != nil {
		return err
	}
	// A server with a limit refuses a larger pull outright.
	wanted := min(pullBatch, cmp.Or(durable.CachedInfo().Config.MaxRequestBatch, pullBatch))
	logRefusals := jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
		// The client pulls again by itself after a missed heartbeat.
		if !errors.Is(err, jetstream.ErrNoHeartbeat) && ctx.Err() == nil {
			p.logger.WarnContext(ctx, "consumer could not pull messages", "consumer", consumer, "error", err)
		}
	})
	subscribed, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	arrived := make(chan jetstream.Msg, consumerBatch)
	pull, err := durable.Consume(func(m jetstream.Msg) {
		select {
		case arrived <- m:
		case <-subscribed.Done():
		}
	}, jetstream.PullMaxMessages(wanted), jetstream.PullExpiry(ackWait), jetstream.PullHeartbeat(watchInterval), logRefusals)
	if err != nil {
		return err
	}
	defer pull.Stop()

	watch := time.NewTicker(watchInterval)
	defer watch.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-pull.Closed():
			return jetstream.ErrConsumerDeleted
		case <-watch.C:
			if _, err := durable.Info(ctx); err != nil {
				return err
			}
		case first := <-arrived:
			batch := []jetstream.Msg{first}
			for len(arrived) > 0 && len(batch) < consumerBatch {
				batch = append(batch, <-arrived)
			}
			p.settle(ctx, consumer, handle, batch)
		}
	}
}

// settle records a batch, then acknowledges it. A lost acknowledgement costs one harmless redelivery.
func (p *Pipeline) settle(ctx context.Context, consumer Consumer, handle handler, batch []jetstream.Msg) {
	err := p.record(ctx, consumer, handle, batch)
	if err != nil && len(batch) > 1 && !postgres.IsUnavailable(err) {
		// One message that can't be handled must not hold the others back.
		for i := range batch {
			p.settle(ctx, consumer, handle, batch[i:i+1])
		}
		return
	}
	if err != nil {
		p.logger.ErrorContext(ctx, "consumer will retry", "consumer", consumer, "error", err)
	}
	for _, m := range batch {
		if err != nil {
			_ = m.NakWithDelay(retryDelay)
		} else {
			_ = m.Ack()
		}
	}
}

// record strikes the consumer off each message's outbox row and handles those that it was still on.
// Only the id is taken from NATS, so a repeated or forged message has no effect.
func (p *Pipeline) record(ctx context.Context, consumer Consumer, handle handler, batch []jetstream.Msg) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	ids := make([]domain.AnyID, 0, len(batch))
	for _, m := range batch {
		var named struct {
			ID domain.AnyID `json:"id"`
		}
		if json.Unmarshal(m.Data(), &named) == nil {
			ids = append(ids, named.ID)
		}
	}
	return p.Transact(ctx, func(tx *Tx) error {
		bodies, err := postgres.Column[[]byte](ctx, tx, `
			WITH mine AS (
				SELECT id, body, array_remove(awaiting, $2) AS others FROM outbox
				WHERE id = ANY($1) AND $2 = ANY(awaiting) ORDER BY id FOR UPDATE),
			done AS (DELETE FROM outbox WHERE id IN (SELECT id FROM mine WHERE others = '{}')),
			rest AS (UPDATE outbox SET awaiting = others FROM mine WHERE outbox.id = mine.id AND others <> '{}')
			SELECT body FROM mine ORDER BY id`, ids, consumer)
		if err != nil || len(bodies) == 0 {
			return err
		}
		return handle(ctx, tx, bodies)
	})
}
