package lambda_test

import (
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

// newSecret returns the ARN of a secret in moto, and a way to change its value.
func newSecret(t *testing.T, value string) (arn string, rotate func(string)) {
	config, endpoint := testenv.AWS(t)
	if os.Getenv("AWS_ENDPOINT_URL") != endpoint {
		t.Skip("a Lambda finds AWS through AWS_ENDPOINT_URL, which must be moto's; run this with make test")
	}
	client := secretsmanager.NewFromConfig(config)
	secret, err := client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new(rand.Text()), SecretString: &value})
	if err != nil {
		t.Fatal(err)
	}
	return *secret.ARN, func(value string) {
		if _, err := client.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{SecretId: secret.ARN, SecretString: &value}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLambdaFollowsItsSecrets(t *testing.T) {
	t.Parallel()
	const unreadable = `{"url":"JSON is refused"}`
	databaseARN, rotateDatabase := newSecret(t, unreadable)
	slackARN, rotateSlack := newSecret(t, "http://127.0.0.1:0/events")
	r := newLambdaRig(t)
	notifier := r.newFunction(lambda.Notifier, "DRUMBEAT_DATABASE_URL="+databaseARN, "DRUMBEAT_SLACK_WEBHOOK_URL="+slackARN)

	// Neither kind of failed start is remembered.
	_, err := r.invoke(notifier, tickEvent)
	wantErrorWith(t, err, "DRUMBEAT_DATABASE_URL")
	rotateDatabase("postgres://nobody@127.0.0.1:1/none")
	_, err = r.invoke(notifier, tickEvent)
	wantErrorWith(t, err, "its log says why")
	rotateDatabase(r.URL)
	r.tick(notifier)

	rotateSlack("http://127.0.0.1:0/slack")
	r.Clock.Advance(10 * time.Minute)
	r.Check(outbox.Add(t.Context(), r.Pool, outbox.ToSlack, "after the rotation"))
	r.tick(notifier)
	r.WantSlack("after the rotation")

	rotateSlack(unreadable)
	r.Clock.Advance(10 * time.Minute)
	r.Check(outbox.Add(t.Context(), r.Pool, outbox.ToSlack, "with the last good secret"))
	r.tick(notifier)
	r.WantSlack("with the last good secret")
}
