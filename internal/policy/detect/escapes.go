package detect

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"
)

// An escapeReader reads the escape at the start of a text that begins with a backslash.
// It returns the character, and the bytes that stand for it.
type escapeReader func(text []byte) (char rune, size int)

var shortEscapes = [256]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// jsonEscape reads one escape of JSON. A backslash that starts none stands for itself.
func jsonEscape(text []byte) (rune, int) {
	if len(text) > 1 && shortEscapes[text[1]] != 0 {
		return shortEscapes[text[1]], 2
	}
	char, ok := codeUnit(text)
	if !ok {
		return '\\', 1
	}
	if !utf16.IsSurrogate(char) {
		return char, 6
	}
	low, _ := codeUnit(text[6:])
	if char = utf16.DecodeRune(char, low); char == utf8.RuneError {
		return char, 6
	}
	return char, 12
}

// codeUnit reads \uXXXX.
func codeUnit(text []byte) (rune, bool) {
	if len(text) == 0 || text[0] != '\\' {
		return 0, false
	}
	return hexUnit(text[1:])
}

// hexUnit reads uXXXX.
func hexUnit(text []byte) (rune, bool) {
	var unit [2]byte
	if len(text) < 5 || text[0] != 'u' {
		return 0, false
	}
	_, err := hex.Decode(unit[:], text[1:5])
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}

// anyEscape reads an escape that was itself escaped any number of times, by taking a run of backslashes for one.
func anyEscape(text []byte) (rune, int) {
	for size := 1; size < len(text); {
		char, isUnit := hexUnit(text[size:])
		switch {
		case text[size] == '\\':
			size++
		case isUnit && char == '\\':
			size += 5
		case isUnit && utf16.IsSurrogate(char):
			return utf8.RuneError, size + 5
		case isUnit:
			return char, size + 5
		case shortEscapes[text[size]] != 0:
			return shortEscapes[text[size]], size + 1
		default:
			return '\\', size
		}
	}
	return '\\', len(text)
}

func hasEscape(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return false
		}
		char, size := anyEscape(text[i:])
		if char != '\\' {
			return true
		}
		text = text[i+size:]
	}
}

// unescape decodes a text into the buffer.
func unescape(buffer, text []byte, read escapeReader) []byte {
	// Under the race detector, slices.Grow would allocate twice.
	if buffer = buffer[:0]; cap(buffer) < len(text) {
		buffer = make([]byte, 0, len(text))
	}
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(buffer, text...)
		}
		char, size := read(text[i:])
		buffer, text = utf8.AppendRune(append(buffer, text[:i]...), char), text[i+size:]
	}
}

// moveOutwards turns offsets in what unescape made of a text into offsets in that text. The matches are in order and apart.
func moveOutwards(matches []match, text []byte, read escapeReader) {
	inner, outer := 0, 0
	seek := func(target int) int {
		for inner < target {
			plain := bytes.IndexByte(text[outer:outer+target-inner], '\\')
			if plain < 0 {
				inner, outer = target, outer+target-inner
				break
			}
			char, size := read(text[outer+plain:])
			inner, outer = inner+plain+utf8.RuneLen(char), outer+plain+size
		}
		return outer
	}
	move(matches, seek)
}

// keepEscapesWhole shortens a match that took the n of \n, or the like, for its first letter, if the match is also found without it.
func keepEscapesWhole(plain, unescaped []match, text []byte) {
	for i, m := range plain {
		for len(unescaped) > 0 && unescaped[0].start < m.start {
			unescaped = unescaped[1:]
		}
		if len(unescaped) > 0 && m.start > 0 && text[m.start-1] == '\\' {
			if _, size := jsonEscape(text[m.start-1:]); unescaped[0].start == m.start-1+narrow(size) && unescaped[0].start < m.end {
				plain[i].start = unescaped[0].start
			}
		}
	}
}
