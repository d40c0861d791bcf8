package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"patchbay/internal/domain"
	"patchbay/internal/policy/conditions"
	"patchbay/internal/policy/tools"
)

const rulesPath = "/tool-rules"

type rulesCommand struct {
	List   listRulesCommand  `cmd:"" default:"withargs" aliases:"ls" help:"List the rules that you manage."`
	Show   showRuleCommand   `cmd:"" help:"Show a rule."`
	Add    addRuleCommand    `cmd:"" aliases:"create" help:"Allow tools, deny them, or make their calls need approval."`
	Remove removeRuleCommand `cmd:"" aliases:"rm" help:"Delete a rule."`
	Test   testRulesCommand  `cmd:"" help:"See what the rules say of a call, without making it."`

	Acceptances ruleAcceptancesCommand `cmd:"" help:"List the rules that ask for your acceptance."`
	Accept      acceptRuleCommand      `cmd:"" help:"Let admins read the calls that a rule holds, although the credential is your own."`
	Withdraw    withdrawRuleCommand    `cmd:"" help:"Withdraw your acceptance of a rule."`
}

// namedRule is the argument of a command that works on one rule.
type namedRule struct {
	ID domain.RuleID `arg:"" name:"id" help:"The rule's id."`
}

func (n namedRule) path() string { return rulesPath + "/" + n.ID.String() }

func effectOf(rule tools.Rule) string {
	if rule.AdminApproval {
		return "ask an admin"
	}
	return string(rule.Effect)
}

func matchesOf(rule tools.Rule) string {
	if rule.Warning != "" {
		return fmt.Sprintf("%d (%s)", rule.Matches, rule.Warning)
	}
	return strconv.Itoa(rule.Matches)
}

func (n namers) rule(rule tools.Rule) string {
	words := effectOf(rule) + ": " + n.reach(rule.Request().Reach).String()
	if rule.When != "" {
		words += " when " + string(rule.When)
	}
	return words
}

type listRulesCommand struct{ reachFilter }

func (c listRulesCommand) Run(ctx context.Context, inv *invocation) error {
	filter, err := c.resolve(ctx, inv)
	if err != nil {
		return err
	}
	names := inv.namers(ctx)
	return listing[tools.Rule]{
		empty:  "No rules were found.",
		header: []string{"ID", "EFFECT", "SERVERS", "TOOLS", "FOR", "MATCHES", "WHEN"},
		row: func(rule tools.Rule) []string {
			words := names.reach(rule.Request().Reach)
			return []string{rule.ID.String(), effectOf(rule), words.servers, words.tools, words.whom, matchesOf(rule), summary(string(rule.When))}
		},
	}.showAll(ctx, inv, rulesPath, filter)
}

type showRuleCommand struct{ namedRule }

func (c showRuleCommand) Run(ctx context.Context, inv *invocation) error {
	rule, err := request[tools.Rule](ctx, inv, http.MethodGet, c.path(), nil)
	if err != nil {
		return err
	}
	return inv.showRule(ctx, rule)
}

func (inv *invocation) showRule(ctx context.Context, rule tools.Rule) error {
	return inv.show(rule, func() {
		words := inv.namers(ctx).reach(rule.Request().Reach)
		inv.details([][]string{
			{"Rule", rule.ID.String()}, {"Effect", effectOf(rule)}, {"Servers", words.servers}, {"Tools", words.tools}, {"For", words.whom},
			{"When", string(rule.When)}, {"Matches", matchesOf(rule)}, {"Fired", firedText(rule.Fired, rule.LastFiredAt)}, {"Created", timeText(rule.CreatedAt)},
		})
	})
}

type addRuleCommand struct {
	Effect        tools.Effect    `arg:"" enum:"allow,deny,ask" help:"allow, deny or ask."`
	When          conditions.Text `placeholder:"CONDITION" help:"For deny or ask: hold only for calls of which this is true, such as 'args.amount > 100'."`
	AdminApproval bool            `help:"For ask: an owner or admin answers, not the person acted for."`
	reachFlags
}

func (c addRuleCommand) Run(ctx context.Context, inv *invocation) error {
	where, err := c.resolve(ctx, inv)
	if err != nil {
		return err
	}
	rule, err := request[tools.Rule](ctx, inv, http.MethodPost, rulesPath,
		tools.NewRule{Reach: where, RuleTerms: tools.RuleTerms{Effect: c.Effect, AdminApproval: c.AdminApproval, When: c.When}})
	if err != nil {
		return err
	}
	return inv.showRule(ctx, rule)
}

type removeRuleCommand struct {
	namedRule
	sureFlag
}

func (c removeRuleCommand) Run(ctx context.Context, inv *invocation) error {
	rule, err := request[tools.Rule](ctx, inv, http.MethodGet, c.path(), nil)
	if err != nil {
		return err
	}
	words := inv.namers(ctx).rule(rule)
	if err := c.delete(ctx, inv, c.path(), "Delete the rule ("+words+")?"); err != nil {
		return err
	}
	return inv.show(rule, func() { inv.say("Removed the rule (%s).", words) })
}

type testRulesCommand struct {
	namedConnection
	toolAndArguments
	Member *string `placeholder:"NAME-OR-ID" help:"Decide for another member."`
	Agent  *string `placeholder:"NAME-OR-ID" help:"Decide for a run of this agent."`
}

func (c testRulesCommand) Run(ctx context.Context, inv *invocation) error {
	arguments, err := c.readArguments(ctx, inv)
	if err != nil {
		return err
	}
	ids := resolver{inv: inv}
	sample := tools.SampleCall{
		ConnectionID: ids.connection(ctx, &c.Connection), Tool: c.Tool, Arguments: arguments,
		UserID: ids.member(ctx, c.Member), AgentID: ids.agent(ctx, c.Agent),
	}
	if ids.err != nil {
		return ids.err
	}
	decision, err := request[tools.CallDecision](ctx, inv, http.MethodPost, rulesPath+"/test", sample)
	if err != nil {
		return err
	}
	return inv.show(decision, func() {
		rule := idText(decision.RuleID)
		if decision.Rule != nil {
			rule = fmt.Sprintf("%s (%s)", decision.Rule.ID, inv.namers(ctx).rule(*decision.Rule))
		}
		inv.details([][]string{{"Effect", string(decision.Effect)}, {"Why", decision.Message}, {"Rule", rule}})
	})
}
