package probes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"patchbay/internal/domain"
	"patchbay/internal/upstream/mcpclient"
)

// pingTime is how late the database may answer before the worker counts as frozen or cut off.
const pingTime = 3 * time.Second

// contact probes a server. A worker that is frozen or cut off sees every server as silent, so halfway through the time
// limit it pings the database. If that fails too, the silence is no verdict, and the error makes the job run again.
func (s *Service) contact(ctx context.Context, endpoint mcpclient.Endpoint) (mcpclient.Report, error) {
	halfway, pinged := time.Now().Add(s.Timeout/2), make(chan error, 1)
	ping := time.AfterFunc(time.Until(halfway), func() {
		limited, cancel := context.WithDeadline(ctx, halfway.Add(pingTime))
		defer cancel()
		pinged <- s.Pool.Ping(limited)
	})
	defer ping.Stop()
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()

	report, err := s.Client.Probe(limited, endpoint)
	if isSilence(err) && time.Now().After(halfway) {
		if err := <-pinged; err != nil {
			return report, fmt.Errorf("a server gave no answer while this worker was frozen or cut off from the database: %w", err)
		}
	}
	return report, err
}

func isSilence(err error) bool {
	failure, failed := errors.AsType[*domain.Failure](err)
	return failed && (failure.Code == domain.FailureTimeout || failure.Code == domain.FailureUnreachable)
}
