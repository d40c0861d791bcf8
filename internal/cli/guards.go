package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"patchbay/internal/domain"
	"patchbay/internal/policy/guards"
)

type guardsCommand struct {
	List    listGuardsCommand   `cmd:"" default:"withargs" aliases:"ls" help:"List the guards that you manage."`
	Show    showGuardCommand    `cmd:"" help:"Show a guard."`
	Add     addGuardCommand     `cmd:"" aliases:"create" help:"Add a guard: detect, quota or webhook."`
	Edit    editGuardCommand    `cmd:"" help:"Change a guard's name or settings."`
	Enable  enableGuardCommand  `cmd:"" help:"Turn a guard on."`
	Disable disableGuardCommand `cmd:"" help:"Turn a guard off, and keep it."`
	Rotate  rotateGuardCommand  `cmd:"" help:"Replace a webhook's signing secret, and print the new one once."`
	Remove  removeGuardCommand  `cmd:"" aliases:"rm" help:"Delete a guard."`
	Test    testGuardCommand    `cmd:"" help:"Try detectors and regular expressions on a sample."`

	Acceptances guardAcceptancesCommand `cmd:"" help:"List the guards that ask for your acceptance."`
	Accept      acceptGuardCommand      `cmd:"" help:"Let a guard's webhook read calls that use your own credential."`
	Withdraw    withdrawGuardCommand    `cmd:"" help:"Withdraw your acceptance of a guard."`
}

// namedGuard is the argument of a command that works on one guard.
type namedGuard struct {
	Guard string `arg:"" name:"name-or-id" help:"The guard's name or id."`
}

func guardState(guard guards.Guard) string {
	if guard.IsEnabled {
		return "enabled"
	}
	return "disabled"
}

// guardTask says in a line what a guard does.
func guardTask(guard guards.Guard) string {
	switch guard.Kind {
	case guards.KindDetect:
		sought := domain.Join(guard.Detectors, ", ")
		if len(guard.Patterns) > 0 {
			if sought != "" {
				sought += ", "
			}
			sought += count(len(guard.Patterns), "regular expression")
		}
		return fmt.Sprintf("%s %s in %s", guard.Action, sought, domain.Join(guard.On, " and "))
	case guards.KindQuota:
		return fmt.Sprintf("admit %s per %s each %s", count(int(guard.Calls), "call"), guard.Per, guard.Period)
	case guards.KindWebhook:
		return fmt.Sprintf("send %s to %s; %s without an answer in %d ms", domain.Join(guard.On, " and "), guard.URL, guard.OnFailure, guard.TimeoutMS)
	}
	return string(guard.Kind)
}

type listGuardsCommand struct{ reachFilter }

func (c listGuardsCommand) Run(ctx context.Context, inv *invocation) error {
	filter, err := c.resolve(ctx, inv)
	if err != nil {
		return err
	}
	names := inv.namers(ctx)
	return listing[guards.Guard]{
		empty:  "No guards were found.",
		header: []string{"NAME", "STATE", "SERVERS", "TOOLS", "FOR", "FIRED", "DOES"},
		row: func(guard guards.Guard) []string {
			words := names.reach(guard.Reach)
			return []string{allGuards.nameOf(guard), guardState(guard), words.servers, words.tools, words.whom, numberText(&guard.Fired, ""), summary(guardTask(guard))}
		},
	}.showAll(ctx, inv, allGuards.path, filter)
}

type showGuardCommand struct{ namedGuard }

func (c showGuardCommand) Run(ctx context.Context, inv *invocation) error {
	guard, err := allGuards.find(ctx, inv, c.Guard)
	if err != nil {
		return err
	}
	return inv.show(guard, func() { inv.printGuard(ctx, guard) })
}

func (inv *invocation) printGuard(ctx context.Context, guard guards.Guard) {
	words := inv.namers(ctx).reach(guard.Reach)
	rows := [][]string{
		{"Guard", guard.ID.String()}, {"Name", guard.Name}, {"State", guardState(guard)}, {"Servers", words.servers}, {"Tools", words.tools}, {"For", words.whom},
		{"Matches", strconv.Itoa(guard.Matches)}, {"Fired", firedText(guard.Fired, guard.LastFiredAt)}, {"Does", guardTask(guard)},
	}
	for i, pattern := range guard.Patterns {
		rows = append(rows, []string{"pattern_" + strconv.Itoa(i+1), pattern})
	}
	inv.details(rows)
}

type enableGuardCommand struct{ namedGuard }

func (c enableGuardCommand) Run(ctx context.Context, inv *invocation) error {
	return c.switchTo(ctx, inv, true)
}

type disableGuardCommand struct{ namedGuard }

func (c disableGuardCommand) Run(ctx context.Context, inv *invocation) error {
	return c.switchTo(ctx, inv, false)
}

func (n namedGuard) switchTo(ctx context.Context, inv *invocation, enabled bool) error {
	guard, err := allGuards.find(ctx, inv, n.Guard)
	if err != nil {
		return err
	}
	if guard, err = request[guards.Guard](ctx, inv, http.MethodPatch, allGuards.pathOf(guard), guards.GuardChange{IsEnabled: domain.Some(enabled)}); err != nil {
		return err
	}
	return inv.show(guard, func() { inv.say("The guard %s is %s.", allGuards.nameOf(guard), guardState(guard)) })
}

type rotateGuardCommand struct {
	namedGuard
	yesFlag
}

func (c rotateGuardCommand) Run(ctx context.Context, inv *invocation) error {
	guard, err := allGuards.find(ctx, inv, c.Guard)
	if err != nil {
		return err
	}
	if err := c.ask(ctx, inv, "Replace the secret of the guard "+allGuards.nameOf(guard)+"?"); err != nil {
		return err
	}
	rotated, err := request[guards.GuardWithSecret](ctx, inv, http.MethodPost, allGuards.pathOf(guard)+"/rotate-secret", nil)
	if err != nil {
		return err
	}
	return inv.show(rotated, func() { inv.reveal(rotated.Secret) })
}

type removeGuardCommand struct {
	namedGuard
	sureFlag
}

func (c removeGuardCommand) Run(ctx context.Context, inv *invocation) error {
	guard, err := allGuards.find(ctx, inv, c.Guard)
	if err != nil {
		return err
	}
	name := allGuards.nameOf(guard)
	if err := c.delete(ctx, inv, allGuards.pathOf(guard), fmt.Sprintf("Delete the guard %s (%s)?", name, guardTask(guard))); err != nil {
		return err
	}
	return inv.show(guard, func() { inv.say("Removed the guard %s.", name) })
}
