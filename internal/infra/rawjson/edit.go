package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
)

// EmptyObject is {}.
var EmptyObject = json.RawMessage("{}")

// Set returns a copy of an object in which a member has the value. A new member goes last.
// Anything but an object counts as an empty one.
func Set(object []byte, name string, value []byte) json.RawMessage {
	if !IsObject(object) {
		object = EmptyObject
	}
	out := make([]byte, 0, len(object)+len(name)+len(value)+4)
	copied, last := 0, 0
	walk(object, '{', func(m member) bool {
		if last = m.end; m.is(name) {
			out, copied = appendInPieces(appendInPieces(out, object[copied:m.end-len(m.value)]), value), m.end
		}
		return true
	})
	switch {
	case copied > 0:
		return appendInPieces(out, object[copied:])
	case last > 0:
		out = append(appendInPieces(out, object[:last]), ',')
	default:
		out = append(out, '{')
	}
	return append(append(append(append(out, Quote(name)...), ':'), value...), '}')
}

// SetPath is Set for a nested member. It makes the objects on the way that are missing.
func SetPath(object []byte, path []string, value []byte) json.RawMessage {
	if len(path) > 1 {
		value = SetPath(Get(object, path[0]), path[1:], value)
	}
	return Set(object, path[0], value)
}

// Remove returns an object without the named members. It is the same object if it has none of them.
func Remove(object []byte, names ...string) json.RawMessage {
	var kept []json.RawMessage
	removed := false
	walk(object, '{', func(m member) bool {
		if slices.ContainsFunc(names, m.is) {
			removed = true
		} else {
			kept = append(kept, object[m.start:m.end])
		}
		return true
	})
	if !removed {
		return object
	}
	return join('{', kept, '}')
}

// Array encodes items as an array.
func Array(items []json.RawMessage) json.RawMessage { return join('[', items, ']') }

func join(opening byte, items []json.RawMessage, closing byte) json.RawMessage {
	size := 2
	for _, item := range items {
		size += len(item) + 1
	}
	out := append(make([]byte, 0, size), opening)
	for _, item := range items {
		out = append(appendInPieces(out, item), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), closing)
}

// Object builds an object member by member. Its zero value is ready for use.
type Object struct{ encoded []byte }

// Add appends a member, unless its value is empty.
func (o *Object) Add(name string, value []byte) {
	if len(value) > 0 {
		o.encoded = append(append(append(append(o.encoded, ','), Quote(name)...), ':'), value...)
	}
}

// Bytes encodes the members that have been added.
func (o *Object) Bytes() json.RawMessage {
	return slices.Concat([]byte("{"), bytes.TrimPrefix(o.encoded, []byte(",")), []byte("}"))
}
