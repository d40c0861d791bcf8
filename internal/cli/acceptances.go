package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"patchbay/internal/domain"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/tools"
)

var (
	ruleAcceptances = collection[tools.RuleAcceptance]{
		noun: "rule", path: "/me/rule-acceptances",
		id:       func(a tools.RuleAcceptance) string { return a.ID.String() },
		names:    func(tools.RuleAcceptance) []string { return nil },
		describe: func(a tools.RuleAcceptance) string { return a.PlaceName() },
	}
	guardAcceptances = collection[guards.GuardAcceptance]{
		noun: "guard", path: "/me/guard-acceptances",
		id:       func(a guards.GuardAcceptance) string { return a.ID.String() },
		names:    func(a guards.GuardAcceptance) []string { return []string{a.Name} },
		describe: func(a guards.GuardAcceptance) string { return "sends to " + a.SentTo },
	}
)

// findAcceptance looks only among the rules or guards that ask for the caller's acceptance, or have it.
func findAcceptance[Acceptance any](ctx context.Context, inv *invocation, among collection[Acceptance], nameOrID string) (found Acceptance, err error) {
	matches, err := among.matches(ctx, inv, nameOrID)
	if err != nil {
		return found, err
	}
	if len(matches) == 0 {
		return found, advise(fail("No %s %q asks for your acceptance.", among.noun, nameOrID), "See `%s %ss acceptances`.", inv.Program, among.noun)
	}
	return among.only(inv, matches, nameOrID)
}

// withdrawAcceptance deletes the acceptance at a path, and says what follows for the rule or guard with this title.
func (inv *invocation) withdrawAcceptance(ctx context.Context, path, title string, withdrawn any) error {
	if _, err := request[struct{}](ctx, inv, http.MethodDelete, path, nil); err != nil {
		return err
	}
	return inv.show(withdrawn, func() {
		inv.say("You don't accept %s. While it holds, its tools are withheld wherever the credential is your own.", title)
	})
}

func acceptedText(accepted bool) string {
	if accepted {
		return "yes"
	}
	return "no"
}

type ruleAcceptancesCommand struct{}

func (ruleAcceptancesCommand) Run(ctx context.Context, inv *invocation) error {
	names := inv.namers(ctx)
	return listing[tools.RuleAcceptance]{
		empty:  "No rule asks for your acceptance.",
		header: []string{"ID", "ACCEPTED", "SERVERS", "TOOLS", "FOR", "WHEN"},
		row: func(rule tools.RuleAcceptance) []string {
			words := names.reach(rule.Reach)
			return []string{rule.ID.String(), acceptedText(rule.Accepted), words.servers, words.tools, words.whom, summary(string(rule.When))}
		},
	}.showAll(ctx, inv, ruleAcceptances.path, nil)
}

type acceptRuleCommand struct {
	namedRule
	sureFlag
}

func (c acceptRuleCommand) Run(ctx context.Context, inv *invocation) error {
	rule, err := findAcceptance(ctx, inv, ruleAcceptances, c.ID.String())
	if err != nil {
		return err
	}
	// The terms go where the question does, so that redirecting the output can't hide them.
	words := inv.namers(ctx).reach(rule.Reach)
	inv.aside().details([][]string{{"Rule", rule.ID.String()}, {"Servers", words.servers}, {"Tools", words.tools}, {"For", words.whom}, {"When", string(rule.When)}})
	inv.note("Admins read the connection's name, the tool and the arguments of each call that it holds, also where the credential is your own.")
	if err := c.ask(ctx, inv, "Accept this rule?"); err != nil {
		return err
	}
	if _, err := request[struct{}](ctx, inv, http.MethodPut, ruleAcceptances.pathOf(rule), nil); err != nil {
		return err
	}
	rule.Accepted = true
	return inv.show(rule, func() { inv.say("Accepted the rule %s.", rule.ID) })
}

type withdrawRuleCommand struct{ namedRule }

func (c withdrawRuleCommand) Run(ctx context.Context, inv *invocation) error {
	rule, err := findAcceptance(ctx, inv, ruleAcceptances, c.ID.String())
	if err != nil {
		return err
	}
	rule.Accepted = false
	return inv.withdrawAcceptance(ctx, ruleAcceptances.pathOf(rule), "the rule "+rule.ID.String(), rule)
}

type guardAcceptancesCommand struct{}

func (guardAcceptancesCommand) Run(ctx context.Context, inv *invocation) error {
	names := inv.namers(ctx)
	return listing[guards.GuardAcceptance]{
		empty:  "No guard asks for your acceptance.",
		header: []string{"NAME", "ACCEPTED", "SERVERS", "TOOLS", "FOR", "READS", "SENT TO"},
		row: func(guard guards.GuardAcceptance) []string {
			words := names.reach(guard.Reach)
			return []string{guardAcceptances.nameOf(guard), acceptedText(guard.Accepted), words.servers, words.tools, words.whom, domain.Join(guard.On, " and "), guard.SentTo}
		},
	}.showAll(ctx, inv, guardAcceptances.path, nil)
}

type acceptGuardCommand struct {
	namedGuard
	sureFlag
}

func (c acceptGuardCommand) Run(ctx context.Context, inv *invocation) error {
	guard, err := findAcceptance(ctx, inv, guardAcceptances, c.Guard)
	if err != nil {
		return err
	}
	words := inv.namers(ctx).reach(guard.Reach)
	inv.aside().details([][]string{{"Guard", guard.ID.String()}, {"Name", guard.Name}, {"Servers", words.servers}, {"Tools", words.tools}, {"For", words.whom}})
	inv.note("Its webhook at %s reads the %s of these calls, also where the credential is your own.", guard.SentTo, domain.Join(guard.On, " and "))
	if err := c.ask(ctx, inv, "Accept this guard?"); err != nil {
		return err
	}
	// With sent_to, the API refuses if the webhook is no longer at the host that was shown.
	path := fmt.Sprintf("%s?sent_to=%s", guardAcceptances.pathOf(guard), url.QueryEscape(guard.SentTo))
	if _, err := request[struct{}](ctx, inv, http.MethodPut, path, nil); err != nil {
		return err
	}
	guard.Accepted = true
	return inv.show(guard, func() { inv.say("Accepted the guard %s.", guardAcceptances.nameOf(guard)) })
}

type withdrawGuardCommand struct{ namedGuard }

func (c withdrawGuardCommand) Run(ctx context.Context, inv *invocation) error {
	guard, err := findAcceptance(ctx, inv, guardAcceptances, c.Guard)
	if err != nil {
		return err
	}
	guard.Accepted = false
	return inv.withdrawAcceptance(ctx, guardAcceptances.pathOf(guard), "the guard "+guardAcceptances.nameOf(guard), guard)
}
