package detection_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"patchbay/internal/infra/rawjson"
	"patchbay/internal/policy/detect"
	"patchbay/internal/testkit/fakedata"
)

// BenchmarkMisses plants 10,000 values of each kind. A value is missed unless all of it is redacted.
func BenchmarkMisses(b *testing.B) {
	const values = 10_000
	anywhere := []string{`{"text":"%s"}`, `{"text":"Please use %s, and tell me."}`, `{"text":"It is %s."}`, `{"rows":"7,%s,ok\n"}`, `{"text":"{\"value\":\"(%s)\"}"}`}
	for _, kind := range []struct {
		name     string
		detector detect.Name
		value    func(fakedata.Source) string
		places   []string
	}{
		{"tokens", detect.Secrets, fakedata.Source.Token, anywhere},
		{"named-keys", detect.Secrets, fakedata.Source.Key, []string{`{"api_key":"%s"}`, `{"env":"CLIENT_SECRET=%s\n"}`, `{"url":"https://example.com/?token=%s&page=2"}`, `{"Authorization":"Bearer %s"}`}},
		{"named-passwords", detect.Secrets, fakedata.Source.Password, []string{`{"password":"%s"}`, `{"url":"postgres://app:%s@db/shop"}`, `{"url":"https://example.com/?password=%s&page=2"}`}},
		{"unnamed-keys", detect.Secrets, fakedata.Source.Key, anywhere},
		{"payment_cards", detect.PaymentCards, func(s fakedata.Source) string { return s.Grouped(s.Card()) }, anywhere},
		{"ibans", detect.IBANs, func(s fakedata.Source) string { return s.Grouped(s.IBAN()) }, anywhere},
		{"us_ssns", detect.USSSNs, fakedata.Source.SSN, anywhere},
		{"emails", detect.Emails, fakedata.Source.Email, anywhere},
	} {
		b.Run(kind.name, func(b *testing.B) {
			set, missed := compile(b, []detect.Name{kind.detector}), 0
			for b.Loop() {
				fake := fakedata.New(1)
				missed = 0
				for range values {
					place, value := fake.Pick(kind.places...), kind.value(fake)
					redacted, _ := set.Redact(fmt.Appendf(nil, place, strings.ReplaceAll(value, "\n", `\n`)), nil)
					if string(redacted) != fmt.Sprintf(place, "[REDACTED:"+kind.detector+"]") {
						missed++
					}
				}
			}
			b.ReportMetric(float64(missed), "missed")
		})
	}
}

// BenchmarkFalseAlarms counts matches in Go's source, and in the gzipped JSON file that DETECTION_CORPUS may name.
func BenchmarkFalseAlarms(b *testing.B) {
	b.Run("go", func(b *testing.B) {
		countMatches(b, func(yield func([]byte) bool) {
			for file := range goSource(b) {
				if !yield(rawjson.Quote(string(file))) {
					return
				}
			}
		})
	})
	if path := os.Getenv("DETECTION_CORPUS"); path != "" {
		packed, err := os.ReadFile(path)
		require.NoError(b, err)
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		require.NoError(b, err)
		corpus, err := io.ReadAll(reader)
		require.NoError(b, err)
		b.Run("corpus", func(b *testing.B) { countMatches(b, slices.Values([][]byte{corpus})) })
	}
}

func countMatches(b *testing.B, values iter.Seq[[]byte]) {
	b.Helper()
	set, counts, size := compile(b, detect.Names), map[detect.Name]int{}, 0
	for b.Loop() {
		clear(counts)
		size = 0
		for value := range values {
			size += len(value)
			for _, finding := range set.Find(value, nil) {
				counts[finding.Detector] += finding.Count
			}
		}
	}
	b.ReportMetric(float64(size)/(1<<20), "MiB")
	for _, name := range slices.Concat(detect.Names, []detect.Name{detect.Unscanned}) {
		b.ReportMetric(float64(counts[name]), string(name))
	}
}

// goSource yields the Go files of the toolchain, without its tests, which hold keys and addresses on purpose.
func goSource(b *testing.B) iter.Seq[[]byte] {
	b.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(b, err)
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	return func(yield func([]byte) bool) {
		require.NoError(b, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata/") {
				return err
			}
			file, err := fs.ReadFile(source, path)
			if err == nil && !yield(file) {
				return fs.SkipAll
			}
			return err
		}))
	}
}
