package api_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"patchbay/internal/app/apptest"
)

// A description is made when it is first asked for, so only a new deployment shows a race.
func TestTheFirstReadersOfADescriptionMayComeAtOnce(t *testing.T) {
	t.Parallel()
	nobody := apptest.Start(t, apptest.Options{NoWorker: true}).Owner.As("")
	var readers sync.WaitGroup
	for path, want := range map[string]struct{ contentType, text string }{
		"/openapi.json":            {"application/openapi+json", `"openapi":"3.1.0"`},
		"/openapi.yaml":            {"application/openapi+yaml", "\nopenapi: 3.1.0\n"},
		"/openapi-3.0.json":        {"application/openapi+json", `"openapi":"3.0.3"`},
		"/openapi-3.0.yaml":        {"application/openapi+yaml", "\nopenapi: 3.0.3\n"},
		"/config-file.schema.json": {"application/schema+json", `"$schema"`},
	} {
		for range 8 {
			readers.Go(func() {
				got := nobody.Fetch(path)
				assert.Equal(t, http.StatusOK, got.Status, path)
				assert.Equal(t, want.contentType, got.Header.Get("Content-Type"), path)
				assert.Contains(t, string(got.Body), want.text, path)
			})
		}
	}
	readers.Wait()
}
