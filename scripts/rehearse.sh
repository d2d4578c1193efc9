#!/usr/bin/env bash
# Applies the Terraform module to moto, and sends through the real Lambdas. See docs/internals/rehearsal.md.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/aws-tools.sh
source scripts/aws-tools.sh

if [ ! -x "$aws_tools/bin/aws-lambda-rie" ]; then
  GOBIN=$aws_tools/bin go install \
    github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d
fi

programs=build/rehearsal
rm -rf "$programs"
go build -tags lambda.norpc -ldflags "-s -w" -o "$programs/" \
  ./apps/{scheduler,extractor,sender,notifier,crawler,gateway,drumbeat,sandbox} ./scripts/{zip,rehearse}
for lambda in scheduler extractor sender notifier crawler gateway; do
  mv "$programs/$lambda" "$programs/bootstrap"
  "$programs/zip" "$programs/$lambda.zip" "$programs/bootstrap"
done

# Always on throwaway servers.
unset DRUMBEAT_TEST_DATABASE_URL DRUMBEAT_TEST_AWS_URL
exec scripts/with-servers.sh "$programs/rehearse" "$PWD/$programs"
