package programs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// PeakMiB is the largest resident size that the process has had. It is known only on Linux.
func (p *Process) PeakMiB(tb testing.TB) (peak float64, known bool) {
	tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, false
	}
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(tb, err)
	return kib / 1024, true
}
