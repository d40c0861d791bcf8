package calls

import (
	"github.com/mark3labs/mcp-go/mcp"

	"patchbay/internal/infra/rawjson"
	"patchbay/internal/infra/tracing"
	"patchbay/internal/policy/detect"
)

// spared names the members that detection passes over. One with an entry of its own is spared only in those parts.
//
// They are the protocol's handles, which no model reads. A server's signed state looks like a secret, and is useless once redacted.
type spared map[string]spared

var (
	sparedInMeta    = spared{mcp.RelatedTaskMetaKey: {"taskId": nil}}
	sparedInResults = spared{"_meta": sparedInMeta}
	sparedInErrors  = spared{"code": nil}
	// sparedInProgress is for a result that asks for input, or says where a task stands.
	sparedInProgress = spared{"_meta": sparedInMeta, "requestState": nil, "taskId": nil, "task": {"taskId": nil}}
	sparedInParams   = spared{"_meta": sparedInMeta, "progressToken": nil, "taskId": nil, "requestId": nil, "elicitationId": nil}
	sparedInMessages = spared{"id": nil, "params": sparedInParams}

	// What describes the client is replaced on the way to the server.
	sparedInRequestMeta = spared{
		mcp.RelatedTaskMetaKey: {"taskId": nil}, "progressToken": nil, tracing.ParentKey: nil,
		mcp.MetaKeyProtocolVersion: nil, mcp.MetaKeyClientInfo: nil, mcp.MetaKeyClientCapabilities: nil,
	}
	sparedInRequests = spared{"_meta": sparedInRequestMeta, "name": nil, "requestState": nil, "taskId": nil}
	// A call's arguments have been through the chain.
	sparedInCalls = spared{"_meta": sparedInRequestMeta, "name": nil, "requestState": nil, "arguments": nil}
)

// searched are the parts of a value that aren't spared.
func (spare spared) searched(value []byte) detect.Parts {
	if spare == nil {
		return nil
	}
	return func(yield func(start, end int) bool) { spare.yieldSearched(value, 0, yield) }
}

// yieldSearched is searched for a value that begins at an offset. It reports whether to go on.
func (spare spared) yieldSearched(value []byte, offset int, yield func(start, end int) bool) bool {
	if !rawjson.IsObject(value) {
		return yield(offset, offset+len(value))
	}
	for name, at := range rawjson.Places(value) {
		within, listed := spare[name]
		if !listed && !yield(offset+at.Start, offset+at.End) ||
			within != nil && !within.yieldSearched(value[at.Value:at.End], offset+at.Value, yield) {
			return false
		}
	}
	return true
}
