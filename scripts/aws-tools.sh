# shellcheck shell=bash
# Sourced from the repository's root. Puts Terraform, its AWS provider, tflint and
# moto on PATH, and makes sure that none of them can reach a real account.

aws_tools=$PWD/.tools/aws
# install_once PREFIX PACKAGE...
install_once() {
  if [ -d "$1/plugins" ]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "this needs micromamba, to install Terraform and moto into .tools (3 GB); install it and run this again" >&2
    exit 1
  fi
  micromamba create -q -y -p "$1" --override-channels -c conda-forge "${@:2}"
}
# The oldest provider that the module takes, and the oldest that the gateway does, which cannot make an alarm on moto.
install_once "$aws_tools" terraform=1.15.5 terraform-provider-aws=6.25.0 moto=5.1.22 tflint mailpit
install_once "$aws_tools-gateway" --no-deps terraform-provider-aws=6.28.0
PATH=$aws_tools/bin:$PATH

for name in $(compgen -e); do
  case $name in AWS_* | TF_*) unset "$name" ;; esac
done
# Nothing can listen on port 0.
export AWS_ENDPOINT_URL=http://127.0.0.1:0 AWS_EC2_METADATA_DISABLED=true AWS_REGION=us-east-1 \
  AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null \
  CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0 TF_CLI_ARGS_init=-backend=false \
  OLDEST_PROVIDER=$aws_tools/plugins GATEWAY_PROVIDER=$aws_tools-gateway/plugins
