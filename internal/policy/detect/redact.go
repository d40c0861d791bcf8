package detect

import "strconv"

const markerStart = "[REDACTED:"

// redacted copies the value with a marker in place of each match.
func (s *scan) redacted(value []byte) []byte {
	size, marker := len(value), make([]byte, 0, 64)
	var keys keyCounts
	for _, m := range s.matches {
		size += len(s.appendMarker(marker, m, &keys)) - int(m.end-m.start)
	}
	out, copied := make([]byte, 0, size), int32(0)
	keys = keyCounts{}
	for _, m := range s.matches {
		out, copied = s.appendMarker(append(out, value[copied:m.start]...), m, &keys), m.end
	}
	return append(out, value[copied:]...)
}

// keyCounts are the markers so far in the keys of the present part, and in the names of all parts.
type keyCounts struct{ inPart, inNames int64 }

// next is the number of a marker, or 0 outside keys.
func (c *keyCounts) next(role keyRole) int64 {
	switch role {
	case inPartName:
		c.inNames++
		return c.inNames
	case firstInKey:
		c.inPart = 1
	case inKey:
		c.inPart++
	case notInKey:
		return 0
	}
	return c.inPart
}

// appendMarker numbers the markers in keys from the second on, because two keys that became the same would lose a member.
func (s *scan) appendMarker(out []byte, m match, keys *keyCounts) []byte {
	out = append(append(appendQuote(out, m.quotes), markerStart...), s.set.detectors[m.detector].name...)
	if number := keys.next(m.key); number > 1 {
		out = strconv.AppendInt(append(out, ':'), number, 10)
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
