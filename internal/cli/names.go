package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"patchbay/internal/agents"
	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/identity"
	"patchbay/internal/policy/guards"
)

// collection is a list in the API whose things people call by name.
type collection[Thing any] struct {
	noun, path string
	id         func(Thing) string
	// names are all that a thing answers to. The first that isn't empty is the one to show.
	names func(Thing) []string
	// describe tells apart things that share a name.
	describe func(Thing) string
}

var (
	allAgents = collection[agents.Agent]{
		noun: "agent", path: "/agents",
		id:       func(a agents.Agent) string { return a.ID.String() },
		names:    func(a agents.Agent) []string { return []string{a.Name} },
		describe: func(a agents.Agent) string { return "created " + ago(a.CreatedAt) },
	}
	allGroups = collection[identity.Group]{
		noun: "group", path: "/groups",
		id:       func(g identity.Group) string { return g.ID.String() },
		names:    func(g identity.Group) []string { return []string{g.Name} },
		describe: func(g identity.Group) string { return string(g.Kind) },
	}
	allGuards = collection[guards.Guard]{
		noun: "guard", path: "/guards",
		id:       func(g guards.Guard) string { return g.ID.String() },
		names:    func(g guards.Guard) []string { return []string{g.Name} },
		describe: func(g guards.Guard) string { return fmt.Sprintf("%s  created %s", g.Kind, ago(g.CreatedAt)) },
	}
	allMembers = collection[identity.Member]{
		noun: "member", path: "/members",
		id:    func(m identity.Member) string { return m.ID.String() },
		names: func(m identity.Member) []string { return []string{m.Name, orZero(m.Email), orZero(m.ExternalID)} },
		describe: func(m identity.Member) string {
			return fmt.Sprintf("%s  %s  joined %s", orZero(m.Email), m.Role, ago(m.JoinedAt))
		},
	}
)

func (c collection[Thing]) pathOf(thing Thing) string { return c.path + "/" + c.id(thing) }

func (c collection[Thing]) nameOf(thing Thing) string {
	return cmp.Or(cmp.Or(c.names(thing)...), c.id(thing))
}

func (c collection[Thing]) find(ctx context.Context, inv *invocation, nameOrID string) (found Thing, err error) {
	matches, err := c.matches(ctx, inv, nameOrID)
	if err != nil {
		return found, err
	}
	return c.only(inv, matches, nameOrID)
}

func (c collection[Thing]) matches(ctx context.Context, inv *invocation, nameOrID string) ([]Thing, error) {
	all, err := requestAll[Thing](ctx, inv, c.path)
	if err != nil {
		return nil, err
	}
	// An id comes first, because anyone could take another's id as their name.
	if i := slices.IndexFunc(all, func(thing Thing) bool { return strings.EqualFold(c.id(thing), nameOrID) }); i >= 0 {
		return all[i : i+1], nil
	}
	return slices.DeleteFunc(all, func(thing Thing) bool { return nameOrID == "" || !slices.Contains(c.names(thing), nameOrID) }), nil
}

func (c collection[Thing]) only(inv *invocation, matches []Thing, nameOrID string) (Thing, error) {
	return only(matches, c.noun, nameOrID, inv.Program+" "+c.noun+"s list", func(thing Thing) string { return c.id(thing) + "  " + c.describe(thing) })
}

// namer reads the collection when it is first asked for a name.
func (c collection[Thing]) namer(ctx context.Context, inv *invocation) namer {
	return newNamer(func() ([]Thing, error) { return requestAll[Thing](ctx, inv, c.path) }, c.id, c.nameOf)
}

// shownID is an id of any kind.
type shownID interface {
	fmt.Stringer
	IsZero() bool
}

// namer gives the name for an id, and nothing for no id. What is gone or can't be read goes by its id.
type namer func(shownID) string

func newNamer[Thing any](read func() ([]Thing, error), idOf, nameOf func(Thing) string) namer {
	var known map[string]string
	return func(id shownID) string {
		if id.IsZero() {
			return ""
		}
		if known == nil {
			known = map[string]string{}
			all, _ := read()
			for _, thing := range all {
				known[idOf(thing)] = nameOf(thing)
			}
		}
		return cmp.Or(known[id.String()], id.String())
	}
}

// namers put names in place of the ids in what a command prints.
type namers struct{ connection, member, group, agent, guard namer }

func (inv *invocation) namers(ctx context.Context) namers {
	readConnections := func() ([]connections.Connection, error) {
		api, err := inv.client(ctx)
		if err != nil {
			return nil, err
		}
		return api.connections(ctx, nil)
	}
	return namers{
		connection: newNamer(readConnections, func(c connections.Connection) string { return c.ID.String() }, func(c connections.Connection) string { return c.Name }),
		member:     allMembers.namer(ctx, inv),
		group:      allGroups.namer(ctx, inv),
		agent:      allAgents.namer(ctx, inv),
		guard:      allGuards.namer(ctx, inv),
	}
}

// resolver turns the names in a command's flags into ids, and keeps the first error.
// A flag is nil if it wasn't given. An empty one names nothing, so that an unset variable widens no rule or filter.
type resolver struct {
	inv *invocation
	err error
}

func (r *resolver) connection(ctx context.Context, flag *string) domain.ConnectionID {
	return resolveFlag(r, flag, func(name string) (domain.ConnectionID, error) {
		_, found, err := namedConnection{name}.find(ctx, r.inv)
		return found.ID, err
	})
}

func (r *resolver) member(ctx context.Context, flag *string) domain.UserID {
	return resolveFlag(r, flag, func(name string) (domain.UserID, error) {
		found, err := allMembers.find(ctx, r.inv, name)
		return found.ID, err
	})
}

func (r *resolver) group(ctx context.Context, flag *string) domain.GroupID {
	return resolveFlag(r, flag, func(name string) (domain.GroupID, error) {
		found, err := allGroups.find(ctx, r.inv, name)
		return found.ID, err
	})
}

func (r *resolver) agent(ctx context.Context, flag *string) domain.AgentID {
	return resolveFlag(r, flag, func(name string) (domain.AgentID, error) {
		found, err := allAgents.find(ctx, r.inv, name)
		return found.ID, err
	})
}

// resolveFlag takes an id as it is, since logs also hold those of things that are gone.
func resolveFlag[Kind any](r *resolver, flag *string, find func(string) (domain.ID[Kind], error)) (id domain.ID[Kind]) {
	if flag == nil || r.err != nil {
		return id
	}
	if id, err := domain.ParseID[domain.ID[Kind]](*flag); err == nil && !id.IsZero() && strings.EqualFold(id.String(), *flag) {
		return id
	}
	id, r.err = find(*flag)
	return id
}
