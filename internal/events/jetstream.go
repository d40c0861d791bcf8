package events

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	streamMaxAge = 24 * time.Hour
	// The sizes are for an account that demands one. The outbox replaces a message that is pushed out.
	largestStream  = 256 << 20
	smallestStream = 1 << 20
	// clusterReplicas lets a stream outlive one node. Its durable consumers get as many.
	clusterReplicas = 3

	codeNoPeers      jetstream.ErrorCode = 10005
	codeNoRoom       jetstream.ErrorCode = 10047
	codeNotClustered jetstream.ErrorCode = 10074
	codeSizeRequired jetstream.ErrorCode = 10113
	codeNoTier       jetstream.ErrorCode = 10120
)

type stream struct{ name, subjects string }

var (
	commandStream = stream{"PATCHBAY_COMMANDS", commandSubjects + ">"}
	eventStream   = stream{"PATCHBAY_EVENTS", eventSubjects + ">"}
)

// ensure creates a missing stream, and leaves an existing one as its operator tuned it.
func (b *Bus) ensure(ctx context.Context, s stream) (jetstream.Stream, error) {
	existing, err := b.jetStream.Stream(ctx, s.name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return existing, err
	}
	created, err := b.create(ctx, s)
	if err != nil {
		// Another process may have been first, and so have taken the name or the room.
		if existing, err := b.jetStream.Stream(ctx, s.name); err == nil {
			return existing, nil
		}
	}
	return created, err
}

// create asks for the best stream, and for less after each refusal, because NATS doesn't tell a client all its limits.
func (b *Bus) create(ctx context.Context, s stream) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{Name: s.name, Subjects: []string{s.subjects}, Storage: jetstream.FileStorage, MaxAge: streamMaxAge, Replicas: clusterReplicas}
	for {
		created, err := b.jetStream.CreateStream(ctx, config)
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		if err == nil && config.MaxBytes > 0 && config.MaxBytes < largestStream {
			b.logger.WarnContext(ctx, "the limits of NATS allow only a small stream", "stream", s.name, "max_bytes", config.MaxBytes)
		}
		if !refused {
			return created, err
		}
		switch code := refusal.ErrorCode; {
		case (code == codeNotClustered || code == codeNoTier) && config.Replicas > 1:
			// A single node counts three replicas against the account before it says that it is alone,
			// so the size is chosen again.
			config.Replicas, config.MaxBytes = 1, 0
		case code == codeSizeRequired && config.MaxBytes == 0:
			account, err := b.jetStream.AccountInfo(ctx)
			if err != nil {
				return nil, err
			}
			config.MaxBytes = streamSize(account, config.Replicas)
		case lacksRoom(refusal) && config.MaxBytes > smallestStream:
			config.MaxBytes = max(config.MaxBytes/2, smallestStream)
		case code == codeNoPeers:
			return nil, fmt.Errorf("a cluster needs %d nodes with room for it: %w", clusterReplicas, err)
		default:
			return nil, err
		}
	}
}

// lacksRoom reads the description too, since a cluster has one code for every reason that a node can't take a stream.
func lacksRoom(refusal *jetstream.APIError) bool {
	return refusal.ErrorCode == codeNoRoom || refusal.ErrorCode == codeNoPeers && strings.Contains(refusal.Description, "insufficient storage")
}

// streamSize takes half of the account's free room at most, so that the other stream fits too.
func streamSize(account *jetstream.AccountInfo, replicas int) int64 {
	room, copies := account.Tier, int64(replicas)
	if tier, tiered := account.Tiers[fmt.Sprintf("R%d", replicas)]; tiered {
		// A tier's limit is for one replica.
		room, copies = tier, 1
	}
	size := int64(largestStream)
	if limit := room.Limits.MaxStore; limit > 0 {
		// NATS charges for each replica but reports one. Other streams are taken to have as many as this one, if that can be.
		reserved := int64(room.ReservedStore) //nolint:gosec // NATS keeps sizes as int64.
		if reserved*copies < limit {
			reserved *= copies
		}
		size = min(size, (limit-reserved)/2/copies)
	}
	size = max(size, smallestStream)
	if room.Limits.StoreMaxStreamBytes > 0 {
		size = min(size, room.Limits.StoreMaxStreamBytes)
	}
	return size
}
