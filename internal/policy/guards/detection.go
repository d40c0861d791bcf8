package guards

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"patchbay/internal/domain"
	"patchbay/internal/policy/detect"
)

const maxSampleBytes = 64 << 10

// checkDetection leaves each detector once.
func (s *Settings) checkDetection() error {
	if _, err := compile(s.Detectors, s.Patterns); err != nil {
		return err
	}
	given := s.Detectors
	s.Detectors = slices.DeleteFunc(slices.Clone(detect.Names), func(name detect.Name) bool { return !slices.Contains(given, name) })
	return nil
}

func compile(detectors []detect.Name, patterns []string) (*detect.Set, error) {
	if len(detectors)+len(patterns) == 0 {
		return nil, domain.Invalid("detectors", "Give at least one detector or pattern.")
	}
	// The database can't store a NUL, and the console has one pattern on each line.
	if at := slices.IndexFunc(patterns, func(p string) bool { return strings.ContainsAny(p, "\x00\r\n") }); at >= 0 {
		return nil, domain.Invalid("patterns", fmt.Sprintf(`Pattern %d holds a line break or a NUL. Write it as \n, \r or \x00.`, at+1))
	}
	set, err := detect.Compile(detectors, patterns)
	if wrong, ok := errors.AsType[*detect.Error](err); ok {
		entry := "Detector"
		if wrong.Field == "patterns" {
			entry = "Pattern"
		}
		return nil, domain.Invalid(wrong.Field, fmt.Sprintf("%s %d %s.", entry, wrong.Index+1, wrong.Reason))
	}
	return set, err
}

// DetectionTrial is a sample to try detectors and patterns on.
type DetectionTrial struct {
	Detectors []detect.Name `json:"detectors,omitempty" enum:"secrets,payment_cards,ibans,us_ssns,emails"`
	Patterns  []string      `json:"patterns,omitempty"`
	Sample    string        `json:"sample" doc:"Text, or JSON as text, of at most 64 KiB. It is not stored."`
}

// DetectionResult is what a guard would find in a sample.
type DetectionResult struct {
	Findings []detect.Finding `json:"findings" nullable:"false"`
	Redacted string           `json:"redacted" doc:"The sample as the action redact would leave it."`
}

// Try looks at a sample as a detect guard looks at a text block. It stores nothing.
func Try(caller domain.Caller, trial DetectionTrial) (result DetectionResult, err error) {
	if err := caller.RequireMember(); err != nil {
		return result, err
	}
	if len(trial.Sample) > maxSampleBytes {
		return result, domain.Invalid("sample", fmt.Sprintf("A sample may have at most %d KiB.", maxSampleBytes>>10))
	}
	set, err := compile(trial.Detectors, trial.Patterns)
	if err != nil {
		return result, err
	}
	quoted, err := json.Marshal(trial.Sample)
	if err != nil {
		return result, err
	}
	redacted, findings := set.Redact(quoted, nil)
	result.Findings = append([]detect.Finding{}, findings...)
	err = json.Unmarshal(redacted, &result.Redacted)
	return result, err
}
