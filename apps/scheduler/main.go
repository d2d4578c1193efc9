// Scheduler is the Lambda that starts runs and feeds the lanes, once a minute. See docs/guides/deploy.md.
package main

import "github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"

func main() { lambda.Start(lambda.Scheduler) }
