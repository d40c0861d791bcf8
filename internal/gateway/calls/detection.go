package calls

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"

	"patchbay/internal/audit"
	"patchbay/internal/domain"
	"patchbay/internal/policy/detect"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/tools"
	"patchbay/internal/upstream/mcpclient"
)

const (
	codeDetected audit.ErrorCode = "detected"
	// collectedBytes is the size past which a scan's copies are collected at once. Otherwise the
	// collector would let the heap grow to twice what it found during the scan.
	collectedBytes = 8 << 20
)

var detectionStep = step{
	holds: func(offer *tools.Offer) bool { return hasGuard(offer, guards.KindDetect) },
	arguments: func(_ *Service, _ context.Context, c *guardedCall) error {
		scan := scanOf(c.offer.Guards, guards.OnArguments)
		left, err := scan.value(c.arguments, nil)
		if c.found = append(c.found, scan.found...); err != nil || !scan.redacted {
			return err
		}
		return c.replace(left)
	},
	result: func(s *Service, _ context.Context, c *guardedCall, reply mcpclient.Reply) (mcpclient.Reply, error) {
		scan := scanOf(c.offer.Guards, guards.OnResults)
		reply, err := scan.reply(reply, sparedInResults)
		s.reportFound(c.access, c.record, scan.found)
		return reply, err
	},
}

// finding is what one guard found in one value.
type finding struct {
	guard     *guards.Active
	direction guards.Direction
	detectors detect.Findings
}

// scan applies the detect guards among some guards to what goes in one direction.
type scan struct {
	guards    []*guards.Active
	direction guards.Direction

	found    []finding
	redacted bool
}

func scanOf(holding []*guards.Active, direction guards.Direction) *scan {
	return &scan{guards: holding, direction: direction}
}

func (s *scan) applies(guard *guards.Active) bool {
	return guard.Kind == guards.KindDetect && guard.LooksAt(s.direction)
}

func (s *scan) isIdle() bool { return !slices.ContainsFunc(s.guards, s.applies) }

// value returns what the guards leave of a JSON value, apart from the spared members.
// Those that redact come last, so that none hides a match from one that would block or record it.
func (s *scan) value(value json.RawMessage, spare spared) (left json.RawMessage, err error) {
	if s.isIdle() {
		return value, nil
	}
	if len(value) > collectedBytes {
		defer runtime.GC()
	}
	for _, action := range [...]guards.Action{guards.ActionRecord, guards.ActionBlock, guards.ActionRedact} {
		for _, guard := range s.guards {
			if len(value) > 0 && guard.Action == action && s.applies(guard) {
				if value, err = s.apply(guard, value, spare); err != nil {
					return nil, err
				}
			}
		}
	}
	return value, nil
}

func (s *scan) apply(guard *guards.Active, value json.RawMessage, spare spared) (json.RawMessage, error) {
	set, err := guard.Detection()
	if err != nil {
		return nil, fmt.Errorf("guard %s: %w", guard.ID, err)
	}
	var found detect.Findings
	if guard.Action == guards.ActionRedact {
		value, found = set.Redact(value, spare.searched(value))
		s.redacted = s.redacted || found != nil
	} else {
		found = set.Find(value, spare.searched(value))
	}
	if found == nil {
		return value, nil
	}
	if s.found = append(s.found, finding{guard, s.direction, found}); guard.Action == guards.ActionBlock {
		return nil, &block{code: codeDetected, reason: fmt.Sprintf("%s found what it doesn't allow in %s: %s.", theGuard(guard), s.direction, found)}
	}
	return value, nil
}

// reply returns nothing of the reply with an error.
func (s *scan) reply(reply mcpclient.Reply, spare spared) (_ mcpclient.Reply, err error) {
	if reply.Result, err = s.value(reply.Result, spare); err == nil {
		reply.Error, err = s.value(reply.Error, sparedInErrors)
	}
	if err != nil {
		return mcpclient.Reply{}, err
	}
	return reply, nil
}

// reportFound counts the guards that fired, and names their detectors in the log and, unless it is zero, in a call's record.
func (s *Service) reportFound(access *Access, record domain.AuditID, found []finding) {
	for i, f := range found {
		if !slices.ContainsFunc(found[:i], func(earlier finding) bool { return earlier.guard == f.guard }) {
			s.firings.Add(f.guard)
		}
		var onlyFor domain.UserID
		if f.guard.Private {
			onlyFor = access.UserID
		} else {
			s.Logger.Info("a guard found something", "guard", f.guard.ID, "call", record, "on", f.direction, "action", f.guard.Action, "detectors", f.detectors.String())
		}
		for _, matched := range f.detectors {
			if !record.IsZero() {
				s.detections.Add(record, audit.CallDetection{
					GuardID: f.guard.ID, Detector: string(matched.Detector), On: string(f.direction), Action: string(f.guard.Action),
				}, onlyFor)
			}
		}
	}
}
