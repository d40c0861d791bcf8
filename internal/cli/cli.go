// Package cli is the `patchbay` command line. It works through the API, except
// for the Local operations that its main hands in.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"patchbay/internal/admin"
	"patchbay/internal/domain"
	"patchbay/internal/identity/signin"
	"patchbay/internal/infra/config"
	"patchbay/internal/infra/keyring"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitWouldChange = 3
	exitInterrupted = 130
)

type commands struct {
	JSON         bool   `help:"Print JSON instead of text."`
	Organization string `placeholder:"NAME-OR-ID" help:"Work in this organization, instead of the one that you joined first."`

	Up            upCommand            `cmd:"" help:"Run Patchbay on this machine, with its own PostgreSQL and NATS."`
	Login         loginCommand         `cmd:"" help:"Sign this command line in to a deployment, by approving it in a browser."`
	Logout        logoutCommand        `cmd:"" help:"Revoke and forget the key that login stored."`
	Catalog       catalogCommand       `cmd:"" help:"Search the catalog of MCP servers, or check its entries."`
	Connect       connectCommand       `cmd:"" help:"Connect an MCP server, and show its tools."`
	Import        importCommand        `cmd:"" help:"Import the MCP servers of Claude Code, Codex, Cursor, Gemini CLI, VS Code and other clients."`
	Export        exportCommand        `cmd:"" help:"Print the organization's configuration as YAML, without its secrets."`
	Apply         applyCommand         `cmd:"" help:"Make the organization match a configuration file."`
	List          listCommand          `cmd:"" aliases:"ls" help:"List connections and their status."`
	Test          testCommand          `cmd:"" help:"Check a connection now."`
	Tools         toolsCommand         `cmd:"" help:"List a connection's tools, as of its last good check."`
	Call          callCommand          `cmd:"" help:"Call a tool through the gateway."`
	Review        reviewCommand        `cmd:"" help:"Approve or disable a connection's new and changed tools."`
	Events        eventsCommand        `cmd:"" help:"Follow events until interrupted."`
	Disconnect    disconnectCommand    `cmd:"" help:"Sign out of an OAuth server, and keep the connection."`
	Remove        removeCommand        `cmd:"" aliases:"rm" help:"Delete a connection and its secrets."`
	Rules         rulesCommand         `cmd:"" help:"Manage, test and accept the rules that allow, deny or hold tool calls."`
	Guards        guardsCommand        `cmd:"" help:"Manage, test and accept guards, which detect, count or filter calls."`
	Approvals     approvalsCommand     `cmd:"" help:"Read and answer the calls that wait for approval."`
	Members       membersCommand       `cmd:"" help:"Invite and remove members, and change their roles."`
	Groups        groupsCommand        `cmd:"" help:"Manage projects, teams and channels, and who is in them."`
	Agents        agentsCommand        `cmd:"" help:"Manage agents, and publish their drafts."`
	Calls         callsCommand         `cmd:"" help:"Search the log of tool calls."`
	Usage         usageCommand         `cmd:"" help:"Sum tool calls by connection, tool, member or agent."`
	Audit         auditCommand         `cmd:"" help:"Search or export the audit trail."`
	Triggers      triggersCommand      `cmd:"" help:"Manage triggers, which turn incoming webhooks into events."`
	Subscriptions subscriptionsCommand `cmd:"" help:"Manage subscriptions, which send events to your webhooks."`
	Pairings      pairingsCommand      `cmd:"" help:"Manage paired MCP clients, and answer devices."`
	Keys          keysCommand          `cmd:"" help:"Manage API keys and encryption keys."`
	Registry      registryCommand      `cmd:"" help:"Sync, export or inspect the mirror of the MCP registry."`
	Recover       recoverCommand       `cmd:"" help:"Print a one-time link that signs someone in to the console. Needs the database."`
	Migrate       migrateCommand       `cmd:"" help:"Bring the database's schema up to date."`
	AfterRestore  afterRestoreCommand  `cmd:"" help:"Make a restored backup safe to start on. Needs the database."`
	Doctor        doctorCommand        `cmd:"" help:"Check the setup, and say how to fix it."`
	Version       versionCommand       `cmd:"" help:"Print the version."`
}

// Local are the operations that need the data folder or the database.
type Local struct {
	// Up serves until ctx ends, and calls ready once it accepts requests.
	Up      func(ctx context.Context, settings config.Settings, logs io.Writer, ready func(Started)) error
	Migrate func(context.Context, config.Settings) (version int64, err error)
	// Recover makes a link for the person with an email, or for the operator without one.
	Recover    func(ctx context.Context, settings config.Settings, email string) (signin.Link, error)
	Examine    func(context.Context, config.Settings) []Finding
	RotateKeys func(context.Context, config.Settings) (keyring.Report, error)
	KeyUsage   func(context.Context, config.Settings) (admin.KeyUsage, error)
	// AfterRestore needs every other process to be stopped.
	AfterRestore func(context.Context, config.Settings) (admin.RestoreReport, error)
}

// invocation is one run of one command.
type invocation struct {
	Process
	local Local
	json  bool
	input *bufio.Scanner
	// organization is as it was typed, and organizationID is set once that has been looked up.
	organization   string
	organizationID domain.OrganizationID
}

// Run runs the command in the process's arguments, and returns the exit status.
func Run(ctx context.Context, process Process, local Local) int {
	var line commands
	helped := false
	parser := kong.Must(&line,
		kong.Name("patchbay"),
		kong.Description("Connect remote MCP servers and give their tools to agents.\n\nStart with `patchbay up`, or use another deployment with `patchbay login URL`."),
		kong.Writers(process.Stdout, process.Stderr),
		kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)))
	parsed, err := parser.Parse(withAliases(process.Args))
	if helped {
		return 0
	}
	inv := &invocation{Process: process, local: local, json: line.JSON, organization: line.Organization, input: bufio.NewScanner(process.Stdin)}
	if err != nil {
		inv.complain(advise(err, "Run `%s --help` for usage.", inv.Program))
		return exitUsage
	}
	// Kong would put U+FFFD in place of such bytes.
	if i := slices.IndexFunc(process.Args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		inv.complain(fail("Argument %d is not valid UTF-8.", i+1))
		return exitUsage
	}
	if inv.organization != "" {
		// Suggested commands must work in the same organization.
		inv.Program += " --organization " + shellWord(inv.organization)
	}
	switch err := parsed.Run(inv); {
	case err == nil:
		return 0
	case errors.Is(err, errWouldChange):
		return exitWouldChange
	case ctx.Err() != nil:
		return exitInterrupted
	default:
		inv.complain(err)
		return exitFailure
	}
}

// withAliases accepts the usual ways of asking for help or the version.
func withAliases(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:len(args):len(args)], "--help")
	case args[0] == "--version":
		return []string{"version"}
	}
	return args
}

// failure is an error in full sentences, for a person to read.
type failure string

func (f failure) Error() string { return string(f) }

func fail(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

// advised is an error with what to do about it.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

func advise(err error, format string, args ...any) error {
	return advised{err, fmt.Sprintf(format, args...)}
}

func adviceFor(err error) string {
	found, _ := errors.AsType[advised](err)
	return found.advice
}

func (inv *invocation) complain(err error) {
	for line := range strings.Lines("patchbay: " + err.Error() + "\n" + adviceFor(err)) {
		fmt.Fprintln(inv.Stderr, printable(strings.TrimSuffix(line, "\n")))
	}
}

func (inv *invocation) settings() (config.Settings, error) { return config.Load(inv.Environ) }

func (inv *invocation) variable(name string) (value string) {
	for _, pair := range inv.Environ {
		if rest, found := strings.CutPrefix(pair, name+"="); found {
			value = strings.TrimSpace(rest)
		}
	}
	return value
}
