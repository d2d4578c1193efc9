package lambda

import (
	"log"
	"os"

	runtime "github.com/aws/aws-lambda-go/lambda"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
)

// Start hands a function to the Lambda runtime, and does not return.
func Start(function func(app.Options) *Function) {
	log.SetFlags(0) // leaves the runtime's report of an error as plain JSON
	runtime.Start(function(app.Options{Environ: os.Environ(), Log: os.Stdout}))
}
