package quotas_test

import (
	"net/http"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"patchbay/internal/app"
	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
)

func TestAQuotaOfAThousandAdmitsExactlyAThousandOnTwoReplicas(t *testing.T) {
	t.Parallel()
	const quota, people, callsEach = 1000, 32, 36
	w := newWorld(t)
	origins := []string{w.ListenURL, w.AddProcess(app.Roles{API: true}).ListenURL}
	var clients []apptest.Client
	for i := range people {
		clients = append(clients, apptest.NewClient(t, origins[i%2], w.Owner.Invite("member").Key))
	}
	var fates map[string]int
	var sent, blocked int
	var tight, roomy string
	countBlocked := func() int {
		w.IndexCalls()
		return w.Count(`SELECT count(*) FROM calls WHERE outcome = 'blocked' AND error_code = 'quota_exceeded'`)
	}
	w.withinOne("day", func() {
		roomy, tight = w.quota("*", callsEach, "day", "person"), w.quota("*", quota, "day", "organization")
		fates, sent, blocked = map[string]int{}, -w.sent(), -countBlocked()
		var mutex sync.Mutex
		var callers sync.WaitGroup
		for _, client := range clients {
			callers.Go(func() {
				own := echoes(slices.Repeat([]apptest.Client{client}, callsEach)...)
				mutex.Lock()
				defer mutex.Unlock()
				for _, fate := range own {
					fates[fate]++
				}
			})
		}
		callers.Wait()
		sent, blocked = sent+w.sent(), blocked+countBlocked()
	})

	assert.Equal(t, map[string]int{ran: quota, refused: people*callsEach - quota}, fates)
	assert.Equal(t, quota, sent)
	assert.Equal(t, people*callsEach-quota, blocked)
	assert.Equal(t, quota, w.counted(tight))
	assert.Equal(t, quota, w.counted(roomy), "a call that one quota refuses counts under no other")
	testkit.Eventually(t, func() bool { return w.Owner.Get(tight).Get("fired").Int() == people*callsEach-quota }, "each refusal to be counted")
	assert.Zero(t, w.Owner.Get(roomy).Get("fired").Int())
}

func TestEachPeriodEndsByTheClockAndTheRefusalSaysWhen(t *testing.T) {
	t.Parallel()
	for period, length := range map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour} {
		t.Run(period, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			var fates []string
			var refusal apptest.Reply
			start := w.withinOne(period, func() {
				w.quota("echo", 2, period, "person")
				fates, refusal = echoes(w.Owner, w.Owner, w.Owner), w.Owner.CallTool("docs_echo", nil)
			})
			assert.Equal(t, []string{ran, ran, refused}, fates)
			assert.Contains(t, textOf(refusal), "2 calls per "+period)
			assert.Contains(t, textOf(refusal), "Try again at "+start.Add(length).Format(time.RFC3339))
			assert.True(t, w.Owner.CallTool("docs_other", nil).Ran())

			w.endPeriods()
			assert.Equal(t, []string{ran, ran}, echoes(w.Owner, w.Owner))
		})
	}
}

func TestOfSeveralFullQuotasTheRefusalNamesTheLastToEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var refusal apptest.Reply
	var day time.Time
	w.withinOne("hour", func() {
		w.quota("*", 1, "hour", "person")
		w.quota("*", 1, "day", "person")
		w.quota("*", 1, "hour", "organization")
		echoes(w.Owner)
		refusal, day = w.Owner.CallTool("docs_echo", nil), w.periodStart("day")
	})
	assert.Contains(t, textOf(refusal), "Try again at "+day.Add(24*time.Hour).Format(time.RFC3339))
}

func TestWhoSharesACount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ada, bob := w.Owner, w.Owner.Invite("admin")
	adaAgain := ada.As(ada.Post("/me/api-keys", JSON{"name": "another"}).Want(http.StatusCreated).Text("api_key"))
	publish := func(name string) string {
		agent := ada.Create("/agents", JSON{"name": name, "mcp_servers": []JSON{{"account": "organization", "connection_id": path.Base(w.connection)}}})
		ada.Post(agent+"/publish", nil).Want(http.StatusOK)
		return agent
	}
	through := func(agent string, person apptest.Client) apptest.Client {
		run := person.Create("/runs", JSON{"agent_id": path.Base(agent)})
		return person.As(person.Post(run+"/turns", nil).Want(http.StatusCreated).Text("token"))
	}
	writer, reader := publish("Writer"), publish("Reader")
	callers := []apptest.Client{through(writer, ada), through(writer, bob), through(reader, ada), ada, adaAgain, bob}

	for per, want := range map[string][]string{
		"person":       {ran, ran, refused, refused, refused, refused},
		"agent":        {ran, refused, ran, ran, refused, ran},
		"organization": {ran, refused, refused, refused, refused, refused},
	} {
		var guard string
		var fates []string
		w.withinOne("day", func() {
			guard = w.quota("*", 1, "day", per)
			fates = echoes(callers...)
		})
		assert.Equal(t, want, fates, per)
		ada.Delete(guard).Want(http.StatusNoContent)
	}
}

func TestACountOutlivesItsProcessAndAChangeOfTheLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var fates []string
	w.withinOne("day", func() {
		guard := w.quota("*", 1, "day", "person")
		first := w.AddProcess(app.Roles{API: true})
		fates = echoes(apptest.NewClient(t, first.ListenURL, w.Owner.Key))
		first.Stop()
		fates = append(fates, echoes(w.Owner)...)
		w.Owner.Patch(guard, JSON{"calls": 2}).Want(http.StatusOK)
		fates = append(fates, echoes(w.Owner, w.Owner)...)
	})
	assert.Equal(t, []string{ran, refused, ran, refused}, fates)
}
