package detect

import "strconv"

const markerStart = "[REDACTED:"

// redacted copies the value with a marker in place of each match.
func (s *scan) redacted(value []byte) []byte {
	size, marker := len(value), make([]byte, 0, 64)
	keys := 0
	for _, m := range s.matches {
		size += len(s.appendMarker(marker, m, &keys)) - int(m.end-m.start)
	}
	out, copied := make([]byte, 0, size), int32(0)
	keys = 0
	for _, m := range s.matches {
		out, copied = s.appendMarker(append(out, value[copied:m.start]...), m, &keys), m.end
	}
	return append(out, value[copied:]...)
}

// appendMarker numbers the markers in keys from the second on, because two keys that became the same would lose a member.
func (s *scan) appendMarker(out []byte, m match, keys *int) []byte {
	out = append(append(appendQuote(out, m.quotes), markerStart...), s.set.detectors[m.detector].name...)
	if m.inKey {
		if *keys++; *keys > 1 {
			out = strconv.AppendInt(append(out, ':'), int64(*keys), 10)
		}
	}
	return appendQuote(append(out, ']'), m.quotes)
}

// appendQuote writes a quote as it is written at a level of nesting: none, ", \", \\\" and so on.
func appendQuote(out []byte, level uint8) []byte {
	if level == 0 {
		return out
	}
	for range 1<<(level-1) - 1 {
		out = append(out, '\\')
	}
	return append(out, '"')
}
