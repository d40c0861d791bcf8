package mcpclient

import (
	"encoding/json"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"patchbay/internal/domain"
	"patchbay/internal/infra/rawjson"
)

// The extensions that Patchbay relays.
const (
	ExtensionTasks = "io.modelcontextprotocol/tasks"
	ExtensionApps  = "io.modelcontextprotocol/ui"
)

// allCapabilities is what a probe declares, because some servers list a tool only to a client that could use it.
var allCapabilities = json.RawMessage(`{"elicitation":{"form":{},"url":{}},"sampling":{"context":{},"tools":{}},"roots":{"listChanged":true},` +
	`"tasks":{"cancel":{},"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},` +
	`"extensions":{"` + ExtensionTasks + `":{},"` + ExtensionApps + `":{"mimeTypes":["text/html;profile=mcp-app"]}}}`)

// Relayable is the part of a client's capabilities that Patchbay can relay and that a connection's features allow.
func Relayable(capabilities json.RawMessage, features []domain.ClientFeature) json.RawMessage {
	if len(capabilities) <= len(rawjson.EmptyObject) {
		return rawjson.EmptyObject
	}
	allowed := func(name string) bool { return slices.Contains(features, domain.ClientFeature(name)) }
	var kept rawjson.Object
	for name, value := range rawjson.Members(capabilities) {
		switch name {
		case "experimental":
		case "extensions":
			value = membersWhere(value, func(name string) bool { return name == ExtensionTasks || name == ExtensionApps })
		case "tasks":
			// The list would show one server the tasks that the client runs for another.
			requests := membersWhere(rawjson.Get(value, "requests"), allowed)
			if value = rawjson.Set(rawjson.Remove(value, "list"), "requests", requests); requests == nil {
				continue
			}
		default:
			if !allowed(name) {
				continue
			}
		}
		kept.Add(name, value)
	}
	return kept.Bytes()
}

// membersWhere is nil if no member is kept.
func membersWhere(object json.RawMessage, keep func(name string) bool) (kept json.RawMessage) {
	for name, value := range rawjson.Members(object) {
		if keep(name) {
			kept = rawjson.Set(kept, name, value)
		}
	}
	return kept
}

// Declares reports whether a client with the capabilities serves a request.
func Declares(capabilities json.RawMessage, request ServerRequest) bool {
	has := func(path ...string) bool { return rawjson.IsObject(rawjson.Get(capabilities, path...)) }
	switch request.Method {
	case mcp.MethodSamplingCreateMessage:
		return has("sampling")
	case mcp.MethodListRoots:
		return has("roots")
	case mcp.MethodElicitationCreate:
		if rawjson.Text(rawjson.Get(request.Params, "mode")) == "url" {
			return has("elicitation", "url")
		}
		// An empty object means forms.
		return has("elicitation", "form") || has("elicitation") && !has("elicitation", "url")
	case mcp.MethodTasksGet, mcp.MethodTasksResult, mcp.MethodTasksCancel:
		return has("tasks")
	default:
		return false
	}
}

// Allows reports whether a connection's features let its server make a request.
func Allows(features []domain.ClientFeature, request ServerRequest) bool {
	return Declares(Relayable(allCapabilities, features), request)
}

// Variant has a bit for each feature that the capabilities declare. It is zero for a client that serves no request.
func Variant(capabilities json.RawMessage) (bits uint8) {
	for name := range rawjson.Members(capabilities) {
		if i := slices.Index(domain.ClientFeatures(), domain.ClientFeature(name)); i >= 0 {
			bits |= 1 << i
		}
	}
	return bits
}
