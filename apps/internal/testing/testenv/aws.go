package testenv

import (
	"context"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// AWS returns a configuration that leads every client to moto, and moto's URL.
// It skips the test when DRUMBEAT_TEST_AWS_URL is not set. All tests share one
// moto, so give each resource a unique name.
func AWS(t testing.TB) (config aws.Config, endpointURL string) {
	t.Helper()
	endpointURL = os.Getenv("DRUMBEAT_TEST_AWS_URL")
	if endpointURL == "" {
		t.Skipf("this test needs moto, but DRUMBEAT_TEST_AWS_URL is not set; put moto_server on PATH and %s", howToRun)
	}
	return AWSAt(endpointURL), endpointURL
}

// AWSAt returns a configuration for a stand-in at endpointURL. It reads no
// profile, environment or instance metadata, so it cannot reach a real account.
func AWSAt(endpointURL string) aws.Config {
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &endpointURL,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
}
