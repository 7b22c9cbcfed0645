# shellcheck shell=bash disable=SC2034,SC2154
# Shared by the hooks. Its variables come from settings.sh, and go to the hooks.

config_dir=$(dirname "${BASH_SOURCE[0]}")
# shellcheck disable=SC1091
source "$config_dir/settings.sh"

data_dir=/var/vcap/data/node-gate
# Only pre-stop is told what becomes of the VM. It leaves this for post-stop.
deletion_marker=$data_dir/vm-will-be-deleted
k3s_admin_kubeconfig=/var/vcap/store/k3s-datadir/k3s.yaml

# So that the bypass file can be made with a bare `touch`.
mkdir -p "$data_dir"

# `bosh deploy` shows no output, and an operator may open either log.
say() {
  printf '%s\n' "$@"
  printf '%s\n' "$@" >&2
}

# run_gate COMMAND KUBECONFIG FLAG...: sets $verdict and $code.
run_gate() {
  local command=$1 kubeconfig=$2
  shift 2
  if [[ -z $kubeconfig && $command != wait && -e $k3s_admin_kubeconfig ]]; then
    kubeconfig=$k3s_admin_kubeconfig
  fi
  verdict=$(/var/vcap/packages/node-gate/bin/node-gate "$command" "--bypass-file=$bypass_file" ${kubeconfig:+"--kubeconfig=$kubeconfig"} "$@")
  code=$?
  if [[ -z $verdict && -e $bypass_file ]]; then
    verdict="bypassed: $bypass_file exists" code=0
  elif [[ -z $verdict ]]; then
    verdict="node-gate $command ended with exit $code and no verdict; see the stderr log"
    # Bash runs an empty file as a script that succeeds. Nothing was seen.
    ((code != 0)) || code=3
  fi
}
