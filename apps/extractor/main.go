// Extractor is the Lambda that stores a run's audience as batches. See docs/guides/deploy.md.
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
	runtime.Start(lambda.Extractor(app.Options{Environ: os.Environ(), Log: os.Stdout}))
}
