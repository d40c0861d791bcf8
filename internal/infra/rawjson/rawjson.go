// Package rawjson reads and edits JSON without decoding it, so that all that isn't touched keeps its bytes.
//
// Its functions take valid JSON, and tolerate repeated keys and invalid Unicode. Returned values share the input's memory.
package rawjson

import (
	"bytes"
	"encoding/json"
	"iter"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient holds the options under which the package reads.
var Lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Kind is the first byte of a value, with '0' for any number.
func Kind(value []byte) jsontext.Kind { return jsontext.Value(value).Kind() }

// IsObject reports whether a value is an object.
func IsObject(value []byte) bool { return Kind(value) == '{' }

// Unambiguous reports whether any bytes are JSON that repeats no key, so that two parsers read them alike.
func Unambiguous(value []byte) bool {
	return jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true))
}

// Absent reports whether a value is missing or null.
func Absent(value []byte) bool { return len(value) == 0 || Kind(value) == 'n' }

// Text is a string's text, and empty for any other value. Invalid Unicode becomes U+FFFD.
func Text(value []byte) string {
	if Kind(value) != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, 64), value) // The output is whole even with an error.
	return string(text)
}

// Quote encodes a string. Invalid UTF-8 becomes U+FFFD.
func Quote[T ~string](text T) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, text) // The output is whole even with an error.
	return quoted
}

// Decode reports whether data fits the target. Unlike encoding/json it matches keys by exact case, as MCP does.
func Decode[T any](data []byte, target *T) bool {
	return jsonv2.Unmarshal(data, target, Lenient) == nil
}

// Members yields the names and values of an object's members, and nothing for any other value.
func Members(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		walk(object, '{', func(m member) bool { return yield(Text(m.key), m.value) })
	}
}

// CheckMembers is Members for data that may be invalid, and reads it only once.
// What it visited counts only if it returns true: the data is a valid object, and visit took every member.
func CheckMembers(data []byte, visit func(name string, value json.RawMessage) bool) bool {
	return walk(data, '{', func(m member) bool { return visit(Text(m.key), m.value) })
}

// RawMembers is Members with each name as it is written, in its quotes.
func RawMembers(object []byte) iter.Seq2[json.RawMessage, json.RawMessage] {
	return func(yield func(json.RawMessage, json.RawMessage) bool) {
		walk(object, '{', func(m member) bool { return yield(m.key, m.value) })
	}
}

// Place is where a member lies in its object: the offsets of its name, of its value, and of its end.
type Place struct{ Start, Value, End int }

// Places is Members with each member's place instead of its value.
func Places(object []byte) iter.Seq2[string, Place] {
	return func(yield func(string, Place) bool) {
		walk(object, '{', func(m member) bool { return yield(Text(m.key), Place{m.start, m.end - len(m.value), m.end}) })
	}
}

// Elements yields the items of an array, and nothing for any other value.
func Elements(array []byte) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		walk(array, '[', func(m member) bool { return yield(m.value) })
	}
}

// Get follows a path of member names, and returns nil where it ends early.
// Of repeated keys the last counts, as it does for most parsers.
func Get(value []byte, path ...string) json.RawMessage {
	for _, name := range path {
		object := value
		value = nil
		walk(object, '{', func(m member) bool {
			if m.is(name) {
				value = m.value
			}
			return true
		})
	}
	return value
}

// member is one member of an object, or one element of an array, which has no key.
type member struct {
	key, value json.RawMessage
	// start and end are the offsets of the whole member, key included.
	start, end int
}

func (m member) is(name string) bool {
	if bytes.IndexByte(m.key, '\\') >= 0 {
		return Text(m.key) == name
	}
	return string(m.key[1:len(m.key)-1]) == name
}

// reader is a decoder that reads a slice in place.
type reader struct {
	jsontext.Decoder
	source bytes.Buffer
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// release lets go of the data, which the pool would otherwise keep alive through the next collection.
func (r *reader) release() {
	r.source = bytes.Buffer{}
	r.Reset(&r.source, Lenient)
	readers.Put(r)
}

// walk visits the members or elements of data, if it is of the kind, until visit returns false.
// It reports whether it came to the end of valid JSON.
func walk(data []byte, kind jsontext.Kind, visit func(member) bool) (whole bool) {
	if Kind(data) != kind {
		return false
	}
	r, _ := readers.Get().(*reader)
	defer r.release()
	r.source = *bytes.NewBuffer(data)
	r.Reset(&r.source, Lenient)
	next := func() (value json.RawMessage, end int) {
		read, _ := r.ReadValue() // The value is empty at the closing bracket, and after an error.
		end = int(r.InputOffset())
		return data[end-len(read) : end : end], end
	}
	for _, err := r.ReadToken(); err == nil && r.PeekKind() != '}' && r.PeekKind() != ']'; {
		var m member
		m.value, m.end = next()
		m.start = m.end - len(m.value)
		if kind == '{' && len(m.value) > 0 {
			m.key = m.value
			m.value, m.end = next()
		}
		if len(m.value) == 0 || !visit(m) {
			return false
		}
	}
	_, err := r.ReadToken()
	return err == nil && len(bytes.TrimLeft(data[r.InputOffset():], " \t\r\n")) == 0
}
