# shellcheck shell=bash disable=SC2034,SC2154
# Shared by the hooks. Its variables come from settings.sh, and go to the hooks.

config_dir=$(dirname "${BASH_SOURCE[0]}")
# shellcheck disable=SC1091
source "$config_dir/settings.sh"

gate=/var/vcap/packages/node-gate/bin/node-gate
data_dir=/var/vcap/data/node-gate
# Only pre-stop is told what becomes of the VM. It leaves this for post-stop, and drain keeps it fresh.
deletion_marker=$data_dir/vm-will-be-deleted

# So that the bypass file can be made with a bare `touch`.
mkdir -p "$data_dir"

# `bosh deploy` shows no output, and an operator may open either log.
say() {
  printf '%s\n' "$@"
  printf '%s\n' "$@" >&2
}

modified_at() {
  stat --dereference --format %Y "$1"
}

age_of() {
  local seconds=$(($(date +%s) - $(modified_at "$1")))
  if ((seconds >= 86400)); then
    echo "$((seconds / 86400))d"
  elif ((seconds >= 3600)); then
    echo "$((seconds / 3600))h"
  else
    echo "$((seconds / 60))m$((seconds % 60))s"
  fi
}

# cluster_kubeconfig OWN: prints the credential for what the kubelet's may not do, given the hook's own, if it has one.
cluster_kubeconfig() {
  local k3s_admin=/var/vcap/store/k3s-datadir/k3s.yaml
  if [[ -n $1$shared_kubeconfig ]]; then
    printf %s "${1:-$shared_kubeconfig}"
  elif [[ -e $k3s_admin ]]; then
    printf %s "$k3s_admin"
  fi
}

# run_gate COMMAND KUBECONFIG FLAG...: sets $verdict and $code. With no KUBECONFIG, the command finds its own.
run_gate() {
  local command=$1 kubeconfig=$2
  shift 2
  verdict=$("$gate" "$command" "--bypass-file=$bypass_file" ${kubeconfig:+"--kubeconfig=$kubeconfig"} "$@")
  code=$?
  if [[ -z $verdict && -e $bypass_file ]]; then
    verdict="bypassed: $bypass_file exists, and is $(age_of "$bypass_file") old" code=0
  elif [[ -z $verdict ]]; then
    verdict="node-gate $command ended with exit $code and no verdict; see the stderr log"
    # Bash runs an empty file as a script that succeeds. Nothing was seen.
    ((code != 0)) || code=3
  fi
}
