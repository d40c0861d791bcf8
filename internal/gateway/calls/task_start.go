package calls

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"patchbay/internal/infra/rawjson"
	"patchbay/internal/upstream/mcpclient"
)

// A server's suggested pause between polls is kept within these bounds.
const (
	minPollPause = 50 * time.Millisecond
	maxPollPause = 5 * time.Second
)

// taskMode says who follows a task, should the server start one.
type taskMode int

const (
	// noTask is for any request but a call.
	noTask taskMode = iota
	clientFollows
	// gatewayFollows gives the client the result, as if there had been no task.
	gatewayFollows
)

// chooseTaskMode puts a call into the form in which the server's revision asks for a task.
func (f *forwarding) chooseTaskMode(call *mcpclient.Call) taskMode {
	if call.Method != mcp.MethodToolsCall {
		return noTask
	}
	modernServer := f.account.ProtocolVersion.Modern()
	if modernServer && f.from.Modern {
		return clientFollows
	}
	if !f.from.Modern && !f.wholeResult && mayHaveKey(call.Params, "task") && rawjson.Get(call.Params, "task") != nil {
		if modernServer {
			call.Params = rawjson.Remove(call.Params, "task")
			f.declareTasks()
		}
		return clientFollows
	}
	if f.from.Modern || f.wholeResult {
		call.Params = rawjson.Remove(call.Params, "task")
	}
	if !modernServer && f.offer.NeedsTask && (f.from.Modern || f.wholeResult) {
		call.Params = rawjson.Set(call.Params, "task", rawjson.EmptyObject)
	}
	return gatewayFollows
}

// declareTasks declares the tasks extension for an older client, and reports whether that is new.
func (f *forwarding) declareTasks() bool {
	if (Client{Capabilities: f.capabilities}).RunsTasks() {
		return false
	}
	f.capabilities = rawjson.SetPath(f.capabilities, []string{"extensions", mcpclient.ExtensionTasks}, rawjson.EmptyObject)
	return true
}

func demandsTasks(reply mcpclient.Reply) bool {
	return reply.Error != nil && gjson.GetBytes(reply.Error, "code").Int() == mcp.MISSING_REQUIRED_CLIENT_CAPABILITY &&
		rawjson.Get(reply.Error, "data", "requiredCapabilities", "extensions", mcpclient.ExtensionTasks) != nil
}

// followTask returns a reply that starts no task as it is.
func (f *forwarding) followTask(ctx context.Context, mode taskMode, kind mcp.ResultType, reply mcpclient.Reply) (mcpclient.Reply, error) {
	task := reply.Result
	switch {
	case mode == noTask, kind == mcp.ResultTypeComplete:
		return reply, nil
	case kind != resultTask:
		task = rawjson.Get(reply.Result, "task")
	}
	id := rawjson.Text(rawjson.Get(task, "taskId"))
	if id == "" {
		return reply, nil
	}
	f.started = true
	if mode == gatewayFollows {
		reply, err := f.awaitTask(ctx, id)
		if err != nil {
			// Nobody else knows the task.
			cancelling, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
			defer cancel()
			failed := f.receipt
			_, _ = f.do(cancelling, taskCall(mcp.MethodTasksCancel, id))
			f.receipt = failed
		}
		reply.Result = withoutRelatedTask(reply.Result)
		return reply, err
	}
	if err := f.storeTask(ctx, id); err != nil {
		return mcpclient.Reply{}, err
	}
	f.pending = true
	switch task = f.access.exposeTask(f.server, task); {
	case kind != resultTask:
		reply.Result = rawjson.Set(reply.Result, "task", task)
	case f.from.Modern:
		reply.Result = task
	default:
		reply.Result = rawjson.Set(nil, "task", olderTask(task))
	}
	return reply, nil
}

func taskCall(method mcp.MCPMethod, id string) mcpclient.Call {
	return mcpclient.Call{Method: method, Params: rawjson.Set(nil, "taskId", rawjson.Quote(id))}
}

// awaitTask returns a task's result as the reply to the call that started it.
func (f *forwarding) awaitTask(ctx context.Context, id string) (mcpclient.Reply, error) {
	if !f.account.ProtocolVersion.Modern() {
		return f.do(ctx, taskCall(mcp.MethodTasksResult, id))
	}
	answered := map[string]bool{}
	for {
		reply, err := f.do(ctx, taskCall(mcp.MethodTasksGet, id))
		if err != nil || reply.Error != nil {
			return reply, err
		}
		task := reply.Result
		switch f.taskOutcome = endOf(task); mcp.TaskStatus(rawjson.Text(rawjson.Get(task, "status"))) {
		case mcp.TaskStatusCompleted:
			reply.Result = rawjson.Get(task, "result")
			return reply, nil
		case mcp.TaskStatusFailed:
			if failure := rawjson.Get(task, "error"); rawjson.IsObject(failure) {
				return mcpclient.Reply{Error: failure}, nil
			}
			return mcpclient.ErrorReply(mcp.INTERNAL_ERROR, "The task failed."), nil
		case mcp.TaskStatusCancelled:
			return mcpclient.ErrorReply(mcp.INTERNAL_ERROR, "The task was cancelled."), nil
		default:
		}
		if err := f.answerTask(ctx, id, rawjson.Get(task, "inputRequests"), answered); err != nil {
			return mcpclient.Reply{}, err
		}
		pause(ctx, min(max(time.Duration(gjson.GetBytes(task, "pollIntervalMs").Int())*time.Millisecond, minPollPause), maxPollPause))
		if err := f.readmit(ctx); err != nil {
			return mcpclient.Reply{}, err
		}
	}
}

// answerTask asks the client those of a task's requests that are new. A server may list one again after its answer.
func (f *forwarding) answerTask(ctx context.Context, id string, requests json.RawMessage, answered map[string]bool) error {
	var fresh rawjson.Object
	for key, request := range rawjson.Members(requests) {
		if answered[key] {
			continue
		}
		if !f.started {
			// The client has asked for this task's result, and its revision names the task in each request.
			request = rawjson.SetPath(request, append([]string{"params"}, relatedTask...), rawjson.Quote(id))
		}
		fresh.Add(key, request)
		answered[key] = true
	}
	responses, err := f.askAll(ctx, fresh.Bytes())
	if err != nil || responses == nil {
		return err
	}
	// A person can take long to answer.
	if err := f.readmit(ctx); err != nil {
		return err
	}
	update := taskCall(mcpclient.MethodTasksUpdate, id)
	update.Params = rawjson.Set(update.Params, "inputResponses", responses)
	reply, err := f.do(ctx, update)
	if err == nil && reply.Error != nil {
		return inputFailure("The server refused the client's input to its task.")
	}
	return err
}
