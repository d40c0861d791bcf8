// Package api is the REST API. It only authenticates, parses and answers. The services that it calls check
// permissions and hold the rules.
package api

import (
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"patchbay/internal/admin"
	"patchbay/internal/agents"
	"patchbay/internal/agents/runs"
	"patchbay/internal/audit"
	"patchbay/internal/catalog"
	"patchbay/internal/catalog/registry"
	"patchbay/internal/connections"
	"patchbay/internal/connections/captures"
	"patchbay/internal/connections/oauthtokens"
	"patchbay/internal/domain"
	"patchbay/internal/events"
	"patchbay/internal/gateway/epochs"
	"patchbay/internal/health/probes"
	"patchbay/internal/identity"
	"patchbay/internal/identity/pairing"
	"patchbay/internal/identity/signin"
	"patchbay/internal/infra/idempotency"
	"patchbay/internal/infra/shares"
	"patchbay/internal/policy/approvals"
	"patchbay/internal/policy/guards"
	"patchbay/internal/policy/tools"
	"patchbay/internal/setup/configfile"
	"patchbay/internal/setup/installs"
	"patchbay/internal/upstream/mcpclient"
	"patchbay/internal/webhooks/subscriptions"
	"patchbay/internal/webhooks/triggers"
)

const securityScheme = "apiKey"

// Services are what the API's routes call.
type Services struct {
	Logger        *slog.Logger
	Identity      *identity.Service
	Audit         *audit.Trail
	Pipeline      *events.Pipeline
	Connections   *connections.Service
	Captures      *captures.Service
	Grants        *oauthtokens.Service
	Tools         *tools.Service
	Guards        *guards.Service
	Approvals     *approvals.Service
	Pairings      *pairing.Service
	SignIn        *signin.Service
	Agents        *agents.Service
	Runs          *runs.Service
	Catalog       *catalog.Service
	Installs      *installs.Service
	ConfigFile    *configfile.Service
	Triggers      *triggers.Service
	Probes        *probes.Service
	Operations    *admin.Service
	Organizations *admin.Organizations
	Mirror        *registry.Service
	Subscriptions *subscriptions.Service
	Epochs        *epochs.Watcher
	Memory        *shares.Memory
	Idempotency   *idempotency.Store
	// Draining is closed when the process begins to stop, which ends event streams.
	Draining <-chan struct{}
}

// Server holds the routes.
type Server struct {
	Services
	api huma.API
}

// Mount adds the API, its description and its documentation to a mux.
func Mount(mux *http.ServeMux, services Services) {
	config := huma.DefaultConfig("Patchbay", domain.Version)
	config.Info.Description = "Send an API key as a bearer token. X-Organization-Id picks the organization of a person " +
		"who is in several. X-Act-As names an external person, for a service key created with act_as."
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{securityScheme: {Type: "http", Scheme: "bearer"}}
	// Huma's documentation page loads scripts from another host, and its hook adds $schema to every body.
	config.DocsPath, config.OpenAPIPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.Formats = strictFormats()

	// Remote servers' problems are a different thing from problem documents.
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		if t == reflect.TypeFor[mcpclient.Problem]() {
			return "ListingProblem"
		}
		return huma.DefaultSchemaNamer(t, hint)
	})

	s := &Server{Services: services, api: humago.New(mux, config)}
	s.identityRoutes()
	s.pairingRoutes()
	s.connectionRoutes()
	s.variableRoutes()
	s.oauthRoutes(mux)
	s.toolRoutes()
	s.guardRoutes()
	s.agentRoutes()
	s.runRoutes()
	s.approvalRoutes()
	s.registryRoutes()
	s.catalogRoutes()
	s.triggerRoutes()
	s.deliveryRoutes(mux)
	s.portalRoutes()
	s.commandRoutes()
	s.eventRoutes()
	s.usageRoutes()
	s.subscriptionRoutes()
	s.configFileRoutes()
	s.keyringRoutes()
	s.descriptionRoutes(mux)

	mux.HandleFunc(Prefix+"/", func(w http.ResponseWriter, r *http.Request) { noRoute(mux, w, r) })
}

// noRoute tells a wrong method from a wrong path, as a problem document.
func noRoute(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != Prefix+"/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		newProblem(http.StatusNotFound, "not_found", "There is no such route. /docs lists them.").write(w)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "This route takes only "+strings.Join(allowed, ", ")+".").write(w)
}
