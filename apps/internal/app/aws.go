package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
)

// awsAccount reads AWS's configuration on first use, so a site without AWS needs none.
type awsAccount struct {
	loaded *aws.Config
}

// config is for the region of resourceARN, when that is an ARN.
func (a *awsAccount) config(ctx context.Context, resourceARN string) (aws.Config, error) {
	if a.loaded == nil {
		loaded, err := awsconfig.LoadDefaultConfig(ctx)
		if err != nil {
			return loaded, fmt.Errorf("read the AWS configuration: %w", err)
		}
		a.loaded = &loaded
	}
	config := *a.loaded
	if resource, err := arn.Parse(resourceARN); err == nil && resource.Region != "" {
		config.Region = resource.Region
	}
	if config.Region == "" {
		return config, errors.New("no AWS region is known; set AWS_REGION")
	}
	return config, nil
}

func (a *awsAccount) readSecret(ctx context.Context, secretARN string) (string, error) {
	config, err := a.config(ctx, secretARN)
	if err != nil {
		return "", err
	}
	secret, err := secretsmanager.NewFromConfig(config).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &secretARN})
	if err != nil {
		return "", err
	}
	return aws.ToString(secret.SecretString), nil
}

func (a *awsAccount) sns(ctx context.Context, topicARN string) (*sns.Client, error) {
	config, err := a.config(ctx, topicARN)
	return sns.NewFromConfig(config), err
}

func (a *awsAccount) s3(ctx context.Context) (*s3.Client, error) {
	config, err := a.config(ctx, "")
	// A server that stands in for S3 has no host name for each bucket.
	return s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil }), err
}

// AWS returns the SDK's configuration: for the region of resourceARN, when that is an ARN.
func (a *App) AWS(ctx context.Context, resourceARN string) (aws.Config, error) {
	return a.aws.config(ctx, resourceARN)
}
