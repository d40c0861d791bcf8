package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"patchbay/internal/connections"
	"patchbay/internal/domain"
	"patchbay/internal/health/probes"
)

type testCommand struct {
	namedConnection
	waitFlag
}

func (c testCommand) Run(ctx context.Context, inv *invocation) error {
	api, connection, err := c.find(ctx, inv)
	if err != nil {
		return err
	}
	result, err := c.check(ctx, inv, api, connection, probeNow)
	if err != nil {
		return err
	}
	if err := inv.show(result, func() { inv.describe(connection, result) }); err != nil {
		return err
	}
	return inv.explainFailedCheck(connection, result)
}

// waitFlag is the flag of a command that waits for a check.
type waitFlag struct {
	Wait time.Duration `default:"2m" help:"How long to wait for the check."`
}

// Validate is called by kong.
func (p waitFlag) Validate() error {
	if p.Wait <= 0 {
		return errors.New("--wait must be longer than zero")
	}
	return nil
}

type checker func(context.Context, *client, connections.Connection) (probes.TestResult, error)

func probeNow(ctx context.Context, api *client, connection connections.Connection) (probes.TestResult, error) {
	return runCommand[probes.TestResult](ctx, api, pathOf(connection)+"/test", nil)
}

func (p waitFlag) check(ctx context.Context, inv *invocation, api *client, connection connections.Connection, how checker) (probes.TestResult, error) {
	defer inv.progress("Checking " + connection.Name)()
	ctx, cancel := context.WithTimeout(ctx, p.Wait)
	defer cancel()
	result, err := how(ctx, api, connection)
	if err != nil && ctx.Err() != nil {
		return result, advise(fail("The check of %s has not finished after %s.", connection.Name, p.Wait),
			"An accepted check still completes later, and --wait sets how long to wait for it. `%s doctor` shows whether a worker is running.", inv.Program)
	}
	return result, err
}

func (inv *invocation) describe(connection connections.Connection, result probes.TestResult) {
	if !result.OK {
		code := orZero(result.ErrorCode)
		inv.say("%s: %s (%s)", title(connection), code.Status(), code)
		return
	}
	inv.say("%s: ok, %s", title(connection), count(len(result.Tools), "tool"))
	if len(result.Tools) > 0 {
		inv.say("")
		inv.toolTable(result.Tools)
	}
	for _, problem := range result.Problems {
		switch {
		case problem.Tool != "":
			inv.note("Warning about the tool %q: %s", summary(problem.Tool), problem.Message)
		case problem.Item != "":
			inv.note("Warning about %q: %s", summary(problem.Item), problem.Message)
		default:
			inv.note("Warning: %s", problem.Message)
		}
	}
}

// explainFailedCheck turns a failed check into an error that says what to do next.
func (inv *invocation) explainFailedCheck(connection connections.Connection, result probes.TestResult) error {
	if result.OK {
		return nil
	}
	err := failure(printable(orZero(result.Error)))
	again := fmt.Sprintf("`%s test %s`", inv.Program, connection.Name)
	switch orZero(result.ErrorCode) {
	case domain.FailureUnauthorized, domain.FailureForbidden:
		switch {
		case connection.AuthType != connections.AuthOAuth:
		case connection.GrantType == connections.GrantClientCredentials:
			return advise(err, "Check the client at the provider. To replace its secret, give the new one on standard input:\n  %s --token-stdin", inv.reconnectCommand(connection))
		default:
			return advise(err, "Sign in:\n  %s --reauthorize", inv.reconnectCommand(connection))
		}
		return advise(err, "Give it a token that the server accepts, on standard input:\n  %s --token-stdin", inv.reconnectCommand(connection))
	case domain.FailureNotMCP:
		return advise(err, "Check the URL, which usually ends in /mcp or /sse. To change it, run `%s remove %s` and connect again.", inv.Program, connection.Name)
	case domain.FailureUnreachable:
		return advise(err, "Check that the server is running and that Patchbay's machine reaches it, then run %s.", again)
	case domain.FailureTimeout:
		return advise(err, "Check that the server is running and that Patchbay's machine reaches it, then run %s. A slow server needs a longer PATCHBAY_PROBE_TIMEOUT.", again)
	case domain.FailureBlockedAddress:
		return advise(err, "Once Patchbay has been restarted with a PATCHBAY_EGRESS_ALLOW that covers the server, run %s.", again)
	case domain.FailureTLS:
		return advise(err, "If the server has a private authority or wants a client certificate, edit the connection in the console. Then run %s.", again)
	case domain.FailureRateLimited, domain.FailureServerError:
		return advise(err, "Patchbay keeps checking on its schedule. To check sooner, run %s.", again)
	default:
		return advise(err, "The server has to change what it sends. After that, run %s.", again)
	}
}

// reconnectCommand updates the connection. The API takes a masked URL to mean the stored one.
func (inv *invocation) reconnectCommand(c connections.Connection) string {
	command := fmt.Sprintf("%s connect %s --name %s", inv.Program, shellWord(c.URL), c.Name)
	switch {
	case c.Scope.IsGroup():
		command += " --group " + orZero(c.ScopeID).String()
	case c.Scope != domain.ScopeUser:
		command += " --scope " + string(c.Scope)
	}
	return printable(command)
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
