#!/usr/bin/env bash
# Runs a command beside throwaway servers, and removes them afterwards.
set -euo pipefail

usage() {
  cat <<'USAGE'
usage: scripts/with-servers.sh [--postgres-only] [--durable] COMMAND...

  --postgres-only  do without Redis and moto
  --durable        keep fsync on and count statements, for measurements

COMMAND finds PostgreSQL in DRUMBEAT_TEST_DATABASE_URL and, if it is installed,
moto in DRUMBEAT_TEST_AWS_URL. Set either to use a server of your own.
USAGE
}

root=$(cd "$(dirname "$0")/.." && pwd)
postgres_only=false
durable=false
while [ $# -gt 0 ]; do
  case $1 in
    --postgres-only) postgres_only=true ;;
    --durable) durable=true ;;
    -h | --help) usage && exit 0 ;;
    -*) usage >&2 && exit 2 ;;
    *) break ;;
  esac
  shift
done
[ $# -gt 0 ] || { usage >&2 && exit 2; }

have() { command -v "$1" >/dev/null; }
is_root() { [ "$(id -u)" = 0 ]; }
say() { echo "with-servers: $*" >&2; }
fail() { say "$@" && exit 1; }

# PostgreSQL refuses to run as root.
owner=nobody
if id postgres >/dev/null 2>&1; then owner=postgres; fi
as_owner() (
  cd /
  if ! is_root; then
    "$@"
  elif [ -x /sbin/runuser ]; then
    /sbin/runuser -u "$owner" -- "$@"
  else
    sudo -u "$owner" "$@"
  fi
)

# add_to_path PROGRAM DIR... adds the first DIR that holds PROGRAM, unless PATH has it.
add_to_path() {
  local program=$1 dir
  shift
  have "$program" && return
  for dir in "$@"; do
    if [ -x "$dir/$program" ]; then PATH=$dir:$PATH && return; fi
  done
  return 1
}

find_postgres() {
  local brew=/opt/homebrew
  if have brew; then brew=$(brew --prefix); fi
  add_to_path postgres /usr/lib/postgresql/*/bin "$brew"/opt/postgresql*/bin "$root/.tools/postgresql/bin"
}

find_redis() { add_to_path redis-server "$root/.tools/redis-server/bin"; }

# install_server PACKAGE FORMULA takes its name in Debian and conda-forge, then in Homebrew.
install_server() {
  if have micromamba && as_owner test -x "$root"; then
    say "installing $1 into .tools/$1"
    micromamba create -q -y -p "$root/.tools/$1" --override-channels -c conda-forge "$1" >&2
  elif is_root && have apt-get; then
    say "installing $1 with apt-get"
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$1" >&2
  elif have brew; then
    fail "$1 is missing; run: brew install $2"
  elif have apt-get; then
    fail "$1 is missing; run: sudo apt-get install $1"
  else
    fail "$1 is missing; install it, or install micromamba and run this again"
  fi
}

# Nothing that runs here may reach a real database, provider or AWS account.
for name in $(compgen -e); do
  case $name in
    DRUMBEAT_TEST_*) ;;
    DRUMBEAT_* | AWS_*) unset "$name" ;;
  esac
done

# Even beside a server of your own, the crash tests start clusters of theirs.
if [ -z "${DRUMBEAT_TEST_DATABASE_URL:-}" ] || ! $postgres_only; then
  find_postgres || { install_server postgresql postgresql@17 && find_postgres; } || fail "could not install PostgreSQL"
fi
find_redis || $postgres_only || { install_server redis-server redis && find_redis; } || fail "could not install Redis"
moto=
if ! $postgres_only; then moto=$(PATH=$root/.tools/aws/bin:$PATH command -v moto_server) || true; fi
as_owner test -w "${TMPDIR:-/tmp}" || export TMPDIR=/tmp

# This builds scripts/withservers, or finds it in Go's cache.
program=$(go -C "$root" tool -n withservers)
exec "$program" -durable=$durable -moto="$moto" -- "$@"
