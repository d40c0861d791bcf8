package detect

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"patchbay/internal/infra/rawjson"
)

const (
	// maxDepth is how many strings deep JSON is read as JSON. What lies deeper is searched as text.
	maxDepth = 4
	// The work that a scan may do, in characters read by regular expressions: a start, and more for each byte of text.
	startCredit, creditPerByte = 256 << 10, 3
	// matchCost charges for a marker, which bounds how much redaction can add.
	matchCost = 16
	// maxPooled is the largest value whose buffers are kept for the next scan.
	maxPooled = 64 << 10
	// keyReach is how much of a key's end is kept for its value. No detector reads further back.
	keyReach = max(nameReach, ssnLabelReach+1)
)

// scan is the state of one pass over a value.
type scan struct {
	set     *Set
	matches []match
	// detector is the place of the detector that is running.
	detector uint8
	credit   int
	size     int
	// decoded holds the text of an outermost string. The strings inside it are decoded where they lie, and noted in escapes.
	decoded []byte
	escapes escapeLog
	// keys holds the end of the latest key at each depth.
	keys       [maxDepth + 1][keyReach]byte
	unescaped  []byte
	assignment []byte
	// resume is, for each rule of secrets, the offset before which it has already looked. Offsets run on from text to text.
	resume []int
	offset int
	reader meteredReader
}

var scans = sync.Pool{New: func() any { return new(scan) }}

// scan searches some parts of a value, or all of it if parts is nil.
func (set *Set) scan(value []byte, parts Parts) *scan {
	s, _ := scans.Get().(*scan)
	s.set, s.matches, s.size = set, s.matches[:0], len(value)
	if parts == nil {
		s.part(value, 0, len(value))
	} else {
		s.parts(value, parts)
	}
	if s.size > maxPooled {
		// They can be collected while the redacted copy is made.
		s.decoded, s.escapes, s.unescaped, s.reader = nil, nil, nil, meteredReader{}
	}
	return s
}

func (s *scan) parts(value []byte, parts Parts) {
	for start, end := range parts {
		s.part(value, start, end)
	}
}

// part searches value[start:end] as if there were nothing around it.
func (s *scan) part(value []byte, start, end int) {
	first := len(s.matches)
	s.credit = startCredit
	s.json(value[start:end], 0)
	shift(s.matches[first:], start)
	nameEnd := start
	if start < end && value[start] == '"' {
		nameEnd = stringEnd(value[:end], start+1)
	}
	for i := first; i < len(s.matches); i++ {
		switch m := &s.matches[i]; {
		case m.key == notInKey:
		case int(m.start) < nameEnd:
			m.key = inPartName
		default:
			m.key = firstInKey
			return
		}
	}
}

func (s *scan) release() {
	if s.size <= maxPooled {
		s.set, s.reader = nil, meteredReader{}
		scans.Put(s)
	}
}

// json searches the strings and numbers of a JSON value that lies inside depth strings.
func (s *scan) json(value []byte, depth uint8) {
	var key []byte
	for i := 0; i < len(value); {
		first, start := len(s.matches), i
		switch c := value[i]; {
		case c == '"':
			start++
			end := stringEnd(value, start)
			i = end + 1
			if isKey(value, i) {
				key = s.quoted(nil, value[start:end], s.keys[depth][:], depth)
				for m := range s.matches[first:] {
					s.matches[first+m].key = inKey
				}
			} else {
				s.quoted(key, value[start:end], nil, depth)
			}
		case c == '-' || isDigit(c):
			for i++; i < len(value) && inNumber(value[i]); {
				i++
			}
			s.number(key, value[start:i], depth)
		default:
			if c == '{' || c == '}' || c == ']' {
				key = nil
			}
			i++
		}
		shift(s.matches[first:], start)
	}
}

func inNumber(c byte) bool { return isDigit(c) || c == '.' || c|0x20 == 'e' || c == '+' || c == '-' }

// stringEnd is the offset of the quote that closes the string whose content begins at start.
func stringEnd(value []byte, start int) int {
	for i := start; ; i++ {
		n := bytes.IndexByte(value[i:], '"')
		if n < 0 {
			return len(value)
		}
		i += n
		before := i
		for before > start && value[before-1] == '\\' {
			before--
		}
		if (i-before)%2 == 0 {
			return i
		}
	}
}

func isKey(value []byte, after int) bool {
	for after < len(value) && value[after] <= ' ' {
		after++
	}
	return after < len(value) && value[after] == ':'
}

// quoted searches the content of a JSON string, and returns as much of its text's end as fits in tail.
//
// Below depth 0 it overwrites content that has an escape. That never is the caller's value,
// because the strings around it then had escapes too, and so it lies in s.decoded.
func (s *scan) quoted(key, content, tail []byte, depth uint8) []byte {
	first, logged, text := len(s.matches), len(s.escapes), content
	escaped := bytes.IndexByte(content, '\\') >= 0
	if escaped && depth == 0 {
		s.decoded = unescape(s.decoded, content, jsonEscape)
		text = s.decoded
	} else if escaped {
		text = s.escapes.unescapeInPlace(content)
	}
	tail = tail[:copy(tail, text[max(0, len(text)-len(tail)):])]
	if depth < maxDepth && isJSON(text) && (s.set.secrets == 0 || !namesPassword(key)) {
		s.json(text, depth+1)
	} else {
		s.prose(key, text)
	}
	if escaped && depth == 0 {
		moveOutwards(s.matches[first:], content, jsonEscape)
	} else if escaped {
		s.escapes[logged:].moveOutwards(s.matches[first:])
		s.escapes = s.escapes[:logged]
	}
	return tail
}

func isJSON(text []byte) bool {
	kind := rawjson.Kind(text)
	return (kind == '{' || kind == '[' || kind == '"') && jsontext.Value(text).IsValid(rawjson.Lenient)
}

// prose searches a text that isn't JSON. It may still quote some, as a log line does, so its escapes are also read.
func (s *scan) prose(key, text []byte) {
	first := len(s.matches)
	s.text(key, text)
	if hasEscape(text) {
		plain := len(s.matches)
		s.unescaped = unescape(s.unescaped, text, anyEscape)
		s.text(key, s.unescaped)
		moveOutwards(s.matches[plain:], text, anyEscape)
		keepEscapesWhole(s.matches[first:plain], s.matches[plain:], text)
		s.merge(first)
	}
}

// text runs every detector, and leaves their matches in order and apart.
func (s *scan) text(key, text []byte) {
	if len(text) == 0 {
		return
	}
	first := len(s.matches)
	s.credit += creditPerByte * len(text)
	for s.detector = 1; int(s.detector) < len(s.set.detectors) && s.credit >= 0; s.detector++ {
		s.set.detectors[s.detector].find(s, key, text)
	}
	if s.credit < 0 {
		s.matches, s.credit = append(s.matches[:first], match{end: narrow(len(text))}), 0
	}
	s.dropInMarkers(first, text)
	s.merge(first)
}

func (s *scan) number(key, number []byte, depth uint8) {
	m := match{end: narrow(len(number)), quotes: depth + 1}
	switch {
	case s.set.cards != 0 && isCardNumber(number):
		m.detector = s.set.cards
	case s.set.secrets != 0 && len(number) >= minPassword && namesPassword(key):
		m.detector = s.set.secrets
	case s.set.ssns != 0 && isSSNNumber(key, number):
		m.detector = s.set.ssns
	default:
		return
	}
	s.matches = appendDoubling(s.matches, m)
}

// found notes a match of the running detector.
func (s *scan) found(start, end int) {
	if s.credit -= matchCost; s.credit < 0 {
		return
	}
	s.matches = appendDoubling(s.matches, match{start: narrow(start), end: narrow(end), detector: s.detector})
}

// merge sorts the matches from first on, and joins those that overlap under the name of the one that starts first.
func (s *scan) merge(first int) {
	matches := s.matches[first:]
	if len(matches) < 2 {
		return
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(int(a.start-b.start), int(b.end-a.end), int(a.detector)-int(b.detector))
	})
	last := 0
	for _, m := range matches[1:] {
		if m.start < matches[last].end {
			matches[last].end = max(matches[last].end, m.end)
		} else {
			last++
			matches[last] = m
		}
	}
	s.matches = s.matches[:first+last+1]
}

func (s *scan) findings() Findings {
	if len(s.matches) == 0 {
		return nil
	}
	findings := make(Findings, len(s.set.detectors))
	for _, m := range s.matches {
		findings[m.detector] = Finding{s.set.detectors[m.detector].name, findings[m.detector].Count + 1}
	}
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.Count == 0 })
}
