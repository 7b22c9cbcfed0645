# shellcheck shell=bash disable=SC2034,SC2154
# Shared by the hooks. Its variables come from settings.sh, and go to the hooks.

config_dir=$(dirname "${BASH_SOURCE[0]}")
# shellcheck disable=SC1091
source "$config_dir/settings.sh"

gate=/var/vcap/packages/node-gate/bin/node-gate
data_dir=/var/vcap/data/node-gate
# Only pre-stop is told what becomes of the VM. It leaves this for post-stop, and drain keeps it fresh.
deletion_marker=$data_dir/vm-will-be-deleted
# It exists from a post-start that passed until the next stop.
passed_marker=$data_dir/post-start-passed
# On the persistent disk, if the VM has one, so that what is here outlives a recreate.
state_dir=/var/vcap/store/node-gate
# It exists while the Node may have a record, a cordon or a turn from pre-stop.
record_marker=$state_dir/hand-back-is-due
k3s_admin_kubeconfig=/var/vcap/store/k3s-datadir/k3s.yaml
# In seconds, as in the program.
bypass_lifetime=3600

# The first is so that the bypass file can be made with a bare `touch`.
mkdir -p "$data_dir" "$state_dir"
# The program keeps its copy of the record there. With a link, a command that is run by hand finds the same copy.
[[ -e /var/lib/node-gate ]] || ln -sT "$state_dir" /var/lib/node-gate

# `bosh deploy` shows no output, and an operator may open either log.
say() {
  printf '%s\n' "$@"
  printf '%s\n' "$@" >&2
}

modified_at() {
  stat --dereference --format %Y "$1"
}

seconds_since_touched() {
  echo $(($(date +%s) - $(modified_at "$1")))
}

age_of() {
  local seconds
  seconds=$(seconds_since_touched "$1")
  if ((seconds >= 86400)); then
    echo "$((seconds / 86400))d"
  elif ((seconds >= 3600)); then
    echo "$((seconds / 3600))h"
  else
    echo "$((seconds / 60))m$((seconds % 60))s"
  fi
}

# A date far in the future counts as lapsed too, or that file would last for good.
is_bypassed() {
  [[ -e $bypass_file ]] || return
  local seconds
  seconds=$(seconds_since_touched "$bypass_file")
  ((${seconds#-} < bypass_lifetime))
}

how_to_bypass() {
  echo "Turn the gate off on this VM for an hour: sudo touch $(printf %q "$bypass_file")"
}

# cluster_kubeconfig OWN: prints the credential for what the kubelet's may not do, given the hook's own, if it has one.
cluster_kubeconfig() {
  if [[ -n $1$shared_kubeconfig ]]; then
    printf %s "${1:-$shared_kubeconfig}"
  elif [[ -e $k3s_admin_kubeconfig ]]; then
    printf %s "$k3s_admin_kubeconfig"
  fi
}

# run_gate COMMAND KUBECONFIG FLAG...: sets $verdict and $code. With no KUBECONFIG, the command finds its own.
run_gate() {
  local command=$1 kubeconfig=$2
  shift 2
  verdict=$("$gate" "$command" "--bypass-file=$bypass_file" ${kubeconfig:+"--kubeconfig=$kubeconfig"} "$@")
  code=$?
  [[ -z $verdict ]] || return 0
  # The program is broken, so the hook has to look at the bypass file itself.
  if is_bypassed; then
    verdict="bypassed: $bypass_file exists, and is $(age_of "$bypass_file") old" code=0
    return
  fi
  [[ ! -e $bypass_file ]] || say "The bypass has lapsed: $bypass_file is $(age_of "$bypass_file") old, and lasts an hour."
  verdict="node-gate $command ended with exit $code and no verdict; see the stderr log"
  # Bash runs an empty file as a script that succeeds, and gives 126 or more for one that is missing or killed. Nothing was seen.
  ((code > 0 && code < 126)) || code=3
}

# run_on_node COMMAND FLAG...: as run_gate, for pre-stop and post-start, which write with one credential and may read
# other nodes and their pods with another.
run_on_node() {
  local command=$1 peers_kubeconfig
  shift
  peers_kubeconfig=$(cluster_kubeconfig "$pre_stop_kubeconfig")
  # Only the main kubeconfig gets --context and --server, so it is not named twice.
  [[ $peers_kubeconfig == "$shared_kubeconfig" ]] || set -- "--peers-kubeconfig=$peers_kubeconfig" "$@"
  run_gate "$command" "$shared_kubeconfig" "$@"
}
