package detect_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/detect"
	"patchbay/internal/testkit/fakedata"
)

func compile(tb testing.TB, detectors []detect.Name, patterns ...string) *detect.Set {
	tb.Helper()
	set, err := detect.Compile(detectors, patterns)
	require.NoError(tb, err)
	return set
}

func redact(set *detect.Set, value string) string {
	redacted, _ := set.Redact([]byte(value), nil)
	return string(redacted)
}

func quote(text string) string { return string(rawjson.Quote(text)) }

// Each text has its matches between « and ».
func TestEachDetectorTakesItsMatchAndNoMore(t *testing.T) {
	t.Parallel()
	fake := fakedata.New(1)
	stripe, key := "sk_"+"live_"+fake.Key()[:24], fake.Key()
	for name, texts := range map[detect.Name][]string{
		detect.Secrets: {
			"use «" + stripe + "», then", "(«" + stripe + "»)", "?api_key=«" + key + "»&page=2", "AUTH_TOKEN: «" + key + "»\n",
			"postgres://app:«hunter2»@db/x", "redis://:«p@ss»@cache:6379", "https://h/login?user=a&password=«hunter2»&x=1",
			"Server=db;Password=«tiger»;", `password: "«correct horse»"`, "Authorization: Bearer «" + key + "»", "curl -s -u ops:«tiger» https://h",
			"db:\n  password: «hunter2»\n", "Password: «p@ssw,rd», user: ada", "passwd = «tiger42»",
			"password: string", "Password: config.Password,", "password = base64.decode(x)", "password: ${DB_PASSWORD_2}", "password: at least 8 characters",
			"postgres://app:${PASSWORD}@db", "https://user:password@host", "http://host:8080/a@b", "password=<yours>", "if password==other {",
			"Authorization: Bearer YOUR_TOKEN", "the key is in the token of the api", "AKIA" + "IOSFODNN7EXAMPLE",
		},
		detect.PaymentCards: {
			"«4111111111111111»", "pay «4111 1111 1111 1111» 12/30", "«3782-822463-10005».", "no. 7 «5555\u00a05555\u00a05555\u00a04444»", "2030 «4111 1111 1111 1111»",
			"4111111111111112", "0.4111111111111111", "x4111111111111111", "41111111111111110", "1700000000004", "41111111-1111-1111-1111-111111111111",
		},
		detect.IBANs: {
			"«DE89370400440532013000»", "to «GB82 WEST 1234 5698 7654 32» now", "«de89 3704 0044 0532 0130 00»",
			"DE89370400440532013001", "DE893704004405320130000", "XDE89370400440532013000", "ZZ89370400440532013000",
		},
		detect.USSSNs: {
			"«123-45-6789»", "SSN: «123456789»", "social security no. «123 45 6789»", "123456789", "classname 123456789",
			"000-12-3456", "666-12-3456", "900-12-3456", "123-00-4567", "123-45-0000", "1-123-45-6789", "123-45-67890", "123-456-7890",
		},
		detect.Emails: {
			"«a.b+c@example.com».", "<«josé@mail.example.org»>", "'«o'x@example.com»'", "«a@example.com»,«b@shop.example»", "请写信给«a@example.com»谢谢",
			"icon@2x.png", "pkg@1.2.3", "@scope/name", "git@example.com:a/b", "ssh://root@example.com", "a@localhost",
		},
	} {
		set := compile(t, []detect.Name{name})
		for _, text := range texts {
			var want strings.Builder
			for part := range strings.SplitSeq(text, "»") {
				before, _, matches := strings.Cut(part, "«")
				if want.WriteString(before); matches {
					want.WriteString("[REDACTED:" + string(name) + "]")
				}
			}
			assert.Equal(t, quote(want.String()), redact(set, quote(strings.NewReplacer("«", "", "»", "").Replace(text))))
		}
	}
}

func TestRedactionKeepsTheRestOfTheJSON(t *testing.T) {
	t.Parallel()
	set, key := compile(t, detect.Names, `\bEMP-\d{4}\b`, `^top`), fakedata.New(2).Key()
	for _, c := range []struct{ value, want string }{
		{`{ "n" : 9007199254740993, "s":"\u00e9\/ a\u0040example.com\ud83d\ude00" }`, `{ "n" : 9007199254740993, "s":"\u00e9\/ [REDACTED:emails]\ud83d\ude00" }`},
		{`{"a@example.com":1,"b@example.com":2}`, `{"[REDACTED:emails]":1,"[REDACTED:emails:2]":2}`},
		{`[4111111111111111,4111111111111111.0,4.111111111111111e15,4111111111111111.5]`, `["[REDACTED:payment_cards]","[REDACTED:payment_cards]","[REDACTED:payment_cards]",4111111111111111.5]`},
		{`"{\"card\": 4111111111111111}"`, `"{\"card\": \"[REDACTED:payment_cards]\"}"`},
		{`{"pass\u0077ord":"a b","newPassword":1234,"password_hint":"pet","has_password":true}`, `{"pass\u0077ord":"[REDACTED:secrets]","newPassword":"[REDACTED:secrets]","password_hint":"pet","has_password":true}`},
		{`{"password":{"type":"string"},"passwd":"","db_password":"${DB}"}`, `{"password":{"type":"string"},"passwd":"","db_password":"${DB}"}`},
		{`{"password":"[\"abc\"]"}`, `{"password":"[REDACTED:secrets]"}`},
		{`{"api_key":"` + key + `","id":"` + key + `"}`, `{"api_key":"[REDACTED:secrets]","id":"` + key + `"}`},
		{`{"Authorization":"Bearer ` + key + `"}`, `{"Authorization":"Bearer [REDACTED:secrets]"}`},
		{`{"ssn":"123456789","id":"123456789"}`, `{"ssn":"[REDACTED:us_ssns]","id":"123456789"}`},
		{`{"ssn":123456789,"id":123456789}`, `{"ssn":"[REDACTED:us_ssns]","id":123456789}`},
		{`"log: {\"to\":\"x\\na\\u0040example.com\\nb@example.com\""`, `"log: {\"to\":\"x\\n[REDACTED:emails]\\n[REDACTED:emails]\""`},
		{`"top top EMP-1234 EMP-12345 xEMP-1234 EMP-9999"`, `"[REDACTED:pattern_2] top [REDACTED:pattern_1] EMP-12345 xEMP-1234 [REDACTED:pattern_1]"`},
	} {
		assert.Equal(t, c.want, redact(set, c.value))
		assert.Nil(t, set.Find([]byte(c.want), nil), "a second guard finds nothing in %s", c.want)
	}
}

func TestOnlyThePartsAreSearchedAndTheirKeysStayDistinct(t *testing.T) {
	t.Parallel()
	value := []byte(`{"a@example.com":1,"spared":"b@example.com","c":{"c@example.com":1,"d@example.com":2},"e@example.com":{"f@example.com":3}}`)
	parts := func(yield func(start, end int) bool) {
		for name, at := range rawjson.Places(value) {
			if name != "spared" && !yield(at.Start, at.End) {
				return
			}
		}
	}
	set := compile(t, detect.Names)
	redacted, findings := set.Redact(value, parts)
	assert.JSONEq(t, `{"[REDACTED:emails]":1,"spared":"b@example.com","c":{"[REDACTED:emails]":1,"[REDACTED:emails:2]":2},`+
		`"[REDACTED:emails:2]":{"[REDACTED:emails]":3}}`, string(redacted))
	assert.Equal(t, detect.Findings{{Detector: detect.Emails, Count: 5}}, findings)
	assert.Equal(t, findings, set.Find(value, parts))
}

func TestFindingsCountByDetector(t *testing.T) {
	t.Parallel()
	findings := compile(t, detect.Names, "x+y").Find([]byte(`["a@example.com b@example.com", "xxy", 4111111111111111]`), nil)
	assert.Equal(t, detect.Findings{{Detector: detect.PaymentCards, Count: 1}, {Detector: detect.Emails, Count: 2}, {Detector: "pattern_1", Count: 1}}, findings)
	assert.Equal(t, "payment_cards, emails, pattern_1", findings.String())
}

func TestABadPatternIsRefusedWithItsPlace(t *testing.T) {
	t.Parallel()
	for pattern, want := range map[string]string{
		`é[a-`:                    "patterns[1] is not a regular expression (RE2): missing closing ] at character 2",
		`ab(?=c)`:                 "unsupported Perl syntax at character 3",
		`(a)b)c`:                  "unexpected ) at character 5",
		`(ab`:                     "missing closing ) at character 4",
		`a*|b`:                    "matches the empty text",
		`\b`:                      "matches the empty text",
		`[a-z]{900}`:              "too complex",
		strings.Repeat("a", 1001): "longer than 1000",
	} {
		_, err := detect.Compile(nil, []string{"fine", pattern})
		assert.ErrorContains(t, err, want)
	}
	_, err := detect.Compile([]detect.Name{detect.Unscanned}, nil)
	assert.ErrorContains(t, err, "detectors[0] must be")
	_, err = detect.Compile(nil, strings.Fields(strings.Repeat("a ", detect.MaxPatterns+1)))
	assert.ErrorContains(t, err, "takes 20 patterns")
}

func TestAStringThatWouldTakeTooLongIsOneMatch(t *testing.T) {
	t.Parallel()
	// After each a, the search reads to the end for a z.
	set := compile(t, nil, `a(?:.*z)?`)
	value, err := json.Marshal([]string{strings.Repeat("a ", 4000), "other"})
	require.NoError(t, err)
	assert.Equal(t, `["[REDACTED:unscanned]","other"]`, redact(set, string(value)))
}

func TestALongListOfMatchesIsRedactedOneByOne(t *testing.T) {
	t.Parallel()
	fake, rows := fakedata.New(3), make([]string, 5000)
	for i := range rows {
		rows[i] = fake.Email() + "," + fake.Card() + ",EMP-1234,password=" + fake.Password()
	}
	findings := compile(t, detect.Names, `EMP-\d+`).Find([]byte(quote(strings.Join(rows, "\n"))), nil)
	assert.Equal(t, "secrets, payment_cards, emails, pattern_1", findings.String())
}

func TestEscapesAreReadBelowTheDeepestJSON(t *testing.T) {
	t.Parallel()
	value, want := `["x\na\u0040example.com"]`, `["x\n[REDACTED:emails]"]`
	for range 9 {
		value, want = quote("["+value+"]"), quote("["+want+"]")
	}
	assert.Equal(t, want, redact(compile(t, detect.Names), value))
}
