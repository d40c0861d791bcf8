package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"patchbay/internal/agents"
	"patchbay/internal/domain"
)

type agentsCommand struct {
	List     listAgentsCommand    `cmd:"" default:"withargs" aliases:"ls" help:"List agents."`
	Show     showAgentCommand     `cmd:"" help:"Show an agent and its draft."`
	Add      addAgentCommand      `cmd:"" aliases:"create" help:"Add an agent as a draft."`
	Rename   renameAgentCommand   `cmd:"" help:"Rename an agent."`
	Bind     bindServerCommand    `cmd:"" help:"Put a server in the draft, or replace what the draft takes from it."`
	Unbind   unbindServerCommand  `cmd:"" help:"Take a server out of the draft."`
	Publish  publishAgentCommand  `cmd:"" help:"Publish the draft as the version for new runs."`
	Versions agentVersionsCommand `cmd:"" help:"List an agent's published versions."`
	Remove   removeAgentCommand   `cmd:"" aliases:"rm" help:"Delete an agent with its rules, guards and runs."`
}

// namedAgent is the argument of a command that works on one agent.
type namedAgent struct {
	Agent string `arg:"" help:"The agent's name or id."`
}

func (n namers) server(binding agents.Binding) string {
	return cmp.Or(n.connection(binding.ConnectionID), binding.CatalogKey)
}

func (n namers) servers(bindings []agents.Binding) string {
	return summary(joinNames(bindings, n.server))
}

func (n namers) usersOf(agent agents.Agent) string {
	return cmp.Or(joinNames(agent.GroupIDs, func(id domain.GroupID) string { return n.group(id) }), "everyone")
}

func joinNames[Thing any](things []Thing, nameOf func(Thing) string) string {
	names := make([]string, len(things))
	for i, thing := range things {
		names[i] = nameOf(thing)
	}
	return strings.Join(names, ", ")
}

func publishedText(agent agents.Agent) string {
	if agent.PublishedVersion == nil {
		return "never"
	}
	return "version " + strconv.Itoa(*agent.PublishedVersion)
}

func (inv *invocation) showAgent(ctx context.Context, agent agents.Agent) error {
	return inv.show(agent, func() {
		names := inv.namers(ctx)
		inv.details([][]string{
			{"Agent", agent.ID.String()}, {"Name", agent.Name}, {"Slug", string(orZero(agent.Slug))}, {"For", names.usersOf(agent)}, {"Published", publishedText(agent)},
		})
		inv.say("")
		listing[agents.Binding]{
			empty:  "The draft has no servers.",
			header: []string{"DRAFT'S SERVER", "ACCOUNT", "PROMPTS AND RESOURCES", "TOOLS"},
			row: func(binding agents.Binding) []string {
				content, allowed := "no", "all"
				if binding.Content {
					content = "yes"
				}
				if !binding.OffersAll() {
					allowed = strings.Join(binding.AllowedTools, ", ")
				}
				return []string{names.server(binding), string(binding.Account), content, allowed}
			},
		}.printTable(inv, agent.MCPServers)
	})
}

// changeAgent sends a request about an agent, unless someone else has changed that since it was read.
func (inv *invocation) changeAgent(ctx context.Context, read agents.Agent, method, action string, body any) (agents.Agent, error) {
	api, err := inv.client(ctx)
	if err != nil {
		return read, err
	}
	changed, _, err := exchange[agents.Agent](ctx, api, method, allAgents.pathOf(read)+action, http.Header{"If-Match": {read.Revision.ETag()}}, body)
	if isRefusal(err, http.StatusPreconditionFailed) {
		err = advise(fail("Someone changed the agent %s in the meantime, so nothing was done.", read.Name), "Run the command again.")
	}
	return changed, err
}

type listAgentsCommand struct{}

func (listAgentsCommand) Run(ctx context.Context, inv *invocation) error {
	names := inv.namers(ctx)
	return listing[agents.Agent]{
		empty:  "There are no agents.",
		header: []string{"NAME", "SLUG", "PUBLISHED", "FOR", "DRAFT'S SERVERS"},
		row: func(agent agents.Agent) []string {
			return []string{agent.Name, string(orZero(agent.Slug)), publishedText(agent), summary(names.usersOf(agent)), names.servers(agent.MCPServers)}
		},
	}.showAll(ctx, inv, allAgents.path, nil)
}

type showAgentCommand struct{ namedAgent }

func (c showAgentCommand) Run(ctx context.Context, inv *invocation) error {
	agent, err := allAgents.find(ctx, inv, c.Agent)
	if err != nil {
		return err
	}
	return inv.showAgent(ctx, agent)
}

type addAgentCommand struct {
	Name  string       `arg:"" help:"The agent's name."`
	Slug  *domain.Slug `placeholder:"SLUG" help:"Also serve the published version as a tool set, at /mcp/agents/SLUG."`
	Group []string     `sep:"none" placeholder:"NAME-OR-ID" help:"Let only this group's members use it. Repeatable."`
}

func (c addAgentCommand) Run(ctx context.Context, inv *invocation) error {
	ids, wanted := resolver{inv: inv}, agents.NewAgent{Name: c.Name, Slug: c.Slug}
	for _, group := range c.Group {
		wanted.GroupIDs = append(wanted.GroupIDs, ids.group(ctx, &group))
	}
	if ids.err != nil {
		return ids.err
	}
	agent, err := request[agents.Agent](ctx, inv, http.MethodPost, allAgents.path, wanted)
	if err != nil {
		return err
	}
	return inv.showAgent(ctx, agent)
}

type renameAgentCommand struct {
	namedAgent
	Name string `arg:"" help:"Its new name."`
}

func (c renameAgentCommand) Run(ctx context.Context, inv *invocation) error {
	agent, err := allAgents.find(ctx, inv, c.Agent)
	if err != nil {
		return err
	}
	renamed, err := inv.changeAgent(ctx, agent, http.MethodPatch, "", agents.AgentPatch{Name: domain.Some(c.Name)})
	if err != nil {
		return err
	}
	return inv.show(renamed, func() { inv.say("Renamed the agent %s to %s.", agent.Name, renamed.Name) })
}

// boundServer is the arguments of a command that changes one server of a draft.
type boundServer struct {
	namedAgent
	Server   string `arg:"" help:"A shared connection's name or id, or with --personal a catalog key."`
	Personal bool   `help:"Mean each speaker's own connection to that catalog entry."`
}

// edit gives change the draft's servers, this one, and its place among them or else -1.
func (b boundServer) edit(ctx context.Context, inv *invocation, change func(draft []agents.Binding, server agents.Binding, place int) ([]agents.Binding, error)) error {
	agent, err := allAgents.find(ctx, inv, b.Agent)
	if err != nil {
		return err
	}
	ids, server := resolver{inv: inv}, agents.Binding{Account: agents.AccountPersonal, CatalogKey: b.Server}
	if !b.Personal {
		server = agents.Binding{Account: agents.AccountOrganization, ConnectionID: ids.connection(ctx, &b.Server)}
	}
	if ids.err != nil {
		return ids.err
	}
	draft, err := change(agent.MCPServers, server, slices.IndexFunc(agent.MCPServers, func(bound agents.Binding) bool {
		return bound.ConnectionID == server.ConnectionID && bound.CatalogKey == server.CatalogKey
	}))
	if err != nil {
		return err
	}
	if agent, err = inv.changeAgent(ctx, agent, http.MethodPatch, "", agents.AgentPatch{MCPServers: domain.Some(draft)}); err != nil {
		return err
	}
	defer inv.note("The draft takes effect with `%s agents publish %s`.", inv.Program, shellWord(b.Agent))
	return inv.showAgent(ctx, agent)
}

type bindServerCommand struct {
	boundServer
	Tool    []string `sep:"none" placeholder:"NAME" help:"Give it only this tool. Repeatable; the default is all."`
	Content bool     `help:"Also give it the server's prompts and resources."`
}

func (c bindServerCommand) Run(ctx context.Context, inv *invocation) error {
	return c.edit(ctx, inv, func(draft []agents.Binding, server agents.Binding, place int) ([]agents.Binding, error) {
		server.AllowedTools, server.Content = c.Tool, c.Content
		if place < 0 {
			return append(draft, server), nil
		}
		return slices.Replace(draft, place, place+1, server), nil
	})
}

type unbindServerCommand struct{ boundServer }

func (c unbindServerCommand) Run(ctx context.Context, inv *invocation) error {
	return c.edit(ctx, inv, func(draft []agents.Binding, _ agents.Binding, place int) ([]agents.Binding, error) {
		if place < 0 {
			return nil, advise(fail("The draft has no server %q.", c.Server), "See `%s agents show %s`.", inv.Program, shellWord(c.Agent))
		}
		return slices.Delete(draft, place, place+1), nil
	})
}

type publishAgentCommand struct{ namedAgent }

func (c publishAgentCommand) Run(ctx context.Context, inv *invocation) error {
	agent, err := allAgents.find(ctx, inv, c.Agent)
	if err != nil {
		return err
	}
	if agent, err = inv.changeAgent(ctx, agent, http.MethodPost, "/publish", nil); err != nil {
		return err
	}
	return inv.show(agent, func() {
		inv.say("New runs of %s use %s, with %s.", agent.Name, publishedText(agent), cmp.Or(inv.namers(ctx).servers(agent.MCPServers), "no servers"))
	})
}

type agentVersionsCommand struct{ namedAgent }

func (c agentVersionsCommand) Run(ctx context.Context, inv *invocation) error {
	agent, err := allAgents.find(ctx, inv, c.Agent)
	if err != nil {
		return err
	}
	names := inv.namers(ctx)
	return listing[agents.Version]{
		empty:  agent.Name + " has never been published.",
		header: []string{"VERSION", "PUBLISHED", "SERVERS"},
		row: func(v agents.Version) []string {
			return []string{strconv.Itoa(v.Version), timeText(v.PublishedAt), names.servers(v.MCPServers)}
		},
	}.showAll(ctx, inv, allAgents.pathOf(agent)+"/versions", nil)
}

type removeAgentCommand struct {
	namedAgent
	sureFlag
}

func (c removeAgentCommand) Run(ctx context.Context, inv *invocation) error {
	agent, err := allAgents.find(ctx, inv, c.Agent)
	if err != nil {
		return err
	}
	if err := c.ask(ctx, inv, "Delete the agent "+agent.Name+", with its versions, its runs and the rules and guards that name it?"); err != nil {
		return err
	}
	if _, err := inv.changeAgent(ctx, agent, http.MethodDelete, "", nil); err != nil {
		return err
	}
	return inv.show(agent, func() { inv.say("Removed the agent %s.", agent.Name) })
}
