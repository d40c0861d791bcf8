package cli

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"time"

	"patchbay/internal/domain"
	"patchbay/internal/policy/detect"
	"patchbay/internal/policy/guards"
)

type editGuardCommand struct {
	namedGuard
	guardEdits
}

// guardEdits are zero for the settings that stay.
type guardEdits struct {
	Name *string            `placeholder:"NAME" help:"What to call it. Refusals show this to whoever called."`
	On   []guards.Direction `enum:"arguments,results" placeholder:"PART" help:"What a detect or webhook guard reads: arguments or results. Repeatable."`

	Action      *guards.Action `group:"For a detect guard" enum:"record,redact,block" placeholder:"ACTION" help:"record, redact or block."`
	Detector    []detect.Name  `group:"For a detect guard" xor:"detectors" enum:"secrets,payment_cards,ibans,us_ssns,emails" placeholder:"NAME" help:"Replace its detectors: secrets, payment_cards, ibans, us_ssns or emails. Repeatable."`
	NoDetectors bool           `group:"For a detect guard" xor:"detectors" help:"Remove its detectors."`
	Regexp      []string       `group:"For a detect guard" xor:"regexps" sep:"none" placeholder:"RE2" help:"Replace its regular expressions. Repeatable."`
	NoRegexps   bool           `group:"For a detect guard" xor:"regexps" help:"Remove its regular expressions."`

	Calls  *positive      `group:"For a quota" placeholder:"COUNT" help:"How many calls a period admits."`
	Period *guards.Period `group:"For a quota" enum:"minute,hour,day" placeholder:"PERIOD" help:"minute, hour or day."`
	Per    *guards.Per    `group:"For a quota" enum:"person,agent,organization" placeholder:"WHOM" help:"Whose calls count together: person, agent or organization."`

	URL       *string           `group:"For a webhook" placeholder:"URL" help:"Where to send calls. Give - to be asked for a URL that holds a secret."`
	Timeout   *time.Duration    `group:"For a webhook" placeholder:"DURATION" help:"How long to wait for its answer, up to 30s."`
	OnFailure *guards.OnFailure `group:"For a webhook" enum:"block,allow" placeholder:"OUTCOME" help:"What becomes of a call without a usable answer: block or allow."`
}

// Validate is called by kong.
func (c editGuardCommand) Validate() error {
	if reflect.ValueOf(c.guardEdits).IsZero() {
		return fail("Give a setting to change, such as --name.")
	}
	// Kong reads an empty value as a list of nothing.
	if c.On != nil && len(c.On) == 0 || c.Detector != nil && len(c.Detector) == 0 {
		return fail("--on and --detector can't be empty.")
	}
	if c.Timeout != nil {
		return checkWebhookTimeout(*c.Timeout)
	}
	return nil
}

func (c editGuardCommand) Run(ctx context.Context, inv *invocation) error {
	guard, err := allGuards.find(ctx, inv, c.Guard)
	if err != nil {
		return err
	}
	if flag := c.flagOfOtherKind(guard.Kind); flag != "" {
		return fail("%s is a %s guard, which takes no %s.", allGuards.nameOf(guard), guard.Kind, flag)
	}
	change := c.change()
	if change.URL.Value, err = inv.readWebhookURL(ctx, change.URL.Value); err != nil {
		return err
	}
	edited, err := request[guards.Guard](ctx, inv, http.MethodPatch, allGuards.pathOf(guard), change)
	if err != nil {
		return err
	}
	readsMore := slices.ContainsFunc(edited.On, func(part guards.Direction) bool { return !slices.Contains(guard.On, part) })
	if guard.Kind == guards.KindWebhook && (readsMore || change.URL.Set && change.URL.Value != guard.URL) {
		defer inv.note("When a webhook gets another URL or reads more, members who had accepted it must do so again.")
	}
	return inv.show(edited, func() { inv.printGuard(ctx, edited) })
}

// flagOfOtherKind names a given flag that doesn't fit a kind, since the API's refusal would name a field.
func (e guardEdits) flagOfOtherKind(kind guards.Kind) string {
	detects, counts, posts := kind == guards.KindDetect, kind == guards.KindQuota, kind == guards.KindWebhook
	for _, flag := range []struct {
		name        string
		given, fits bool
	}{
		{"--on", e.On != nil, !counts}, {"--action", e.Action != nil, detects},
		{"--detector", e.Detector != nil, detects}, {"--no-detectors", e.NoDetectors, detects},
		{"--regexp", e.Regexp != nil, detects}, {"--no-regexps", e.NoRegexps, detects},
		{"--calls", e.Calls != nil, counts}, {"--period", e.Period != nil, counts}, {"--per", e.Per != nil, counts},
		{"--url", e.URL != nil, posts}, {"--timeout", e.Timeout != nil, posts}, {"--on-failure", e.OnFailure != nil, posts},
	} {
		if flag.given && !flag.fits {
			return flag.name
		}
	}
	return ""
}

func (e guardEdits) change() guards.GuardChange {
	return guards.GuardChange{
		Name: ifGiven(e.Name), On: listIfGiven(e.On, false),
		Action: ifGiven(e.Action), Detectors: listIfGiven(e.Detector, e.NoDetectors), Patterns: listIfGiven(e.Regexp, e.NoRegexps),
		Calls:  domain.Optional[int64]{Set: e.Calls != nil, Value: int64(orZero(e.Calls))},
		Period: ifGiven(e.Period), Per: ifGiven(e.Per),
		URL: ifGiven(e.URL), OnFailure: ifGiven(e.OnFailure),
		TimeoutMS: domain.Optional[int]{Set: e.Timeout != nil, Value: int(orZero(e.Timeout).Milliseconds())},
	}
}

func ifGiven[T any](flag *T) domain.Optional[T] {
	return domain.Optional[T]{Set: flag != nil, Value: orZero(flag)}
}

func listIfGiven[T any](flag []T, remove bool) domain.Optional[[]T] {
	return domain.Optional[[]T]{Set: len(flag) > 0 || remove, Null: remove, Value: flag}
}
