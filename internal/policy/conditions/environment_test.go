package conditions

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What CEL sets up on first use races only once in an environment, so the race detector is given many new ones.
func TestTheFirstConditionsMayBeCompiledAtOnce(t *testing.T) {
	t.Parallel()
	for range 30 {
		env, err := newEnvironment()
		require.NoError(t, err)
		var compiling sync.WaitGroup
		for text, valid := range map[string]bool{
			`args.lines.exists(l, l.amount > 100)`:  true,
			`args.all(k, k.trim().matches("^a+$"))`: true,
			`amount > 100`:                          false,
			`user.emial == "a"`:                     false,
			`args.exists(k, k.upper() == other)`:    false,
			`args.amount >`:                         false,
		} {
			compiling.Go(func() {
				checked, issues := env.Compile(text)
				if assert.Equal(t, valid, issues.Err() == nil, text) && valid {
					_, err := env.Program(checked)
					assert.NoError(t, err, text)
				}
			})
		}
		compiling.Wait()
	}
}
