package portals

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"patchbay/internal/domain"
)

// GenericPortal takes deliveries with Standard Webhooks signatures.
type GenericPortal struct{}

// NewSecret implements Portal.
func (GenericPortal) NewSecret() domain.Secret {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	return domain.NewSecret("whsec_" + base64.StdEncoding.EncodeToString(key))
}

// CheckTarget implements Portal. The target is only a label.
func (GenericPortal) CheckTarget(target string) error { return domain.CheckLine("target", target, 200) }

// Verify implements Portal. The payload's type is the event.
func (GenericPortal) Verify(header http.Header, body []byte, secret domain.Secret) (Delivery, error) {
	webhook, err := standardwebhooks.NewWebhook(secret.Reveal())
	if err != nil || webhook.Verify(body, header) != nil {
		return Delivery{}, domain.Unauthenticated("The webhook-signature header is missing or wrong, or webhook-timestamp is more than five minutes off.").WithCode("bad_signature")
	}
	payload, err := payloadOf(body)
	if err != nil {
		return Delivery{}, err
	}
	return Delivery{ID: header.Get(standardwebhooks.HeaderWebhookID), Event: label(payload, "type"), Action: label(payload, "action"), Payload: payload}.checked()
}
