package testsite_test

import (
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestSitesHaveSecretsOfTheirOwn(t *testing.T) {
	t.Parallel()
	one, other := testsite.New(t), testsite.New(t)
	for _, secret := range []string{`SELECT key::text FROM drumbeat.contact_key`, `SELECT events_secret FROM drumbeat.installation`} {
		if one.Text(secret) == other.Text(secret) {
			t.Errorf("two sites give the same for %s", secret)
		}
	}
}
