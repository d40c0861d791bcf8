package console_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
	"patchbay/internal/testkit/fakemcp"
)

const (
	maxLoadsForACall = 4
	readersZone      = "Pacific/Auckland"
)

// desk is an organization with a shared server, whose tool "refund" fails with a 500.
type desk struct {
	*apptest.Deployment
	t       *testing.T
	server  string
	admin   apptest.Client
	browser *apptest.Browser
}

func startDesk(t *testing.T) desk {
	t.Helper()
	d := desk{Deployment: apptest.Start(t, apptest.Options{Settings: map[string]string{"GATEWAY_RATE": "0"}}), t: t}
	d.admin, d.browser = d.Owner.InviteToConsole("admin")
	server := fakemcp.Start(t, fakemcp.Options{Tools: fakemcp.Tools("search", "close", "refund"), Intercept: func(w http.ResponseWriter, r fakemcp.Request) bool {
		if r.Method != "tools/call" || !strings.Contains(string(r.Params), `"refund"`) {
			return false
		}
		w.Header().Set("X-Request-Id", "req-8841")
		http.Error(w, "ledger is locked "+markup, http.StatusInternalServerError)
		return true
	}})
	d.server = d.admin.Create(apptest.Shared, apptest.JSON{"name": "desk", "url": server.URL})
	d.admin.ApproveAll(d.server)
	return d
}

// call returns the call's page, once its end is recorded.
func (d desk) call(caller apptest.Client, tool string) string {
	d.t.Helper()
	caller.CallTool(tool, apptest.JSON{"note": markup})
	d.IndexCalls()
	testkit.Eventually(d.t, func() bool { return d.Count(`SELECT count(*) FROM calls WHERE outcome = 'started'`) == 0 }, "the call's end")
	return "/calls/" + caller.Get("/calls").Text("items.0.id")
}

// callAt has a new member make a call, and moves it to another time. Ids hold their time, so the id moves too.
func (d desk) callAt(name, tool string, at time.Time) {
	d.t.Helper()
	member := d.Owner.Invite("member")
	member.Patch("/me", apptest.JSON{"name": name}).Want(http.StatusOK)
	id := path.Base(d.call(member, tool))
	moved := fmt.Sprintf("%012x", at.UnixMilli()) + strings.ReplaceAll(id[13:], "-", "")
	d.Exec(`WITH ended AS (UPDATE call_outcomes SET id = $2 WHERE id = $1) UPDATE audit_records SET id = $2, at = $3 WHERE id = $1`, id, moved, at)
}

func inReadersZone(t *testing.T, browser *apptest.Browser) *time.Location {
	t.Helper()
	browser.SetCookie("patchbay_zone", readersZone)
	zone, err := time.LoadLocation(readersZone)
	require.NoError(t, err)
	return zone
}

// rowsOn is the text of a page's table, without the filters that name everyone.
func rowsOn(page apptest.Page) string {
	_, rows, _ := strings.Cut(page.HTML, "<tbody>")
	return rows
}

func csvOf(t *testing.T, page apptest.Page) (rows []map[string]string) {
	t.Helper()
	require.Equal(t, "text/csv; charset=utf-8", page.Header.Get("Content-Type"), page.Text())
	require.Contains(t, page.Header.Get("Content-Disposition"), "attachment")
	lines, err := csv.NewReader(strings.NewReader(page.HTML)).ReadAll()
	require.NoError(t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, heading := range lines[0] {
			row[heading] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestWhoCalledThisToolLastTuesdayTakesFourPageLoadsAtMost(t *testing.T) {
	t.Parallel()
	d := startDesk(t)
	zone := inReadersZone(t, d.browser)
	day := time.Now().In(zone).AddDate(0, 0, -2)
	for day.Weekday() != time.Tuesday {
		day = day.AddDate(0, 0, -1)
	}
	tuesday := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone)
	wednesday := tuesday.AddDate(0, 0, 1)
	d.callAt("Night shift", "desk_close", tuesday.Add(-time.Second))
	d.callAt("Early shift", "desk_close", tuesday)
	d.callAt("Searcher", "desk_search", tuesday.Add(time.Hour))
	d.callAt("Late shift", "desk_close", wednesday.Add(-time.Second))
	d.callAt("Next shift", "desk_close", wednesday)

	before, date := d.browser.Loads(), tuesday.Format(time.DateOnly)
	log := d.browser.Open("/").Follow("Calls")
	require.Contains(t, log.HTML, `<option value="close">`)
	answer := log.Press("Filter", url.Values{"tool": {"close"}, "since": {date}, "until": {date}}).
		Want(http.StatusOK, "Times are in "+readersZone, tuesday.Format("Mon 2 Jan 2006")+", 00:00:00", tuesday.Format("Mon 2 Jan 2006")+", 23:59:59")
	assert.LessOrEqual(t, d.browser.Loads()-before, maxLoadsForACall)
	assert.Regexp(t, "(?s)Late shift.*Early shift", rowsOn(answer))
	assert.NotRegexp(t, "Night shift|Next shift|Searcher", rowsOn(answer))

	file := csvOf(t, answer.Follow("Download CSV"))
	require.Len(t, file, 2)
	assert.Subset(t, file[1], map[string]string{"at": tuesday.Format("2006-01-02T15:04:05.000-07:00"), "user_name": "Early shift", "tool": "close", "outcome": "ok"})

	// A link gives times in RFC 3339, and the form must send the same period again.
	linked := d.browser.Open("/calls?" + url.Values{"since": {tuesday.Add(time.Second).UTC().Format(time.RFC3339)}, "until": {wednesday.Add(-time.Hour).Format(time.RFC3339)}}.Encode())
	assert.Contains(t, rowsOn(linked), "Searcher")
	assert.NotContains(t, rowsOn(linked), "shift")
	assert.Equal(t, rowsOn(linked), rowsOn(linked.Press("Filter", nil)))

	activity := d.browser.Open("/activity").Press("Filter", url.Values{"since": {date}, "until": {date}, "outcome": {"ok"}}).Want(http.StatusOK, tuesday.Format("Mon 2 Jan 2006")+", 23:59:59")
	assert.NotRegexp(t, "Night shift|Next shift", rowsOn(activity))
	assert.Len(t, csvOf(t, activity.Follow("Download CSV")), 3)
	activity.Press("Filter", url.Values{"outcome": {"denied"}}).Want(http.StatusOK, "No record matches")
}

func TestWhyDidThisCallFailTakesFourPageLoadsAtMost(t *testing.T) {
	t.Parallel()
	d := startDesk(t)
	d.call(d.Owner, "desk_refund")
	d.call(d.Owner, "desk_search")

	before := d.browser.Loads()
	failures := d.browser.Open("/").Follow("Calls").Press("Filter", url.Values{"outcome": {"failed"}}).Want(http.StatusOK, "Server error")
	page := failures.Follow("refund").Want(http.StatusOK, "The server failed with an error of its own.", "What to do next", "Key bootstrap", "HTTP status 500", "Request id req-8841")
	assert.LessOrEqual(t, d.browser.Loads()-before, maxLoadsForACall)
	assert.NotContains(t, rowsOn(failures), "search")
	assert.Equal(t, serverPageOf(d.server), page.Follow("Open the server").Want(http.StatusOK).URL.Path)
}

func TestARefusedCallLeadsToItsRemedy(t *testing.T) {
	t.Parallel()
	d := startDesk(t)
	member, browser := d.Owner.InviteToConsole("member")
	d.admin.Create("/tool-rules", apptest.JSON{"connection_id": path.Base(d.server), "tool": "close", "effect": "deny", "role": "member"})
	refused := d.call(member, "desk_close")
	for _, reader := range []*apptest.Browser{d.browser, browser} {
		page := reader.Open(refused).Want(http.StatusOK, "A rule denied this tool to the caller.")
		page.Follow("See the rules").Want(http.StatusOK)
		page.Follow("Is it offered now?").Want(http.StatusOK, "Withheld")
	}
	d.admin.Delete(d.server).Want(http.StatusNoContent)
	assert.NotContains(t, d.browser.Open(refused).Want(http.StatusOK, "The server has been deleted").HTML, serverPageOf(d.server))
}

func TestAMemberSeesOnlyTheirOwnCalls(t *testing.T) {
	t.Parallel()
	d := startDesk(t)
	member, browser := d.Owner.InviteToConsole("member")
	others := d.call(d.admin, "desk_refund")
	browser.Open(d.call(member, "desk_search")).Want(http.StatusOK, "The tool ran and reported no error.")
	browser.Open(others).Want(http.StatusNotFound)
	log := browser.Open("/calls").Want(http.StatusOK, "search")
	assert.NotContains(t, log.HTML, "refund")
	assert.Len(t, csvOf(t, log.Follow("Download CSV")), 1)
	assert.Empty(t, csvOf(t, browser.Open("/calls.csv?user_id="+d.admin.UserID())))
	assert.NotContains(t, browser.Open("/activity.csv").HTML, "refund")
}

func TestACallsPageShowsItsCaptureAsText(t *testing.T) {
	t.Parallel()
	d := startDesk(t)
	member, browser := d.Owner.InviteToConsole("member")
	d.admin.Patch(d.server, apptest.JSON{"capture_until": time.Now().Add(time.Hour)}).Want(http.StatusOK)
	failed := d.call(member, "desk_refund")
	testkit.Eventually(t, func() bool { return d.Count(`SELECT count(*) FROM call_captures WHERE error IS NOT NULL`) == 1 }, "the capture")

	assert.NotContains(t, browser.Open(failed).Want(http.StatusOK, "no arguments or result for you").Text(), "ledger")
	page := d.browser.Open(failed).Want(http.StatusOK, "The server's error ledger is locked "+markup, `Arguments { "note":`)
	assert.NotContains(t, page.HTML, "<img src=x>")

	d.browser.Header.Set("X-Shown", page.Values().Get("csrf"))
	assert.NotContains(t, d.browser.Open(failed).Want(http.StatusOK).Text(), "ledger")
	assert.Equal(t, 1, d.Count(`SELECT count(*) FROM audit_records WHERE action = 'capture.read'`), "an open tab's refresh is no reading")
}

func TestADownloadHasEveryPageAndKeepsAFormulaAsText(t *testing.T) {
	t.Parallel()
	d := startDesk(t)
	const calls = 501
	for range calls {
		d.admin.CallTool("=cmd()", apptest.JSON{})
	}
	d.call(d.admin, "desk_search")
	second := d.browser.Open("/calls").Press("Filter", url.Values{"tool": {"=cmd()"}}).Follow("Next page").Want(http.StatusOK, "Up to 50,000 rows")
	ids := map[string]bool{}
	for _, row := range csvOf(t, second.Follow("Download CSV")) {
		require.Equal(t, "'=cmd()", row["tool"])
		ids[row["id"]] = true
	}
	assert.Len(t, ids, calls)
}

func TestTheCallLogNamesWhatIsWrongWithAFilter(t *testing.T) {
	t.Parallel()
	d := apptest.Start(t, apptest.Options{NoWorker: true})
	_, browser := d.Owner.InviteToConsole("admin")
	for query, message := range map[string]string{
		"server=x": `can't be filtered by "server"`, "user_id=x": "user_id to filter by must be a UUID", "outcome=bad": `no outcome "bad"`,
		"since=tuesday": "of the period as a day", "until_time=10:00": "of the period as a day", "since=2026-03-17&until=2026-03-01": "before its beginning",
		"trace_id=x": "32 hexadecimal digits", "tool=%00": "without control characters",
	} {
		browser.Open("/calls?"+query).Want(http.StatusBadRequest, message)
		browser.Open("/calls.csv?"+query).Want(http.StatusBadRequest, message)
	}
	for _, zone := range []string{"Local", "Mars/Olympus"} {
		browser.SetCookie("patchbay_zone", zone)
		browser.Open("/calls").Want(http.StatusOK, "Times are in UTC.", "No calls yet")
	}
}
