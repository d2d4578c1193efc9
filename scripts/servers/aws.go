package servers

import (
	"context"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// NoAWS is an endpoint at which every call fails, since nothing can listen on port 0.
const NoAWS = "http://127.0.0.1:0"

// AWSConfig returns a configuration for a stand-in at endpoint. It reads no
// profile, environment or instance metadata, so it cannot reach a real account.
func AWSConfig(endpoint string) aws.Config {
	return aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
}

// AWSEnv is [AWSConfig] for another process.
func AWSEnv(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}
