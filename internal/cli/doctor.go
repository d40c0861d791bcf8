package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/identity"
)

const (
	readinessTimeout = 10 * time.Second
	maxFirstCheckAge = time.Minute
)

// Finding is one line of the doctor's report.
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Passed is a check that found nothing wrong.
func Passed(check, detail string) Finding { return Finding{Check: check, OK: true, Detail: detail} }

// Failed is a check that found a fault, with what to do about it.
func Failed(check, detail, remedy string) Finding {
	return Finding{Check: check, Detail: detail, Remedy: remedy}
}

type doctorCommand struct{}

func (doctorCommand) Run(ctx context.Context, inv *invocation) error {
	done := inv.progress("Examining")
	findings := inv.examine(ctx)
	done()
	if err := inv.show(findings, func() {
		var rows [][]string
		for _, finding := range findings {
			if finding.OK {
				rows = append(rows, []string{"ok", finding.Check, finding.Detail})
			} else {
				rows = append(rows, []string{"FAIL", finding.Check, finding.Detail}, []string{"", "", finding.Remedy})
			}
		}
		inv.table(rows)
	}); err != nil {
		return err
	}
	if faults := slices.DeleteFunc(findings, func(f Finding) bool { return f.OK }); len(faults) > 0 {
		return fail("%s failed.", count(len(faults), "check"))
	}
	return nil
}

func (inv *invocation) examine(ctx context.Context) []Finding {
	settings, err := inv.settings()
	if err != nil {
		return []Finding{Failed("Settings", err.Error(), "Correct or unset that variable. docs/settings.md describes it.")}
	}
	findings := []Finding{Passed("Settings", "Every variable is valid.")}
	// This machine's services say nothing about a deployment elsewhere.
	if inv.variable("PATCHBAY_URL") == "" || !settings.DatabaseURL.IsZero() {
		findings = append(findings, inv.local.Examine(ctx, settings)...)
	}
	// The API's report is left out for services that were checked directly.
	for _, finding := range inv.examineAPI(ctx, settings.ProbeTimeout) {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == finding.Check && (finding.OK || !f.OK) }) {
			findings = append(findings, finding)
		}
	}
	return findings
}

func (inv *invocation) examineAPI(ctx context.Context, probeTimeout time.Duration) []Finding {
	api, err := inv.client(ctx)
	if err != nil {
		return []Finding{failedWith("API", err)}
	}
	ready, err := api.readiness(ctx)
	if err != nil {
		return []Finding{failedWith("API", err)}
	}
	findings := ready.findings(api.origin)
	if !*ready.Database && ready.Problem == "" {
		// No key can be checked without the database.
		return findings
	}
	me, err := get[identity.Profile](ctx, api, "/me")
	if err != nil {
		return append(findings, failedWith("Sign-in", err))
	}
	return append(findings, Passed("Sign-in", "You are signed in as "+me.Name+"."), examineChecks(ctx, api, probeTimeout))
}

func failedWith(check string, err error) Finding {
	if advice := adviceFor(err); advice != "" {
		return Failed(check, err.Error(), advice)
	}
	return Failed(check, err.Error(), "Check PATCHBAY_URL, PATCHBAY_API_KEY and the server's log.")
}

func reached(service string, reachable bool, setting string) Finding {
	if reachable {
		return Passed(service, "The API reaches it.")
	}
	return Failed(service, "The API cannot reach it.", "Start "+service+", or correct the API's "+setting+".")
}

// examineChecks looks for a connection that was never checked, which is the API's only sign of a missing worker.
func examineChecks(ctx context.Context, api *client, probeTimeout time.Duration) Finding {
	all, err := api.connections(ctx, nil)
	if err != nil {
		return failedWith("Worker", err)
	}
	for _, c := range all {
		// A stdio connection is never probed, and a per-user one only for members who have a credential.
		probed := c.IsEnabled && c.Transport != domain.TransportStdio && c.CredentialMode == connections.ModeShared
		if probed && c.LastStatus == nil && time.Since(c.UpdatedAt) > max(maxFirstCheckAge, 2*probeTimeout) {
			return Failed("Worker", fmt.Sprintf("%s was saved %s and has not been checked.", c.Name, ago(c.UpdatedAt)),
				"Start patchbay-worker, and check that it reaches NATS. If it has a longer PATCHBAY_PROBE_TIMEOUT than this shell, it may still be waiting for the server.")
		}
	}
	return Passed("Worker", "None of your connections is overdue for its first check.")
}

type readiness struct {
	Database *bool  `json:"database"`
	NATS     bool   `json:"nats"`
	Problem  string `json:"problem"`
}

func (r readiness) findings(origin string) []Finding {
	// A service that answers but can't be used is false too, so with a problem the two don't say what the API reaches.
	if r.Problem != "" {
		return []Finding{Failed("API", "It answers at "+origin+", but reports: "+r.Problem, "Remove that cause, and run `patchbay doctor` again.")}
	}
	return []Finding{
		Passed("API", "It answers at "+origin+"."),
		reached("PostgreSQL", *r.Database, "PATCHBAY_DATABASE_URL"),
		reached("NATS", r.NATS, "PATCHBAY_NATS_URL"),
	}
}

func (c *client) readiness(ctx context.Context) (ready readiness, err error) {
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()
	response, err := c.send(ctx, http.MethodGet, "/readyz", nil, nil)
	if err != nil {
		return ready, err
	}
	defer func() { _ = response.Body.Close() }()
	if decode(response, &ready) != nil || ready.Database == nil {
		return ready, c.unexpectedAnswer(response)
	}
	return ready, nil
}
