package cli

import (
	"context"
	"net/http"
	"time"

	"patchbay/internal/policy/detect"
	"patchbay/internal/policy/guards"
)

type addGuardCommand struct {
	Detect  addDetectGuardCommand  `cmd:"" help:"Record, redact or block secrets and personal data."`
	Quota   addQuotaGuardCommand   `cmd:"" help:"Limit how many calls a period admits."`
	Webhook addWebhookGuardCommand `cmd:"" help:"Have your own service filter calls, and print its signing secret once."`
}

// guardFlags are what every kind of guard takes.
type guardFlags struct {
	Name     string `placeholder:"NAME" help:"What to call it. Refusals show this to whoever called."`
	Disabled bool   `help:"Add it turned off."`
	reachFlags
}

func (f guardFlags) add(ctx context.Context, inv *invocation, kind guards.Kind, settings guards.Settings) error {
	where, err := f.resolve(ctx, inv)
	if err != nil {
		return err
	}
	added, err := request[guards.GuardWithSecret](ctx, inv, http.MethodPost, allGuards.path, guards.NewGuard{
		Definition: guards.Definition{Kind: kind, Name: f.Name, Reach: where, Settings: settings}, IsEnabled: new(!f.Disabled),
	})
	if err != nil {
		return err
	}
	return inv.show(added, func() {
		if added.Secret == "" {
			inv.printGuard(ctx, added.Guard)
			return
		}
		inv.aside().printGuard(ctx, added.Guard)
		inv.reveal(added.Secret)
	})
}

// detectorFlags say what to look for.
type detectorFlags struct {
	Detector []detect.Name `enum:"secrets,payment_cards,ibans,us_ssns,emails" placeholder:"NAME" help:"secrets, payment_cards, ibans, us_ssns or emails. Repeatable."`
	Regexp   []string      `sep:"none" placeholder:"RE2" help:"A regular expression to look for. Repeatable."`
}

// directionFlag says what a guard reads.
type directionFlag struct {
	On []guards.Direction `enum:"arguments,results" placeholder:"PART" help:"arguments or results. The default is both."`
}

type addDetectGuardCommand struct {
	Action guards.Action `arg:"" enum:"record,redact,block" help:"record, redact or block."`
	detectorFlags
	directionFlag
	guardFlags
}

func (c addDetectGuardCommand) Run(ctx context.Context, inv *invocation) error {
	return c.add(ctx, inv, guards.KindDetect, guards.Settings{Action: c.Action, Detectors: c.Detector, Patterns: c.Regexp, On: c.On})
}

type addQuotaGuardCommand struct {
	Calls  positive      `arg:"" help:"How many calls a period admits."`
	Period guards.Period `arg:"" enum:"minute,hour,day" help:"minute, hour or day."`
	Per    guards.Per    `enum:"person,agent,organization" default:"person" help:"Whose calls count together: person, agent or organization."`
	guardFlags
}

func (c addQuotaGuardCommand) Run(ctx context.Context, inv *invocation) error {
	return c.add(ctx, inv, guards.KindQuota, guards.Settings{Calls: int64(c.Calls), Period: c.Period, Per: c.Per})
}

type addWebhookGuardCommand struct {
	URL       string           `arg:"" help:"Where to send calls. Give - to be asked for a URL that holds a secret."`
	Timeout   time.Duration    `default:"3s" help:"How long to wait for its answer, up to 30s."`
	OnFailure guards.OnFailure `enum:"block,allow" default:"block" help:"What becomes of a call without a usable answer: block or allow."`
	directionFlag
	guardFlags
}

// Validate is called by kong.
func (c addWebhookGuardCommand) Validate() error { return checkWebhookTimeout(c.Timeout) }

func (c addWebhookGuardCommand) Run(ctx context.Context, inv *invocation) error {
	address, err := inv.readWebhookURL(ctx, c.URL)
	if err != nil {
		return err
	}
	return c.add(ctx, inv, guards.KindWebhook, guards.Settings{URL: address, TimeoutMS: int(c.Timeout.Milliseconds()), OnFailure: c.OnFailure, On: c.On})
}

// checkWebhookTimeout refuses zero, which the API would take for its default.
func checkWebhookTimeout(timeout time.Duration) error {
	if timeout < time.Millisecond {
		return fail("--timeout must be at least 1ms.")
	}
	return nil
}

// readWebhookURL returns a URL as it was given, or for - asks for one.
func (inv *invocation) readWebhookURL(ctx context.Context, given string) (string, error) {
	if given != "-" {
		return given, nil
	}
	address, err := inv.readSecret(ctx, "the URL")
	return address.Reveal(), err
}
