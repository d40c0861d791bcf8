package rawjson_test

import (
	"encoding/json"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/infra/rawjson"
)

//nolint:testifylint // The very bytes count.
func TestEditsLeaveOtherBytesAlone(t *testing.T) {
	t.Parallel()
	object := []byte(`{ "n" : 1e400, "n\u0061me":"old" , "half":"\ud83d"}`)
	assert.Equal(t, `{ "n" : 1e400, "n\u0061me":"new" , "half":"\ud83d"}`, string(rawjson.Set(object, "name", rawjson.Quote("new"))))
	assert.Equal(t, `{"n" : 1e400,"half":"\ud83d"}`, string(rawjson.Remove(object, "name")))
	assert.Equal(t, `{"a":{"b":1}}`, string(rawjson.SetPath(nil, []string{"a", "b"}, []byte("1"))))
	assert.Equal(t, []json.RawMessage{[]byte(`1`), []byte(`[ 2 ]`)}, slices.Collect(rawjson.Elements([]byte(` [1, [ 2 ] ]`))))
}

// FuzzObjects holds reading and editing to what encoding/json makes of the same bytes.
func FuzzObjects(f *testing.F) {
	f.Add([]byte(`{"arguments":{"name":"inner","n":1e400}, "n\u0061me" : "docs_search" }`), "name")
	f.Add([]byte(`{"name":{"name":[]},"_meta":null}`), `a","name":"b`)
	f.Add([]byte(`{"set":1,"Set":2,"set":3}`), "set")
	f.Add([]byte(` { } `), "")
	f.Fuzz(func(t *testing.T, object []byte, name string) {
		decoded := func(data []byte) (members map[string]json.RawMessage) {
			require.NoError(t, json.Unmarshal(data, &members), "%s", data)
			return members
		}
		if !json.Valid(object) || !rawjson.IsObject(object) || strings.ContainsRune(name, '\uFFFD') {
			return
		}
		want := decoded(object)
		require.Equal(t, want, maps.Collect(rawjson.Members(object)))
		require.Equal(t, want[name], rawjson.Get(object, name))

		var rebuilt rawjson.Object
		for name, value := range rawjson.Members(object) {
			rebuilt.Add(name, value)
		}
		require.Equal(t, want, decoded(rebuilt.Bytes()))

		want[name] = rawjson.Quote(name)
		require.Equal(t, want, decoded(rawjson.Set(object, name, rawjson.Quote(name))))
		delete(want, name)
		require.Equal(t, want, decoded(rawjson.Remove(object, name)))
	})
}

func TestCheckMembersAcceptsOnlyValidObjects(t *testing.T) {
	t.Parallel()
	const object = ` {"a":[1,{"b":"}"}], "a":null} `
	// Every way to cut the object short, to leave a byte out, and to put one in.
	texts := []string{"{}", "[]", "{}{}"}
	for i := range len(object) + 1 {
		texts = append(texts, object[:i], object[:i]+object[min(i+1, len(object)):])
		for _, extra := range `{}[],:"1x ` {
			texts = append(texts, object[:i]+string(extra)+object[i:])
		}
	}
	for _, text := range texts {
		valid := json.Valid([]byte(text)) && rawjson.IsObject([]byte(text))
		assert.Equal(t, valid, rawjson.CheckMembers([]byte(text), func(string, json.RawMessage) bool { return true }), text)
	}
}

func TestPlacesPointAtEachMemberAndItsValue(t *testing.T) {
	t.Parallel()
	const object = `{ "a" : 1.0 ,"\u0062":2, "b":[ 3 ] }`
	var got [][3]string
	for name, at := range rawjson.Places([]byte(object)) {
		got = append(got, [3]string{name, object[at.Start:at.Value], object[at.Value:at.End]})
	}
	assert.Equal(t, [][3]string{{"a", `"a" : `, "1.0"}, {"b", `"\u0062":`, "2"}, {"b", `"b":`, "[ 3 ]"}}, got)
}

func TestNothingKeepsAValueAliveOnceItIsRead(t *testing.T) {
	t.Parallel()
	object := rawjson.Set(nil, "a", rawjson.Quote(string(make([]byte, 1<<10))))
	pointer := weak.Make(&object[0])
	require.NotNil(t, rawjson.Get(object, "a"))
	runtime.GC()
	assert.Nil(t, pointer.Value())
}
