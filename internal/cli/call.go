package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/policy/tools"
)

const maxArgumentBytes = 64 << 20

// toolAndArguments is the arguments of a command that describes a call.
type toolAndArguments struct {
	Tool      string `arg:"" help:"The server's own name for the tool."`
	Arguments string `arg:"" optional:"" default:"{}" help:"A JSON object, or - to read one from standard input."`
}

type callCommand struct {
	namedConnection
	toolAndArguments
	Set  bool          `help:"Call through a tool set. The first argument is then its slug, and the tool is named as the set lists it."`
	Wait time.Duration `default:"5m" help:"How long to wait for the result."`
}

// Validate is called by kong.
func (c callCommand) Validate() error { return waitFlag{c.Wait}.Validate() }

// toolResult is what is shown of a result as text.
type toolResult struct {
	Content []struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		MIMEType string `json:"mimeType"`
		URI      string `json:"uri"`
		Resource struct {
			URI  string `json:"uri"`
			Text string `json:"text"`
		} `json:"resource"`
	} `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
	Meta       struct {
		Approval struct {
			Status string            `json:"status"`
			ID     domain.ApprovalID `json:"approval_id"`
			URL    string            `json:"url"`
		} `json:"patchbay/approval"`
	} `json:"_meta"`
}

// awaitsApproval asks Patchbay too, because a server's result passes unchanged and could imitate the notice.
func (r toolResult) awaitsApproval(ctx context.Context, api *client) bool {
	if !r.IsError || r.Meta.Approval.Status != "awaiting_approval" {
		return false
	}
	_, err := get[struct{}](ctx, api, "/approvals/"+r.Meta.Approval.ID.String())
	return err == nil
}

func (c callCommand) Run(ctx context.Context, inv *invocation) error {
	arguments, err := c.readArguments(ctx, inv)
	if err != nil {
		return err
	}
	api, to, err := c.target(ctx, inv)
	if err != nil {
		return err
	}
	raw, err := c.send(ctx, inv, api, to, arguments)
	if err != nil {
		return err
	}
	var result toolResult
	if json.Unmarshal(raw, &result) != nil && !inv.json {
		return advise(fail("The tool ran, but its result is malformed."), "With --json, results are printed as they come.")
	}
	if result.awaitsApproval(ctx, api) {
		return cmp.Or(inv.show(raw, func() {}), advise(fail("A rule holds this call until someone approves it. It has not run."),
			"The approver answers at:\n  %s\nThen run the same command again.", printable(result.Meta.Approval.URL)))
	}
	if err := inv.show(raw, func() { inv.printContent(result) }); err != nil {
		return err
	}
	if result.IsError {
		return fail("The call of %s ended in an error.", c.Tool)
	}
	return nil
}

// callTarget is an endpoint of the gateway. Its connection is nil for a tool set.
type callTarget struct {
	path       string
	connection *connections.Connection
}

func (c callCommand) target(ctx context.Context, inv *invocation) (*client, callTarget, error) {
	if c.Set {
		slug := domain.Slug(c.Connection)
		if !slug.Valid() {
			return nil, callTarget{}, fail("With --set, the first argument is a tool set's slug: lowercase letters, digits and hyphens.")
		}
		api, err := inv.client(ctx)
		return api, callTarget{path: slug.Path()}, err
	}
	api, connection, err := c.find(ctx, inv)
	if err != nil {
		return nil, callTarget{}, err
	}
	return api, callTarget{"/mcp/connections/" + connection.ID.String(), &connection}, connection.RequireRemote()
}

// readText returns an argument, or for - all of standard input.
func (inv *invocation) readText(ctx context.Context, argument, what string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	piped, err := await(ctx, func() (domain.Secret, error) {
		read, err := io.ReadAll(io.LimitReader(inv.Stdin, maxArgumentBytes+1))
		return domain.NewSecret(string(read)), err
	})
	switch text := piped.Reveal(); {
	case err != nil:
		return "", fail("Could not read %s from standard input: %v.", what, err)
	case len(text) > maxArgumentBytes:
		return "", fail("Could not read %s: the input is longer than %d MiB.", what, maxArgumentBytes>>20)
	case !utf8.ValidString(text):
		return "", fail("Could not read %s: the input is not valid UTF-8.", what)
	default:
		return text, nil
	}
}

func (c toolAndArguments) readArguments(ctx context.Context, inv *invocation) (json.RawMessage, error) {
	text, err := inv.readText(ctx, c.Arguments, "the arguments")
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || !json.Valid([]byte(text)) {
		return nil, fail(`The arguments must be one JSON object, such as '{"query": "text"}'.`)
	}
	return json.RawMessage(text), nil
}

func (c callCommand) send(ctx context.Context, inv *invocation, api *client, to callTarget, arguments json.RawMessage) (json.RawMessage, error) {
	defer inv.progress("Calling " + c.Tool)()
	waiting, cancel := context.WithTimeout(ctx, c.Wait)
	defer cancel()
	result, err := api.callTool(waiting, to.path, c.Tool, arguments)
	switch {
	case err == nil:
		return result, nil
	case waiting.Err() != nil:
		return nil, fail("There is no result after %s. The tool may have run.", c.Wait)
	case isOutage(err):
		return nil, advise(err, "The tool may have run. Check before you call it again.")
	case to.connection == nil:
		return nil, err
	}
	return nil, cmp.Or(c.explainWithheld(ctx, inv, api, *to.connection), err)
}

// explainWithheld is nil unless Patchbay says that it withholds the tool.
func (c callCommand) explainWithheld(ctx context.Context, inv *invocation, api *client, connection connections.Connection) error {
	question := url.Values{"connection_id": {connection.ID.String()}, "tool": {c.Tool}}
	explanation, err := get[tools.Explanation](ctx, api, "/tools/explain?"+question.Encode())
	// Prefixes don't matter on one connection's endpoint.
	if withholds := err == nil && !explanation.Offered && orZero(explanation.Reason) != tools.ReasonPrefixCollision; !withholds {
		return nil
	}
	withheld := fail("The tool %s is not offered to you (%s). %s", c.Tool, orZero(explanation.Reason), explanation.Message)
	switch orZero(explanation.Reason) {
	case tools.ReasonPendingReview:
		return advise(withheld, "An owner or admin can run `%s review %s`.", inv.Program, c.Connection)
	case tools.ReasonNotGranted:
		return advise(withheld, "An owner or admin can run `%s review %s --approve %s --grant`.", inv.Program, c.Connection, shellWord(c.Tool))
	case tools.ReasonNotAccepted:
		if !explanation.GuardID.IsZero() {
			return advise(withheld, "To read and accept it, run `%s guards accept %s`.", inv.Program, explanation.GuardID)
		}
		return advise(withheld, "To read and accept it, run `%s rules accept %s`.", inv.Program, explanation.RuleID)
	case tools.ReasonUnknownTool:
		return advise(withheld, "See `%s tools %s`.", inv.Program, c.Connection)
	default:
		return withheld
	}
}

func (inv *invocation) printContent(result toolResult) {
	for _, item := range result.Content {
		if text := cmp.Or(item.Text, item.Resource.Text); text != "" || item.Type == "text" {
			inv.paragraphs("", text)
		} else {
			inv.say("[%s %s]", item.Type, cmp.Or(item.URI, item.Resource.URI, item.MIMEType))
		}
	}
	if len(result.Content) == 0 {
		inv.paragraphs("", string(result.Structured))
	}
}

// paragraphs prints a server's text with its line breaks and tabs, and nothing else that moves the cursor.
func (inv *invocation) paragraphs(indent, text string) {
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, cell := range cells {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(inv.Stdout, indent+strings.Join(cells, "\t"))
	}
}
