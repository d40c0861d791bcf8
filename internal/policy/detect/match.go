package detect

import (
	"math"
	"slices"
)

// maxBytes is the largest value whose offsets fit in a match. A larger one is unscanned as a whole.
const maxBytes = math.MaxInt32

// match is a range to redact. Its offsets are those of the text in hand, and are moved outwards as each string ends.
// It is small, because a large table has millions.
type match struct {
	start, end int32
	detector   uint8
	// quotes is 0 inside a string. For a number, whose marker needs quotes, it is 1 more than the number of strings around it.
	quotes uint8
	key    keyRole
}

// keyRole says how the marker of a match in a key is numbered.
type keyRole uint8

const (
	notInKey keyRole = iota
	inKey
	// firstInKey begins the numbering of the keys within a part, so that two parts with the same content get the same markers.
	firstInKey
	// inPartName is numbered across all parts, since they may be members of one object.
	inPartName
)

func narrow(offset int) int32 { return int32(offset) } //nolint:gosec // No value past maxBytes is searched.

func (m match) span() (start, end int) { return int(m.start), int(m.end) }

// move gives the start and then the end of each match the offset that seek returns for it.
func move(matches []match, seek func(offset int) int) {
	for i, m := range matches {
		matches[i].start = narrow(seek(int(m.start)))
		matches[i].end = narrow(seek(int(m.end)))
	}
}

func shift(matches []match, by int) {
	for i := range matches {
		matches[i].start += narrow(by)
		matches[i].end += narrow(by)
	}
}

// appendDoubling leaves less garbage than append, which grows a long slice by a quarter at a time.
func appendDoubling[S ~[]E, E any](s S, items ...E) S {
	if len(s)+len(items) > cap(s) {
		s = slices.Grow(s, len(s)+len(items))
	}
	return append(s, items...)
}
