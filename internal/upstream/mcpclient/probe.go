package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"patchbay/internal/domain"
	"patchbay/internal/infra/rawjson"
	"patchbay/internal/infra/shares"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// defaultProbeTime bounds a probe without a deadline.
	defaultProbeTime   = 30 * time.Second
	maxProblems        = 100
	maxLabelBytes      = 128
	maxCapabilityBytes = 64 << 10
)

// Probe opens a session, lists what the server offers, and ends the session, all by
// ctx's deadline. The error is an *Error, or shares.ErrNoMemory.
func (c *Client) Probe(ctx context.Context, endpoint Endpoint) (Report, error) {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultProbeTime)
		defer cancel()
	}
	session, err := c.Open(ctx, endpoint)
	if err != nil {
		return endpoint.unlessRefused(Report{}, err)
	}
	defer session.Close(ctx)
	return endpoint.unlessRefused(session.list(ctx, session.current.Load(), endpoint.Memory))
}

// unlessRefused keeps a lack of room from passing for a fault of the server, or for an empty list.
func (e Endpoint) unlessRefused(report Report, err error) (Report, error) {
	if e.Memory != nil && e.Memory.Refused() {
		return Report{}, shares.ErrNoMemory
	}
	return report, err
}

// list fetches every list that the link's server has.
func (s *Session) list(ctx context.Context, l *link, memory *shares.Hold) (_ Report, err error) {
	p := prober{session: s, assertion: l.assertion, memory: memory, mask: s.latest.Load().mask, budget: maxListingBytes}
	report := Report{Tools: []Tool{}, Prompts: []json.RawMessage{}, Resources: []json.RawMessage{}, ResourceTemplates: []json.RawMessage{}}
	var offers struct {
		Tools     json.RawMessage `json:"tools"`
		Prompts   json.RawMessage `json:"prompts"`
		Resources json.RawMessage `json:"resources"`
	}
	rawjson.Decode(l.capabilities, &offers)
	if !rawjson.Absent(offers.Tools) {
		if report.Tools, err = p.listTools(ctx); err != nil {
			return Report{}, err
		}
	}

	// The other lists can't fail the probe, so they mustn't use up its time either.
	extras, cancelExtras := context.WithTimeout(ctx, shareOfTime(ctx, 2, maxRequestTime))
	defer cancelExtras()
	if !rawjson.Absent(offers.Prompts) {
		report.Prompts = p.listExtra(extras, promptList)
	}
	if !rawjson.Absent(offers.Resources) {
		report.Resources = p.listExtra(extras, resourceList)
		report.ResourceTemplates = p.listExtra(extras, templateList)
	}

	report.Transport, report.Revision = l.transport(), l.revision
	report.Server = ServerInfo{Name: p.label(l.server.Name), Version: p.label(l.server.Version)}
	report.Instructions = readInstructions(l.instructions, p.mask)
	report.Capabilities = json.RawMessage("{}")
	if capabilities, _ := validUnicode(p.mask.json(l.capabilities)); len(capabilities) <= maxCapabilityBytes {
		if _, flaw := parseObject(capabilities); flaw == "" {
			report.Capabilities = capabilities
		}
	}
	report.Problems = p.boundedProblems()
	return report, nil
}

// prober is the state of one probe.
type prober struct {
	session   *Session
	assertion *domain.Assertion
	memory    *shares.Hold
	mask      mask
	// budget is how many more bytes the server's lists may hold.
	budget int
	// itemProblems may be many. listProblems are few, and always reported.
	itemProblems, listProblems []Problem
}

// label makes a server's text short and safe to store.
func (p *prober) label(text string) string {
	return cut(storable(p.mask.text(text)), maxLabelBytes)
}

func (p *prober) noteTool(name string, kind ProblemKind, message string) {
	p.itemProblems = append(p.itemProblems, Problem{Tool: p.label(name), Kind: kind, Message: message})
}

func (p *prober) noteItem(name string, kind ProblemKind, message string) {
	p.itemProblems = append(p.itemProblems, Problem{Item: p.label(name), Kind: kind, Message: message})
}

// boundedProblems puts what was mended last, so that it can't crowd out what was lost.
func (p *prober) boundedProblems() []Problem {
	all, mended := append([]Problem{}, p.listProblems...), []Problem{}
	for _, problem := range p.itemProblems {
		if problem.Kind == ProblemMendedTool || problem.Kind == ProblemMendedItem {
			mended = append(mended, problem)
		} else {
			all = append(all, problem)
		}
	}
	all = append(all, mended...)
	if len(all) <= maxProblems {
		return all
	}
	more := Problem{Kind: ProblemMore, Message: fmt.Sprintf("There are %d more problems.", len(all)-maxProblems+1)}
	return append(all[:maxProblems-1], more)
}

// listExtra lists prompts, resources or templates, and notes a failure as a problem.
func (p *prober) listExtra(ctx context.Context, l list) []json.RawMessage {
	note := func(message string) {
		p.listProblems = append(p.listProblems, Problem{Kind: ProblemListingFailed, Message: message})
	}
	items, err := p.fetch(ctx, l)
	if err != nil {
		// Templates have no capability of their own, so a server may well not know the method.
		if failure, ok := errors.AsType[*Error](err); !ok || l != templateList || failure.rpcCode != mcp.METHOD_NOT_FOUND {
			note(fmt.Sprintf("The %s could not be listed. %s", l.noun, err))
		}
		return []json.RawMessage{}
	}
	return p.usableItems(l, items)
}
