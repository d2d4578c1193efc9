// Sender is the Lambda that takes a lane's batches to the provider. See docs/guides/deploy.md.
package main

import "github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"

func main() { lambda.Start(lambda.Sender) }
