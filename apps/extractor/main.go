// Extractor is the Lambda that stores a run's audience as batches. See docs/guides/deploy.md.
package main

import "github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"

func main() { lambda.Start(lambda.Extractor) }
