// Package detect finds secrets and personal data in JSON, and redacts them. It does no I/O.
package detect

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Name is a detector's name. The nth pattern of a set is called pattern_n.
type Name string

// The built-in detectors.
const (
	Secrets      Name = "secrets"
	PaymentCards Name = "payment_cards"
	IBANs        Name = "ibans"
	USSSNs       Name = "us_ssns"
	Emails       Name = "emails"
)

// Unscanned is reported for a string that would take too long to search. It is treated as one match, so that it can't hide any.
const Unscanned Name = "unscanned"

// Names lists the built-in detectors.
var Names = []Name{Secrets, PaymentCards, IBANs, USSSNs, Emails}

// Finding says how often a detector matched. It never holds the match.
type Finding struct {
	Detector Name `json:"detector"`
	Count    int  `json:"count"`
}

// Findings has one entry for each detector that matched.
type Findings []Finding

// String names the detectors, as in "secrets, emails".
func (f Findings) String() string {
	names := make([]string, len(f))
	for i, finding := range f {
		names[i] = string(finding.Detector)
	}
	return strings.Join(names, ", ")
}

// Error says which entry of "detectors" or "patterns" is wrong. Its text is safe to show.
type Error struct {
	Field  string
	Index  int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%s[%d] %s", e.Field, e.Index, e.Reason) }

// Set is a choice of detectors and patterns. It is safe for concurrent use.
type Set struct {
	// detectors begins with unscanned. A match refers to its detector by its place here.
	detectors []detector
	// These are the places of the detectors that also look at numbers, or 0.
	cards, secrets, ssns uint8
}

// detector looks at one text. key is the name of the member whose value the text is, if there is one.
type detector struct {
	name Name
	find func(s *scan, key, text []byte)
}

// Compile makes a set. Its error is an *Error.
func Compile(detectors []Name, patterns []string) (*Set, error) {
	for i, name := range detectors {
		if !slices.Contains(Names, name) {
			return nil, &Error{"detectors", i, "must be secrets, payment_cards, ibans, us_ssns or emails"}
		}
	}
	if len(patterns) > MaxPatterns {
		return nil, &Error{"patterns", MaxPatterns, fmt.Sprintf("is one too many: a guard takes %d patterns", MaxPatterns)}
	}
	set := &Set{detectors: []detector{{name: Unscanned}}}
	has := func(name Name) bool { return slices.Contains(detectors, name) }
	if has(Secrets) {
		set.secrets = set.add(Secrets, secretRules().find)
	}
	if has(PaymentCards) {
		set.cards = set.add(PaymentCards, findCards)
	}
	if has(IBANs) {
		set.add(IBANs, findIBANs)
	}
	if has(USSSNs) {
		set.ssns = set.add(USSSNs, findSSNs)
	}
	if has(Emails) {
		set.add(Emails, findEmails)
	}
	for i, source := range patterns {
		compiled, err := compilePattern(source)
		if err != nil {
			return nil, &Error{"patterns", i, err.Error()}
		}
		set.add(Name(fmt.Sprintf("pattern_%d", i+1)), compiled.find)
	}
	return set, nil
}

func (set *Set) add(name Name, find func(s *scan, key, text []byte)) uint8 {
	set.detectors = append(set.detectors, detector{name, find})
	return uint8(len(set.detectors) - 1) //nolint:gosec // MaxPatterns keeps it small.
}

// Parts yields the start and end of some values or members within a JSON value, in order. Nil stands for the whole value.
type Parts iter.Seq2[int, int]

// Find looks at every key, string and number in some parts of a JSON value, and at JSON inside their strings.
// It returns nil if nothing matches.
func (set *Set) Find(value []byte, parts Parts) Findings {
	if len(value) > maxBytes {
		return Findings{{Unscanned, 1}}
	}
	s := set.scan(value, parts)
	defer s.release()
	return s.findings()
}

// Redact is Find, and also returns the value with each match replaced by a marker such as [REDACTED:emails].
// All other bytes stay, and a number that matches becomes a string. Without a match it returns the value itself.
func (set *Set) Redact(value []byte, parts Parts) ([]byte, Findings) {
	if len(value) > maxBytes {
		return []byte(`"` + markerStart + Unscanned + `]"`), Findings{{Unscanned, 1}}
	}
	s := set.scan(value, parts)
	defer s.release()
	if len(s.matches) == 0 {
		return value, nil
	}
	return s.redacted(value), s.findings()
}
