// Notifier is the Lambda that stores dead letters and empties the outbox. See docs/guides/deploy.md.
package main

import "github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"

func main() { lambda.Start(lambda.Notifier) }
