// Gateway is the Lambda behind a Function URL: unsubscribe links and webhooks. See docs/guides/deploy.md.
package main

import "github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"

func main() { lambda.Start(lambda.Gateway) }
