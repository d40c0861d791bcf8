package api

import (
	"net/http"
	"sync"

	"patchbay/internal/setup/configfile"
)

// descriptionRoutes need no key, since an editor or a code generator has none.
// Huma's own routes for OpenAPI keep their documents without a lock.
func (s *Server) descriptionRoutes(mux *http.ServeMux) {
	description := s.api.OpenAPI()
	mux.Handle("GET /openapi.json", s.serveDescription("application/openapi+json", description.MarshalJSON))
	mux.Handle("GET /openapi.yaml", s.serveDescription("application/openapi+yaml", description.YAML))
	mux.Handle("GET /openapi-3.0.json", s.serveDescription("application/openapi+json", description.Downgrade))
	mux.Handle("GET /openapi-3.0.yaml", s.serveDescription("application/openapi+yaml", description.DowngradeYAML))
	mux.Handle("GET /config-file.schema.json", s.serveDescription("application/schema+json", configfile.JSONSchema))
	mux.HandleFunc("GET /docs", s.serveDocs)
}

// serveDescription builds its document once, for the first request.
func (s *Server) serveDescription(contentType string, build func() ([]byte, error)) http.HandlerFunc {
	built := sync.OnceValues(build)
	return func(w http.ResponseWriter, r *http.Request) {
		document, err := built()
		if err != nil {
			s.problemFor(r.Context(), err).write(w)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(document)
	}
}
