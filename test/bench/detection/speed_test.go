// Package detection_test measures the detectors by themselves: their speed, their misses and their false alarms.
package detection_test

import (
	"bytes"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/detect"
	"patchbay/internal/testkit/fakedata"
)

func compile(b *testing.B, detectors []detect.Name, patterns ...string) *detect.Set {
	b.Helper()
	set, err := detect.Compile(detectors, patterns)
	require.NoError(b, err)
	return set
}

// BenchmarkSmallCall runs all detectors on the clean arguments of a usual call.
func BenchmarkSmallCall(b *testing.B) {
	const calls = 20_000
	set := compile(b, detect.Names)
	arguments := []byte(`{"owner":"acme","repo":"shop","title":"Checkout fails for large baskets","labels":["bug"],"body":"It has done so since 14:30 on 2026-03-02.","milestone":12}`)
	require.Nil(b, set.Find(arguments, nil))
	for b.Loop() {
		for range calls {
			set.Redact(arguments, nil)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*calls), "ns/call")
	b.ReportMetric(testing.AllocsPerRun(100, func() { set.Redact(arguments, nil) }), "allocs/call")
}

// BenchmarkLargeValue redacts one string of 1 MiB and one of 10 MiB with all detectors. Linear time gives a ratio of 10.
func BenchmarkLargeValue(b *testing.B) {
	var code bytes.Buffer
	for file := range goSource(b) {
		if code.Write(file); code.Len() > 1<<20 {
			break
		}
	}
	fake := fakedata.New(1)
	repeated := func(unit string) func(int) []byte {
		return func(size int) []byte { return rawjson.Quote(strings.Repeat(unit, size/len(unit))) }
	}
	nested := func(depth int) func(int) []byte {
		return func(size int) []byte {
			value := repeated("Nothing is hidden in this long line of ordinary text, which goes on for a while before it comes to its end.\n")(size)
			for range depth {
				value = rawjson.Quote("[" + string(value) + "]")
			}
			return value
		}
	}
	for _, input := range []struct {
		name     string
		value    func(size int) []byte
		patterns []string
	}{
		{name: "prose", value: nested(0)},
		{name: "code", value: repeated(code.String()[:1<<20])},
		{name: "code-and-pattern", value: repeated(code.String()[:1<<20]), patterns: []string{`(?i)\bemp-\d{6}\b`}},
		{name: "nested", value: nested(4)},
		{name: "customers", value: repeated("7," + fake.Email() + "," + fake.Card() + "," + fake.IBAN() + "\n")},
		{name: "digits", value: repeated("4111 ")},
		{name: "at-signs", value: repeated("a@b.cde ")},
		{name: "backslashes", value: repeated(`\\\n`)},
		{name: "keywords", value: repeated("key=")},
		{name: "tokens", value: repeated("api_key=" + fake.Key() + "\n")},
		{name: "quadratic-pattern", value: repeated("a "), patterns: []string{`a(?:.*z)?`}},
	} {
		b.Run(input.name, func(b *testing.B) {
			set, small, large := compile(b, detect.Names, input.patterns...), input.value(1<<20), input.value(10<<20)
			var smallTime, largeTime time.Duration
			var allocated uint64
			for b.Loop() {
				took, _ := measure(set, small)
				smallTime += took
				took, allocated = measure(set, large)
				largeTime += took
			}
			b.ReportMetric(smallTime.Seconds()*1000/float64(b.N), "ms/1MiB")
			b.ReportMetric(largeTime.Seconds()*1000/float64(b.N), "ms/10MiB")
			b.ReportMetric(float64(largeTime)/float64(smallTime), "ratio")
			b.ReportMetric(float64(allocated)/float64(len(large)), "allocated/size")
			b.Log("found: ", set.Find(small, nil))
		})
	}
}

func measure(set *detect.Set, value []byte) (took time.Duration, allocated uint64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	set.Redact(value, nil)
	took = time.Since(began)
	runtime.ReadMemStats(&after)
	return took, after.TotalAlloc - before.TotalAlloc
}
