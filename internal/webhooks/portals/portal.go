// Package portals speaks the protocols of the providers whose webhooks fire triggers.
package portals

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"patchbay/internal/domain"
	"patchbay/internal/infra/egress"
	"patchbay/internal/infra/rawjson"
)

// Name identifies a portal.
type Name string

// The portals.
const (
	GitHub  Name = "github"
	Generic Name = "generic"
)

const maxLabelBytes = 256

// Delivery is a verified webhook request.
type Delivery struct {
	// ID stays the same when the sender delivers again.
	ID     string
	Event  string
	Action string
	// Payload is a JSON value.
	Payload json.RawMessage
	// Ping is a test of the hook, which fires nothing.
	Ping bool
}

// Portal knows how one kind of sender signs its deliveries.
type Portal interface {
	// NewSecret returns a random secret in the form that the sender takes.
	NewSecret() domain.Secret
	// Verify checks the signature before it parses anything. It refuses with a *domain.Error.
	Verify(header http.Header, body []byte, secret domain.Secret) (Delivery, error)
	// CheckTarget refuses a trigger's target that this sender can't have.
	CheckTarget(target string) error
}

// Registrar is a portal that manages hooks at its provider, with a connection's token. Its requests fail with a *domain.Failure.
type Registrar interface {
	Portal
	// Provider is the provider's name in messages.
	Provider() string
	// CatalogKey is the entry whose connections hold tokens for the provider.
	CatalogKey() string
	// Register makes the hook exist with this secret and these events, and returns the provider's id. It is safe to repeat.
	Register(ctx context.Context, token domain.Secret, hook Hook) (int64, error)
	// Remove returns nil once the hook is known to be gone.
	Remove(ctx context.Context, token domain.Secret, hook Hook) error
	// Attempts reads a page of the hook's delivery log. The first page has the empty cursor.
	Attempts(ctx context.Context, token domain.Secret, hook Hook, cursor string) (AttemptPage, error)
	// Redeliver asks for an attempt's delivery to be sent again. It comes later, with the same ID.
	Redeliver(ctx context.Context, token domain.Secret, hook Hook, attempt int64) error
	// RedeliveryPeriod is how long the provider can send a delivery again.
	RedeliveryPeriod() time.Duration
	// Repositories lists the targets on which the token may register hooks.
	Repositories(ctx context.Context, token domain.Secret) ([]Repository, error)
}

// Set holds portals by name.
type Set map[Name]Portal

// All returns every portal.
func All(guard *egress.Guard, githubAPIURL string) Set {
	return Set{GitHub: NewGitHub(guard, githubAPIURL), Generic: GenericPortal{}}
}

// Registrar returns the portal with a name, and fails unless it manages hooks.
func (s Set) Registrar(name Name) (Registrar, error) {
	registrar, ok := s[name].(Registrar)
	if !ok {
		return nil, fmt.Errorf("the portal %q registers no hooks", name)
	}
	return registrar, nil
}

// Hook is a webhook at a provider.
type Hook struct {
	// Target is the trigger's, such as owner/repo.
	Target string
	URL    string
	Secret domain.Secret
	// Events is empty for all.
	Events []string
	// RemoteID is 0 while the provider's id is unknown.
	RemoteID int64
}

// Attempt is an entry of a provider's delivery log. Its delivery has no payload.
type Attempt struct {
	Delivery
	RemoteID int64
	At       time.Time
	Failed   bool
	// StatusCode is 0 if the provider got no answer.
	StatusCode int
}

// AttemptPage holds attempts, newest first. Next is the cursor of the older ones, or empty.
type AttemptPage struct {
	Attempts []Attempt
	Next     string
}

// Repository is one that a hook can be registered on.
type Repository struct {
	FullName string `json:"full_name" doc:"owner/repo, a trigger's target."`
	Private  bool   `json:"private"`
}

// payloadOf refuses a body that can't be stored.
func payloadOf(body []byte) (json.RawMessage, error) {
	if !utf8.Valid(body) || !json.Valid(body) {
		return nil, domain.Invalid("body", "The payload must be JSON in UTF-8.")
	}
	return bytes.TrimSpace(body), nil
}

// label reads a top-level string of a payload without copying the rest. Payloads are the sender's, so any other shape has none.
func label(payload json.RawMessage, name string) string {
	return rawjson.Text(rawjson.Get(payload, name))
}

// checked refuses a delivery that can't be put in an event.
func (d Delivery) checked() (Delivery, error) {
	if !d.hasPlainLabels() {
		return Delivery{}, domain.Invalid("body", "A delivery's id, event and action must each be plain text of at most 256 bytes.")
	}
	return d, nil
}

func (d Delivery) hasPlainLabels() bool {
	return isLabel(d.ID) && isLabel(d.Event) && isLabel(d.Action)
}

func isLabel(text string) bool {
	return len(text) <= maxLabelBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
