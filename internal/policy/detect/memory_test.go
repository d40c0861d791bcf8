package detect_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"patchbay/internal/policy/detect"
)

//nolint:paralleltest // It counts what the whole process allocates.
func TestNestedJSONIsDecodedInOneCopy(t *testing.T) {
	text := quote(strings.Repeat("Nothing is hidden in this long line of ordinary text, which goes on for a while before it ends.\n", 10_000) + "a@example.com")
	for range 4 {
		text = quote("[" + text + "]")
	}
	set, value := compile(t, detect.Names), []byte(text)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	findings := set.Find(value, nil)
	runtime.ReadMemStats(&after)

	assert.Equal(t, detect.Findings{{Detector: detect.Emails, Count: 1}}, findings)
	assert.Less(t, float64(after.TotalAlloc-before.TotalAlloc)/float64(len(value)), 2.0)
	assert.True(t, text == string(value), "the caller's value is unchanged") //nolint:testifylint // Equal would print a megabyte.
}
