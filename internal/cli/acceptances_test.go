package cli_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit/fakemcp"
)

// withOwnConnection returns the shells of an owner, and of a member whose personal connection mine offers the tool echo.
func withOwnConnection(t *testing.T) (owner, member shell) {
	d := apptest.Start(t, apptest.Options{})
	member = signedIn(t, d.Owner.Invite("member"))
	member.ok("connect", fakemcp.Start(t, fakemcp.Options{}).URL, "--name", "mine")
	return signedIn(t, d.Owner), member
}

func TestAMemberAcceptsARuleAndWithdraws(t *testing.T) {
	t.Parallel()
	owner, member := withOwnConnection(t)
	assert.Contains(t, member.ok("rules", "acceptances"), "No rule asks")
	id := owner.json("rules", "add", "ask", "--admin-approval", "--all-connections", "--tool", "*", "--when", "tool == 'echo'").Get("id").String()
	assert.Contains(t, member.fails("call", "mine", "echo"), "patchbay rules accept "+id)

	assert.Regexp(t, `(?s)When +tool == 'echo'.*Admins read.*nothing was changed`, member.answering("n").fails("rules", "accept", id))
	assert.Regexp(t, id+` +no +all connections +\* +everyone`, member.ok("rules", "acceptances"))
	assert.True(t, member.answering("y").json("rules", "accept", id).Get("accepted").Bool())
	assert.Regexp(t, id+` +yes`, member.ok("rules", "acceptances"))
	assert.Contains(t, member.fails("call", "mine", "echo"), "until someone approves it")

	assert.False(t, member.json("rules", "withdraw", id).Get("accepted").Bool())
	assert.Contains(t, member.fails("call", "mine", "echo"), "needs_acceptance")
	denial := owner.json("rules", "add", "deny", "--all-connections", "--tool", "other").Get("id").String()
	assert.Regexp(t, `(?s)No rule .* asks for your acceptance.*patchbay rules acceptances`, member.fails("rules", "accept", denial))
}

func TestAMemberAcceptsAGuardAndWithdraws(t *testing.T) {
	t.Parallel()
	owner, member := withOwnConnection(t)
	assert.Contains(t, member.ok("guards", "acceptances"), "No guard asks")
	id := owner.json("guards", "add", "webhook", needing(t, nil).URL, "--name", "Filter", "--on-failure", "allow", "--all-connections", "--tool", "*").Get("id").String()
	assert.Contains(t, member.fails("call", "mine", "echo"), "patchbay guards accept "+id)

	assert.Contains(t, member.answering("n").fails("guards", "accept", id), "reads the arguments and results")
	assert.Regexp(t, `Filter +no +all connections +\* +everyone +arguments and results +127\.0\.0\.1`, member.ok("guards", "acceptances"))
	assert.Contains(t, member.answering("n").ok("guards", "accept", "Filter", "--yes"), "Accepted the guard Filter")
	member.ok("call", "mine", "echo")

	assert.Contains(t, member.ok("guards", "withdraw", "Filter"), "withheld")
	assert.Contains(t, member.fails("call", "mine", "echo"), "needs_acceptance")
	assert.Contains(t, member.fails("guards", "accept", "Other"), "patchbay guards acceptances")
}

func TestWhatIsToBeAcceptedStaysText(t *testing.T) {
	t.Parallel()
	sh := signedIn(t, apptest.Start(t, apptest.Options{NoWorker: true}).Owner)
	id := sh.json("rules", "add", "ask", "--admin-approval", "--all-connections", "--tool", "a\u202eb").Get("id").String()
	assert.Contains(t, sh.ok("rules", "acceptances"), "a\ufffdb")
	assert.Contains(t, sh.answering("n").fails("rules", "accept", id), "a\ufffdb")
}

func TestAGuardThatMovedMeanwhileIsNotAccepted(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	guard := d.Owner.Create("/guards", apptest.JSON{"kind": "webhook", "name": "Filter", "url": needing(t, nil).URL, "all_connections": true, "tool": "*"})
	elsewhere := needing(t, nil).URL
	sh, _ := behindProxy(t, d, func(r *http.Request) bool {
		if r.Method == http.MethodPut {
			d.Owner.Patch(guard, apptest.JSON{"url": elsewhere})
		}
		return true
	})
	require.Contains(t, sh.fails("guards", "accept", "Filter"), "Look at it again")
	assert.False(t, sh.json("guards", "acceptances").Get("0.accepted").Bool())
}
