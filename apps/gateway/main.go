// Gateway is the Lambda behind a Function URL: unsubscribe links and webhooks. See docs/guides/deploy.md.
package main

import (
	"log"
	"os"

	runtime "github.com/aws/aws-lambda-go/lambda"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"
)

func main() {
	log.SetFlags(0) // leaves the runtime's report of an error as plain JSON
	runtime.Start(lambda.Gateway(app.Options{Environ: os.Environ(), Log: os.Stdout}))
}
