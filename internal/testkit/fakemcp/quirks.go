package fakemcp

import (
	"context"
	"net/http"
	"strings"
)

// ServerText is in every error that the fake writes, so a test can check that none is passed on.
const ServerText = "text-from-the-server"

// Quirk is a way in which real servers misbehave.
type Quirk string

// The quirks.
const (
	// DeadSession400 refuses an unknown session with 400 and -32000, not 404.
	DeadSession400 Quirk = "dead_session_400"
	// ForeignEndpoint announces an SSE message endpoint on another origin, which is the same server.
	ForeignEndpoint Quirk = "foreign_endpoint"
	// SignInPage answers everything with 200 and HTML.
	SignInPage Quirk = "sign_in_page"
	// BotChallenge answers everything with 403 and HTML.
	BotChallenge Quirk = "bot_challenge"
	// Garbage answers everything with broken JSON.
	Garbage Quirk = "garbage"
	// AsksClient sends a notification, a ping and a sampling request before each streamed tool list.
	AsksClient Quirk = "asks_client"

	// RepeatedCursor gives the first page and one cursor for ever.
	RepeatedCursor Quirk = "repeated_cursor"
	// EmptyLastCursor ends a list with an empty cursor.
	EmptyLastCursor Quirk = "empty_last_cursor"
	// EndlessPages always has a new cursor.
	EndlessPages Quirk = "endless_pages"

	// EndlessBody answers with JSON that never ends.
	EndlessBody Quirk = "endless_body"
	// EndlessEvent answers with a line of an event stream that never ends.
	EndlessEvent Quirk = "endless_event"
	// EndlessNotifications answers with notifications and no response.
	EndlessNotifications Quirk = "endless_notifications"

	// Discover404 answers server/discover with a plain 404.
	Discover404 Quirk = "discover_404"
	// Discover400 answers server/discover with a plain 400.
	Discover400 Quirk = "discover_400"
	// Discover500 answers server/discover with a plain 500.
	Discover500 Quirk = "discover_500"
	// DiscoverUnknownMethod answers server/discover with -32601.
	DiscoverUnknownMethod Quirk = "discover_unknown_method"
	// DiscoverEmpty answers server/discover with an empty result.
	DiscoverEmpty Quirk = "discover_empty"
	// DiscoverSilent never answers server/discover.
	DiscoverSilent Quirk = "discover_silent"
	// RefusesRevisionOnce answers the first server/discover with -32022, listing the revision asked for.
	RefusesRevisionOnce Quirk = "refuses_revision_once"
)

const (
	page         = "<!doctype html><title>" + ServerText + "</title>"
	notification = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"` + ServerText + `"}}`
)

// misbehave reports whether a quirk has answered the request.
func (x exchange) misbehave(ctx context.Context) bool {
	switch x.options.Quirk {
	case SignInPage:
		x.write(http.StatusOK, "text/html", page)
	case BotChallenge:
		x.write(http.StatusForbidden, "text/html", page)
	case Garbage:
		x.write(http.StatusOK, "application/json", "{\x00\xff"+ServerText)
	case EndlessBody:
		x.flood(ctx, "application/json", `{"result":"`, "x")
	case EndlessEvent:
		x.flood(ctx, "text/event-stream", "data: ", "x")
	case EndlessNotifications:
		// They are long, because short ones take many times as long to read up to the size limit.
		x.flood(ctx, "text/event-stream", "", event(strings.Replace(notification, ServerText, strings.Repeat(ServerText, 200), 1)))
	default:
		return x.Method == "server/discover" && x.mishandleDiscover(ctx)
	}
	return true
}

func (x exchange) mishandleDiscover(ctx context.Context) bool {
	switch x.options.Quirk {
	case Discover404:
		http.Error(x.w, ServerText, http.StatusNotFound)
	case Discover400:
		http.Error(x.w, ServerText, http.StatusBadRequest)
	case Discover500:
		http.Error(x.w, ServerText, http.StatusInternalServerError)
	case DiscoverUnknownMethod:
		x.reply(x.failure(-32601))
	case DiscoverEmpty:
		x.reply(x.success(""))
	case DiscoverSilent:
		<-ctx.Done()
	case RefusesRevisionOnce:
		if len(x.server.Calls(x.Method)) > 1 {
			return false
		}
		x.refuseRevision(Modern)
	default:
		return false
	}
	return true
}

func (x exchange) flood(ctx context.Context, contentType, opening, unit string) {
	x.write(http.StatusOK, contentType, opening)
	chunk := strings.Repeat(unit, 64<<10/len(unit))
	for open := true; open && ctx.Err() == nil; {
		open = x.send(chunk)
	}
}

// preamble returns the events that go before a streamed response.
func (x exchange) preamble() string {
	if x.options.Quirk != AsksClient || x.Method != "tools/list" {
		return ""
	}
	// The ping reuses the client's id: each side numbers its own requests.
	return event(notification) + event(`{"jsonrpc":"2.0","id":`+x.id()+`,"method":"ping"}`) +
		event(`{"jsonrpc":"2.0","id":"sample","method":"sampling/createMessage","params":{}}`)
}
