package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"patchbay/internal/app/apptest"
)

func TestEditingAGuardKeepsWhatIsNotGiven(t *testing.T) {
	t.Parallel()
	sh := signedIn(t, apptest.Start(t, apptest.Options{NoWorker: true}).Owner)
	edit := func(fields string, args ...string) string {
		return sh.json(append([]string{"guards", "edit"}, args...)...).Get(fields).Raw
	}
	sh.ok("guards", "add", "detect", "record", "--name", "Mail", "--detector", "emails", "--regexp", "a", "--on", "results", "--disabled", "--all-connections", "--tool", "*")
	const detection = "[name,action,detectors,patterns,on,is_enabled]"
	assert.Equal(t, `["Mail","block",["emails"],["a"],["results"],false]`, edit(detection, "Mail", "--action", "block"))
	assert.Equal(t, `["Ids","block",["b{1,2}","c"],["arguments"],false]`,
		edit(detection, "Mail", "--name", "Ids", "--no-detectors", "--regexp", "b{1,2}", "--regexp", "c", "--on", "arguments"))
	assert.Equal(t, `["Ids","block",["ibans"],["arguments"],false]`, edit(detection, "Ids", "--detector", "ibans", "--no-regexps"))

	sh.ok("guards", "add", "quota", "5", "hour", "--name", "Cap", "--per", "agent", "--all-connections", "--tool", "*")
	assert.Equal(t, `[9,"hour","agent"]`, edit("[calls,period,per]", "Cap", "--calls", "9"))
	assert.Equal(t, `[9,"day","person"]`, edit("[calls,period,per]", "Cap", "--period", "day", "--per", "person"))

	assert.Contains(t, sh.misused("guards", "edit", "Cap"), "Give a setting")
	assert.Contains(t, sh.misused("guards", "edit", "Ids", "--detector", "emails", "--no-detectors"), "together")
	assert.Contains(t, sh.misused("guards", "edit", "Ids", "--detector", ""), "can't be empty")
	assert.Contains(t, sh.fails("guards", "edit", "Cap", "--regexp", "a"), "is a quota guard, which takes no --regexp")
}

func TestEditingAWebhookSaysWhenMembersMustAcceptItAgain(t *testing.T) {
	t.Parallel()
	sh, address := signedIn(t, apptest.Start(t, apptest.Options{NoWorker: true}).Owner), needing(t, nil).URL
	sh.ok("guards", "add", "webhook", address, "--name", "Filter", "--on", "arguments", "--all-connections", "--tool", "*")
	edit := func(flags ...string) string {
		j := sh.piping(address + "/moved?key=hidden\n").start(append([]string{"guards", "edit", "Filter"}, flags...)...)
		assert.Zero(t, j.wait(), &j.stderr)
		return j.stdout.String() + j.stderr.String()
	}
	assert.Regexp(t, `send arguments to \S+; allow without an answer in 2000 ms\n$`, edit("--timeout", "2s", "--on-failure", "allow"))
	assert.Regexp(t, `(?s)send arguments and results.*must do so again`, edit("--on", "arguments,results"))
	moved := edit("--url", "-")
	assert.Regexp(t, `(?s)/moved.* 2000 ms.*must do so again`, moved)
	assert.NotContains(t, moved, "hidden")
	assert.Contains(t, sh.misused("guards", "edit", "Filter", "--timeout", "0s"), "at least 1ms")
}
