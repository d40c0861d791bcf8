//go:build processes && linux

package limits_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"patchbay/internal/app/apptest"
	"patchbay/internal/testkit"
)

func TestRequestBodies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	stranger := w.Owner.As("")

	t.Run("REST", func(t *testing.T) {
		groups := route{w.Owner, http.MethodPost, "/api/v1/groups", mediaJSON, nil}
		groups.want(t, strings.NewReader(sized(MiB, `{"kind":"team","name":"a"`, " ", `}`)), http.StatusCreated, "team")
		for zeros, words := range map[int]string{250_000 - 5: "The field", 250_000 - 4: "at most 250,000 keys"} {
			groups.want(t, strings.NewReader(`{"name":[0`+strings.Repeat(",0", zeros-1)+`]}`), http.StatusBadRequest, words)
		}
		groups.refusesPast(t, MiB, `{"name":"`, `"}`, http.StatusRequestEntityTooLarge, "larger than this route allows")
	})

	t.Run("registration", func(t *testing.T) {
		const start = `{"redirect_uris":["http://127.0.0.1/callback"],"padding":"`
		register := route{stranger, http.MethodPost, "/mcp/oauth/register", mediaJSON, nil}
		register.want(t, strings.NewReader(sized(64*KiB, start, "x", `"}`)), http.StatusCreated, "client_id")
		register.refusesPast(t, 64*KiB, start, `"}`, http.StatusBadRequest, "64 KiB")
	})

	t.Run("console form", func(t *testing.T) {
		page := stranger.For(t).Fetch("/sign-in")
		cookie, _, _ := strings.Cut(page.Header.Get("Set-Cookie"), ";")
		csrf := regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindSubmatch(page.Body)
		require.NotNil(t, csrf)
		start := fmt.Sprintf("csrf=%s&email=a@example.com&password=wrong&padding=", csrf[1])
		form := route{stranger, http.MethodPost, "/sign-in", mediaForm, []string{"Cookie: " + cookie}}
		form.want(t, strings.NewReader(sized(4*MiB, start, "x", "")), http.StatusUnauthorized, "a@example.com")
		form.refusesPast(t, 4*MiB, start, "", http.StatusBadRequest, "larger than 4 MiB")
	})

	t.Run("headers", func(t *testing.T) {
		// net/http allows 4 KiB more than it is told to.
		for size, status := range map[int]int{64 * KiB: http.StatusOK, 68 * KiB: http.StatusRequestHeaderFieldsTooLarge} {
			route{stranger, http.MethodGet, "/healthz", mediaJSON, []string{"Padding: " + strings.Repeat("x", size)}}.want(t, http.NoBody, status, "")
		}
	})
}

func TestDeliveries(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	trigger := w.Owner.Post("/triggers", JSON{"portal": "generic"}).Want(http.StatusCreated)
	for id, body := range map[string]string{
		"items":  sized(25*MiB, `{"items":[`, "{},", `0],"type":"large"}`),
		"fields": numbered(25*MiB, `{`, `"%x":0,`, `"type":"large"}`),
	} {
		var signed []string
		for name, values := range testkit.StandardWebhookHeader(t, trigger.Text("secret"), id, time.Now(), []byte(body)) {
			signed = append(signed, name+": "+values[0])
		}
		hook := route{w.Owner.As(""), http.MethodPost, "/hooks/" + trigger.Text("id"), mediaJSON, signed}
		hook.want(t, strings.NewReader(body), http.StatusOK, "fired")
		stored := w.Owner.Get("/triggers/" + trigger.Text("id") + "/deliveries/" + id)
		require.Equal(t, "large", stored.Text("payload.type"))
		hook.refusesPast(t, 25*MiB, `{"type":"`, `"}`, http.StatusRequestEntityTooLarge, "25 MiB at most")
	}
}

func TestImports(t *testing.T) {
	t.Parallel()
	const (
		inJSON = `{"mcpServers":{"a":{"command":"a"}},"other":`
		inTOML = "[mcp_servers.a]\ncommand = 'a'\n[other]\n"
	)
	servers := func(count int) string {
		var file strings.Builder
		for i := range count {
			fmt.Fprintf(&file, "[mcp_servers.s%d]\ncommand = 'c%d'\n", i, i)
		}
		return file.String()
	}
	w := newWorld(t, nil)
	for _, tc := range []struct{ name, file, refusal string }{
		{"4 MiB", sized(4*MiB, inJSON+`"`, "x", `"}`), ""},
		{"4 MiB that all needs escapes", sized(4*MiB, inTOML, "\n", ""), ""},
		{"a byte more", sized(4*MiB+1, inJSON+`"`, "x", `"}`), "at most 4 MiB"},
		{"200 servers", servers(200), ""},
		{"201 servers", servers(201), "at most 200 servers"},
		{"100 levels", inJSON + strings.Repeat("[", 99) + strings.Repeat("]", 99) + "}", ""},
		{"101 levels", inJSON + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "at most 100 levels"},
		{"200,000 JSON values", inJSON + "{" + strings.Repeat(`"a":0,`, 200_000-5) + `"a":0}}`, ""},
		{"a JSON value more", inJSON + "{" + strings.Repeat(`"a":0,`, 200_000-4) + `"a":0}}`, "200000 values"},
		{"20,000 parts of a TOML key", inTOML + "a" + strings.Repeat(".a", 20_000-5) + "=0", ""},
		{"a part more", inTOML + "a" + strings.Repeat(".a", 20_000-4) + "=0", "20000 values"},
		{"4 MiB of JSON values", sized(4*MiB, inJSON+"[", "0,", "0]}"), "values"},
		{"4 MiB of TOML values", sized(4*MiB, inTOML+"a=[", "0,", "0]"), "values"},
		{"4 MiB of one TOML key", sized(4*MiB, "[mcp_servers", ".a", "]"), "values"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			reply := w.Owner.For(t).Post(apptest.Personal+"/import", JSON{"content": tc.file, "dry_run": true})
			if tc.refusal != "" {
				requireRefusal(t, reply, http.StatusBadRequest, tc.refusal)
				return
			}
			require.Equal(t, "created", reply.Want(http.StatusOK).Text("servers.0.status"))
		})
	}
	upload := route{w.Owner, http.MethodPost, "/api/v1" + apptest.Personal + "/import", mediaJSON, nil}
	upload.want(t, strings.NewReader(sized(8*MiB, `{"content":[`, `{"":0},`, `0]}`)), http.StatusBadRequest, "at most 250,000 keys")
	upload.want(t, endless(`{"content":"`, "x"), http.StatusRequestEntityTooLarge, "larger than this route allows")
}
