#!/usr/bin/env bash
# Builds drumbeat as it was at a commit of this repository.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $# -ne 2 ]; then
  echo "usage: scripts/build-commit.sh COMMIT FILE" >&2
  exit 2
fi
mkdir -p "$(dirname "$2")"
program=$(cd "$(dirname "$2")" && pwd)/$(basename "$2")
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
git archive "$1" | tar -x -C "$source"
go build -C "$source" -buildvcs=false -ldflags "-X main.version=$1" -o "$program" ./apps/drumbeat
