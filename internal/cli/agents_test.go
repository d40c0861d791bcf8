package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"patchbay/internal/app/apptest"
)

func TestAnAgentFromAddToRemove(t *testing.T) {
	t.Parallel()
	d, sh, _ := withDocs(t)
	sh.ok("groups", "add", "team", "Help")
	sh.ok("groups", "add-member", "Help", d.Owner.UserID())
	assert.Regexp(t, `(?s)For +Help.*Published +never`, sh.ok("agents", "add", "Support", "--slug", "support", "--group", "Help"))
	sh.ok("agents", "bind", "Support", "docs")
	sh.ok("agents", "bind", "Support", "notion", "--personal")
	sh.ok("agents", "bind", "Support", "docs", "--tool", "echo")
	assert.Regexp(t, `TOOLS\ndocs +organization +no +echo\nnotion +personal +no +all\n$`, sh.ok("agents", "show", "Support"))
	sh.ok("agents", "unbind", "Support", "notion", "--personal")
	assert.Contains(t, sh.fails("agents", "unbind", "Support", "notion", "--personal"), "no server")

	assert.Contains(t, sh.ok("agents", "publish", "Support"), "version 1, with docs")
	sh.ok("call", "--set", "support", "docs_echo")
	assert.Contains(t, sh.ok("agents", "unbind", "Support", "docs"), "no servers")
	assert.Regexp(t, `Support +support +version 1 +Help +-`, sh.ok("agents"))
	assert.Regexp(t, `\n1 +\S+ +docs\n`, sh.ok("agents", "versions", "Support"))

	sh.answering("n").fails("agents", "remove", "Support")
	sh.ok("agents", "remove", "Support")
	assert.Contains(t, sh.ok("agents"), "no agents")
}

func TestAnAgentIsRenamed(t *testing.T) {
	t.Parallel()
	sh := signedIn(t, apptest.Start(t, apptest.Options{NoWorker: true}).Owner)
	sh.ok("agents", "add", "Support", "--slug", "support")
	sh.ok("agents", "bind", "Support", "notion", "--personal")
	assert.Contains(t, sh.ok("agents", "rename", "Support", "Help desk"), "Support to Help desk")
	assert.Regexp(t, `Help desk +support +never +everyone +notion`, sh.ok("agents"))
	assert.Contains(t, sh.fails("agents", "rename", "Help desk", ""), "name")
}

func TestADraftThatChangedMeanwhileIsNotPublished(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	agent := d.Owner.Create("/agents", apptest.JSON{"name": "Support"})
	sh, _ := behindProxy(t, d, func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/publish") {
			d.Owner.Patch(agent, apptest.JSON{"mcp_servers": []apptest.JSON{{"account": "personal", "catalog_key": "notion"}}})
		}
		return true
	})
	assert.Contains(t, sh.fails("agents", "publish", "Support"), "Someone changed the agent")
	assert.Contains(t, sh.ok("agents", "versions", "Support"), "never been published")
}
