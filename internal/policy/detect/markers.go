package detect

import (
	"bytes"
	"regexp"
	"slices"
)

// ownMarker admits only the names that redaction writes, so that nothing can hide in one.
var ownMarker = regexp.MustCompile(`^` + regexp.QuoteMeta(markerStart) +
	`(?:secrets|payment_cards|ibans|us_ssns|emails|unscanned|pattern_\d{1,2})(?::\d{1,3})?\]`)

const maxMarkerBytes = 32

// dropInMarkers forgets the matches from first on that lie within a marker. Approved arguments are
// searched again, and a pattern such as \d+ would otherwise alter them a second time.
func (s *scan) dropInMarkers(first int, text []byte) {
	kept := slices.DeleteFunc(s.matches[first:], func(m match) bool {
		start, end := m.span()
		from := max(start-maxMarkerBytes, 0)
		opening := bytes.LastIndex(text[from:min(start+len(markerStart), len(text))], []byte(markerStart))
		if opening < 0 {
			return false
		}
		opening += from
		return end <= opening+len(ownMarker.Find(text[opening:min(opening+maxMarkerBytes, len(text))]))
	})
	s.matches = s.matches[:first+len(kept)]
}
