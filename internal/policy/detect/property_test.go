package detect_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/detect"
	"patchbay/internal/testkit/fakedata"
)

// escape writes a text as the content of a JSON string, with some characters as \u escapes.
func escape(t *rapid.T, text string) string {
	var out strings.Builder
	every := rapid.IntRange(1, 40).Draw(t, "every")
	for i, char := range text {
		if (i+1)%every != 0 {
			quoted := quote(string(char))
			out.WriteString(quoted[1 : len(quoted)-1])
			continue
		}
		for _, unit := range utf16.Encode([]rune{char}) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func TestAValueIsRedactedHoweverItIsEscapedAndNested(t *testing.T) {
	t.Parallel()
	set := compile(t, detect.Names)
	rapid.Check(t, func(t *rapid.T) {
		fake := fakedata.New(rapid.Uint64Range(0, 200).Draw(t, "seed"))
		name := rapid.SampledFrom(detect.Names).Draw(t, "detector")
		planted := map[detect.Name]string{
			detect.Secrets: fake.Token(), detect.PaymentCards: fake.Grouped(fake.Card()), detect.IBANs: fake.Grouped(fake.IBAN()),
			detect.USSSNs: fake.SSN(), detect.Emails: fake.Email(),
		}[name]
		around := rapid.StringOf(rapid.SampledFrom([]rune("xé😀\"\n\t/ {")))
		before, after := around.Draw(t, "before")+" ", " "+around.Draw(t, "after")
		for range rapid.IntRange(1, 5).Draw(t, "depth") {
			wrap := rapid.SampledFrom([][2]string{{`{"k": "`, `"}`}, {`[1e400, "`, `"]`}, {`{"`, `":null}`}}).Draw(t, "wrap")
			before, planted, after = wrap[0]+escape(t, before), escape(t, planted), escape(t, after)+wrap[1]
		}
		redacted, findings := set.Redact([]byte(before+planted+after), nil)
		require.Equal(t, detect.Findings{{Detector: name, Count: 1}}, findings)
		require.Equal(t, before+"[REDACTED:"+string(name)+"]"+after, string(redacted))
	})
}

func TestAWrongDigitMakesItNoCardAndNoIBAN(t *testing.T) {
	t.Parallel()
	set := compile(t, []detect.Name{detect.PaymentCards, detect.IBANs})
	rapid.Check(t, func(t *rapid.T) {
		fake := fakedata.New(rapid.Uint64().Draw(t, "seed"))
		number := []byte(fake.Pick(fake.Card(), fake.IBAN()))
		require.NotNil(t, set.Find([]byte(quote(string(number))), nil))
		digit := &number[len(number)-rapid.IntRange(1, 10).Draw(t, "place")]
		*digit = '0' + (*digit-'0'+rapid.ByteRange(1, 9).Draw(t, "error"))%10
		require.Nil(t, set.Find([]byte(quote(string(number))), nil))
	})
}

func TestAPatternMatchesWhatTheStandardLibraryMatches(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom([]string{`a+b`, `\bab?\b`, `^a`, `(?m)^b+$`, `(?i)é|ab`, `(a)(b)?`, `\Qa b`, `\Ba`, `(?s)a.b`}).Draw(t, "pattern")
		text := rapid.StringOf(rapid.SampledFrom([]rune("abAé \n"))).Draw(t, "text")
		set, err := detect.Compile(nil, []string{pattern})
		require.NoError(t, err)
		require.Equal(t, quote(regexp.MustCompile(pattern).ReplaceAllLiteralString(text, "[REDACTED:pattern_1]")), redact(set, quote(text)))
	})
}

func FuzzRedact(f *testing.F) {
	fake := fakedata.New(4)
	for _, seed := range []string{
		`{"password":"abc","n":4111111111111111}`, quote(`{"a":"\ud83d x\u0040example.com","b":[4111111111111111]}`), quote(`x \\u005cn` + fake.Token()),
		quote(fake.Grouped(fake.IBAN()) + " ssn 123456789"), `{"api_key":"` + fake.Key() + `"}`, `"\`, "\"\xff\\u00e9q\"",
	} {
		f.Add([]byte(seed))
	}
	set := compile(f, detect.Names, `q.?`, `[\\"]{2}`)
	f.Fuzz(func(t *testing.T, value []byte) {
		before := string(value)
		redacted, findings := set.Redact(value, nil)
		require.Equal(t, before, string(value))
		require.Equal(t, findings, set.Find(value, nil))
		if findings == nil {
			require.Equal(t, value, redacted)
		}
		if json.Valid(value) {
			require.True(t, json.Valid(redacted), "%s", redacted)
		}
		if inner := rawjson.Text(value); json.Valid(value) && rawjson.IsObject([]byte(inner)) && json.Valid([]byte(inner)) {
			require.True(t, json.Valid([]byte(rawjson.Text(redacted))), "%s", redacted)
		}
	})
}
