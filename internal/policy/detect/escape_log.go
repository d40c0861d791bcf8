package detect

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// escapeLog says where a text had its escapes before it was overwritten, in about two bytes for each.
// An entry is a varint of the plain bytes before the escape, the escape's size, and its character's size less one.
type escapeLog []byte

const charSizeBits, escapeSizeBits = 2, 4

// unescapeInPlace decodes the content of a JSON string over itself, and adds its escapes to the log.
// No character is longer than its escape, so nothing is overwritten before it is read.
func (log *escapeLog) unescapeInPlace(content []byte) []byte {
	var entry [binary.MaxVarintLen64]byte
	for text := content[:0]; ; {
		plain := bytes.IndexByte(content, '\\')
		if plain < 0 {
			return append(text, content...)
		}
		char, size := jsonEscape(content[plain:])
		text, content = utf8.AppendRune(append(text, content[:plain]...), char), content[plain+size:]
		packed := (plain<<escapeSizeBits|size)<<charSizeBits | (utf8.RuneLen(char) - 1)
		*log = appendDoubling(*log, binary.AppendVarint(entry[:0], int64(packed))...)
	}
}

// moveOutwards turns offsets in the decoded text into offsets in the content that it was. The matches are in order and apart.
func (log escapeLog) moveOutwards(matches []match) {
	// inner and outer are the end of the last escape that was passed.
	inner, outer := 0, 0
	seek := func(target int) int {
		for len(log) > 0 {
			packed, read := binary.Varint(log)
			plain := int(packed >> (escapeSizeBits + charSizeBits))
			if inner+plain >= target {
				break
			}
			size, charSize := int(packed>>charSizeBits)%(1<<escapeSizeBits), int(packed)%(1<<charSizeBits)+1
			inner, outer, log = inner+plain+charSize, outer+plain+size, log[read:]
		}
		// A target inside a character moves to its end.
		return outer + max(0, target-inner)
	}
	move(matches, seek)
}
