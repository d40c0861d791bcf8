package portals

import (
	"crypto/rand"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"patchbay/internal/catalog/curated"
	"patchbay/internal/domain"
	"patchbay/internal/infra/egress"
)

// rateLimitPause is what GitHub asks for when a reply names no time.
const rateLimitPause = time.Minute

// GitHubPortal verifies GitHub's deliveries and manages repository hooks. Its requests fail with a *domain.Failure.
type GitHubPortal struct {
	guard  *egress.Guard
	apiURL string
}

// NewGitHub returns the portal for the REST API at apiURL.
func NewGitHub(guard *egress.Guard, apiURL string) *GitHubPortal { return &GitHubPortal{guard, apiURL} }

// Provider implements Registrar.
func (*GitHubPortal) Provider() string { return "GitHub" }

// CatalogKey implements Registrar.
func (*GitHubPortal) CatalogKey() string { return curated.GitHub }

// NewSecret implements Portal.
func (*GitHubPortal) NewSecret() domain.Secret { return domain.NewSecret(rand.Text() + rand.Text()) }

// Verify implements Portal.
func (*GitHubPortal) Verify(header http.Header, body []byte, secret domain.Secret) (Delivery, error) {
	// The library would also take SHA-1, and an empty secret.
	signature := header.Get(github.SHA256SignatureHeader)
	if secret.IsZero() || !strings.HasPrefix(signature, "sha256=") || github.ValidateSignature(signature, body, []byte(secret.Reveal())) != nil {
		return Delivery{}, domain.Unauthenticated("The X-Hub-Signature-256 header is missing or does not match this trigger's secret.").WithCode("bad_signature")
	}
	id, event := header.Get(github.DeliveryIDHeader), header.Get(github.EventTypeHeader)
	if id == "" || event == "" {
		return Delivery{}, domain.Invalid("headers", "A delivery needs the headers X-GitHub-Delivery and X-GitHub-Event.")
	}
	switch mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type")); mediaType {
	case "application/json":
	case "application/x-www-form-urlencoded":
		form, err := url.ParseQuery(string(body))
		if err != nil || !form.Has("payload") {
			return Delivery{}, domain.Invalid("body", "A form delivery must hold its JSON in the field payload.")
		}
		body = []byte(form.Get("payload"))
	default:
		return Delivery{}, domain.Invalid("headers", "The Content-Type must be application/json or application/x-www-form-urlencoded.")
	}
	payload, err := payloadOf(body)
	if err != nil {
		return Delivery{}, err
	}
	return Delivery{ID: id, Event: event, Action: label(payload, "action"), Payload: payload, Ping: event == "ping"}.checked()
}

// githubClient calls the API with one token. The library remembers rate limits per client, so none is shared.
type githubClient struct {
	*github.RepositoriesService
	host string
}

func (p *GitHubPortal) client(token domain.Secret) (githubClient, error) {
	unusable := &domain.Failure{Code: domain.FailureUnreachable, Message: "The address of GitHub's API is not a valid URL."}
	origin, err := url.Parse(p.apiURL)
	if err != nil {
		return githubClient{}, unusable
	}
	guarded := p.guard.Client(egress.Policy{
		Credentials: egress.Credentials{"Authorization": domain.NewSecret("Bearer " + token.Reveal())}, CredentialOrigin: origin,
	})
	client, err := github.NewClient(github.WithHTTPClient(guarded), github.WithURLs(&p.apiURL, nil),
		github.WithUserAgent("patchbay/"+domain.Version), github.WithDisableRateLimitCheck())
	if err != nil {
		return githubClient{}, unusable
	}
	return githubClient{client.Repositories, origin.Hostname()}, nil
}

func status(reply *github.Response) int {
	if reply == nil {
		return 0
	}
	return reply.StatusCode
}

// failure replaces an error of the library, whose own text quotes URLs and GitHub's answer.
func (api githubClient) failure(reply *github.Response, err error) error {
	if err == nil {
		return nil
	}
	_, secondary := errors.AsType[*github.AbuseRateLimitError](err)
	_, primary := errors.AsType[*github.RateLimitError](err)
	_, unsent := errors.AsType[*url.Error](err)
	code := status(reply)
	switch {
	case code == 0 || unsent:
		return egress.Classify(err, api.host)
	case primary || secondary || code == http.StatusTooManyRequests || code == http.StatusForbidden && reply.Header.Get("Retry-After") != "":
		pause := rateLimitPause
		if asked := retryAfter(reply); asked > 0 {
			pause = asked
		} else if primary && !reply.Rate.Reset.IsZero() {
			pause = time.Until(reply.Rate.Reset.Time)
		}
		return &domain.Failure{Code: domain.FailureRateLimited, Message: "GitHub is limiting this account's requests.", RetryAfter: min(max(pause, 0), time.Hour)}
	case code == http.StatusUnauthorized:
		return &domain.Failure{Code: domain.FailureUnauthorized, Message: "GitHub refused the connection's token."}
	case code == http.StatusForbidden:
		return &domain.Failure{Code: domain.FailureForbidden, Message: "GitHub does not let this token do that. It needs admin rights on the repository and permission to manage webhooks."}
	case code == http.StatusNotFound:
		return &domain.Failure{Code: domain.FailureForbidden, Message: "GitHub answered 404: the repository does not exist, or the token lacks admin rights or permission to manage its webhooks."}
	case code == http.StatusUnprocessableEntity:
		return &domain.Failure{Code: domain.FailureForbidden, Message: "GitHub rejected the hook. Check the event names, that the trigger's URL is public, and that the repository has room for another hook."}
	default:
		return &domain.Failure{Code: domain.FailureServerError, Message: fmt.Sprintf("GitHub gave no usable answer (HTTP %d).", code), RetryAfter: retryAfter(reply)}
	}
}

func retryAfter(reply *github.Response) time.Duration {
	return egress.RetryAfter(reply.Header.Get("Retry-After"), time.Now())
}
