# shellcheck shell=bash disable=SC2034,SC2154
# Shared by the job's scripts. Its variables come from settings.sh, and go to the scripts.

config_dir=$(dirname "${BASH_SOURCE[0]}")
# shellcheck disable=SC1091
source "$config_dir/settings.sh"

gate=/var/vcap/packages/node-gate/bin/node-gate
bin_dir=/var/vcap/jobs/node-gate/bin
data_dir=/var/vcap/data/node-gate
# Only pre-stop is told what becomes of the VM. It leaves this for post-stop, and drain keeps it fresh.
deletion_marker=$data_dir/vm-will-be-deleted
# It exists from a post-start that passed until the next stop.
passed_marker=$data_dir/post-start-passed
# It exists from a start of the jobs until their next stop.
started_marker=$data_dir/jobs-started
# It exists from a start of the jobs until post-start has given a verdict.
unjudged_marker=$data_dir/post-start-is-due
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

is_k3s_server() {
  [[ -e $k3s_admin_kubeconfig || -d /var/vcap/jobs/k3s-server ]]
}

# bosh_ssh TARGET COMMAND: prints the line that runs COMMAND as root there. With no TARGET, it runs on every VM.
bosh_ssh() {
  echo "bosh -d $(printf %q "$deployment") ssh ${1:+$(printf %q "$1") }-c 'sudo $2'"
}

# The program puts these lines into a refusal that another node causes. That node's VM cannot be named: its Node's name
# need not show the instance, and `bosh ssh` takes an address to mean every VM. So the line goes where its Node can be written.
if [[ -e $k3s_admin_kubeconfig ]]; then
  NODE_GATE_PARK_COMMAND=$(bosh_ssh "$instance" "$bin_dir/park {node}")
elif [[ -n $park_from ]]; then
  NODE_GATE_PARK_COMMAND=$(bosh_ssh "$park_from" "$bin_dir/park {node}")
else
  NODE_GATE_PARK_COMMAND=$(bosh_ssh "" "$bin_dir/park --where-possible {node}")
fi
export NODE_GATE_PARK_COMMAND NODE_GATE_REMOTE_PARK_COMMAND=$NODE_GATE_PARK_COMMAND

# Sets $checks_peers and $needs_turn, and leaves in budget_flags what the check of the peers is to use.
choose_checks() {
  checks_peers=true needs_turn=$takes_turns
  if [[ $pre_stop_enabled != true && $takes_turns != true ]]; then
    # With every node allowed to be down, a check of the peers is one of quorum alone.
    checks_peers=false budget_flags=(--max-unavailable=100%)
  fi
  if [[ $keeps_quorum == true ]] && is_k3s_server; then
    # Only a turn keeps apart servers that stop at once, and only post-start ends one.
    checks_peers=true needs_turn=$post_start_enabled
  fi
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
