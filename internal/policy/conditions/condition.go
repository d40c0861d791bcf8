// Package conditions checks and evaluates the CEL conditions of rules. A condition that can't be evaluated counts as true.
package conditions

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	lru "github.com/hashicorp/golang-lru/v2"

	"patchbay/internal/domain"
)

const (
	// MaxLength is in characters.
	MaxLength = 2000

	maxNesting       = 32
	maxPatternSize   = 1000
	cachedConditions = 1024
)

// Text is a condition as it was written.
type Text string

// Condition is a text with its program, which is compiled when a call first needs it.
type Condition struct {
	program func() (cel.Program, error)
}

// known outlasts the reloads of rules, so that those compile nothing again.
var known, _ = lru.New[Text, *Condition](cachedConditions) // Only a size below one is an error.

// Condition returns the text's condition, which all rules with that text share.
func (t Text) Condition() *Condition {
	condition, found := known.Get(t)
	if !found {
		condition = &Condition{program: sync.OnceValues(t.compile)}
		known.Add(t, condition)
	}
	return condition
}

// Checked returns the text without the space around it, or says where it is wrong.
func (t Text) Checked() (Text, error) {
	trimmed := Text(strings.TrimSpace(string(t)))
	switch {
	case trimmed == "":
		return t, domain.Invalid("when", "The condition is blank. Leave it out for a rule that holds for every call.")
	case utf8.RuneCountInString(string(trimmed)) > MaxLength:
		return t, domain.Invalid("when", fmt.Sprintf("A condition has at most %d characters.", MaxLength))
	case !utf8.ValidString(string(t)) || strings.ContainsFunc(string(t), isHidden):
		return t, domain.Invalid("when", `The condition has a control or invisible character. In a string, write it as an escape such as \u200b.`)
	}
	// The place of an error is counted in the text as it was given.
	_, err := t.compile()
	return trimmed, err
}

// isHidden is true of what would let a condition look like another.
func isHidden(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf) && r != '\n' && r != '\r' && r != '\t'
}

var environment = sync.OnceValues(newEnvironment)

func newEnvironment() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true), cel.EnableErrorOnBadPresenceTest(true), cel.EnableIdentifierEscapeSyntax(),
		cel.ParserRecursionLimit(maxNesting), textFunction("lowerAscii", lowerASCII), textFunction("trim", strings.TrimSpace),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateRegexProgramSizeLimit(maxPatternSize),
			cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	for name, variable := range variables {
		options = append(options, cel.Variable(name, variable.kind))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	// CEL builds its list of suggestions at the first unknown name, while other checks read it without a lock.
	// So that happens here, before the environment is shared.
	env.Compile("unknown")
	return env, nil
}

func (t Text) compile() (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(string(t))
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, mistakeAt(first.Location.Line(), first.Location.Column(), reworded(first.Message))
	}
	if kind := checked.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, mistakeAt(1, 0, "it must be true or false, but is of the type "+kind.String())
	}
	// A pattern from the arguments would have to be compiled in every call, at a cost that the caller chooses.
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.FunctionMatcher(overloads.Matches)) {
		operands := call.AsCall().Args()
		if pattern := operands[len(operands)-1]; pattern.Kind() != ast.LiteralKind {
			at := checked.NativeRep().SourceInfo().GetStartLocation(pattern.ID())
			return nil, mistakeAt(at.Line(), at.Column(), "the pattern of matches must be written out, in quotes")
		}
	}
	return env.Program(checked, cel.CustomDecoratorV2(withOwnOperators), cel.CostTracking(costs{}), cel.CostLimit(maxCost))
}

// mistakeAt takes a column that counts from zero.
func mistakeAt(line, column int, what string) error {
	return domain.Invalid("when", fmt.Sprintf("The condition is wrong at line %d, column %d: %s.", max(line, 1), max(column, 0)+1, what))
}

func reworded(message string) string {
	// The parser lists what it expected by the names in its grammar.
	message, _, _ = strings.Cut(strings.TrimPrefix(message, "Syntax error: "), " expecting ")
	switch {
	case strings.HasPrefix(message, "undeclared reference"):
		return message + ". The variables are " + variableNames()
	case message == "mismatched input '<EOF>'":
		return "it ends too early"
	case message == "invalid matches argument":
		return "the pattern of matches is not a regular expression (RE2)"
	case strings.HasPrefix(message, "token recognition error at: '="):
		return "write == to compare"
	case strings.EqualFold(message, "mismatched input 'and'") || strings.EqualFold(message, "mismatched input 'or'"):
		return `write && for "and", and || for "or"`
	}
	return strings.Replace(message, "mismatched input", "unexpected", 1)
}
