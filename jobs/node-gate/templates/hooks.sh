# shellcheck shell=bash disable=SC2034,SC2154
# Shared by the job's scripts. Its variables come from settings.sh, and go to the scripts.

# shellcheck disable=SC1091
source "$(dirname "${BASH_SOURCE[0]}")/settings.sh"

gate=/var/vcap/packages/node-gate/bin/node-gate
bin_dir=/var/vcap/jobs/node-gate/bin
post_start_log=/var/vcap/sys/log/node-gate/post-start.stdout.log

data_dir=/var/vcap/data/node-gate
# Only pre-stop is told what becomes of the VM. It leaves this for post-stop, and drain keeps it fresh.
deletion_marker=$data_dir/vm-will-be-deleted
# It exists from a post-start that passed until the next stop.
passed_marker=$data_dir/post-start-passed
# These exist from a start of the jobs until their next stop, until post-start has begun, and until it has given a verdict.
started_marker=$data_dir/jobs-started
untried_marker=$data_dir/post-start-has-not-begun
unjudged_marker=$data_dir/post-start-is-due
next_stop_file=$data_dir/next-stop-flags

# On the persistent disk, if the VM has one, so that what is here outlives a recreate.
state_dir=/var/vcap/store/node-gate
# It exists while the Node may have a record, a cordon or a turn from pre-stop.
record_marker=$state_dir/hand-back-is-due
# Each stop touches it. A bypass from before then was meant for that stop.
stop_marker=$state_dir/last-stop
fingerprint_file=$state_dir/fingerprint-at-last-pass

# The first is so that the bypass file can be made with a bare `touch`.
mkdir -p "$data_dir" "$state_dir" "${post_start_log%/*}"
# The program keeps its copy of the record there. With a link, a command that is run by hand finds the same copy.
[[ -e /var/lib/node-gate ]] || ln -sT "$state_dir" /var/lib/node-gate

# Prints each line after the time. A verdict in JSON stays JSON.
dated() {
  local line
  printf '%s\n' "$@" | while IFS= read -r line; do
    [[ $line == '{'* ]] || TZ=UTC printf '%(%FT%TZ)T ' -1
    printf '%s\n' "$line"
  done
}

# `bosh deploy` shows no output, and an operator may open either log.
say() {
  dated "$@"
  [[ /dev/stdout -ef /dev/stderr ]] || dated "$@" >&2
  [[ -z ${further_log:-} ]] || dated "$@" >>"$further_log"
}

is_k3s_server() {
  [[ -d /var/vcap/jobs/k3s-server ]]
}

# bosh_ssh TARGET COMMAND: prints the line that runs COMMAND as root there. With no TARGET, it runs on every VM.
bosh_ssh() {
  local quote="'\\''"
  echo "bosh -d $(printf %q "$deployment") ssh ${1:+$(printf %q "$1") }-c 'sudo ${2//\'/"$quote"}'"
}

bypass_line=$(bosh_ssh "$instance" "touch $(printf %q "$bypass_file")")
post_start_line=$(bosh_ssh "$instance" "$bin_dir/post-start")
next_stop_line=$(bosh_ssh "$instance" "$bin_dir/next-stop {flags}")

# The program puts these lines into a refusal that another node causes. That node's VM cannot be named: its Node's name
# need not show the instance, and `bosh ssh` takes an address to mean every VM. So the line goes where its Node can be written.
if is_k3s_server; then
  NODE_GATE_PARK_COMMAND=$(bosh_ssh "$instance" "$bin_dir/park {node}")
elif [[ -n $park_from ]]; then
  NODE_GATE_PARK_COMMAND=$(bosh_ssh "$park_from" "$bin_dir/park {node}")
else
  NODE_GATE_PARK_COMMAND=$(bosh_ssh "" "$bin_dir/park --where-possible {node}")
fi
export NODE_GATE_PARK_COMMAND NODE_GATE_REMOTE_PARK_COMMAND=$NODE_GATE_PARK_COMMAND NODE_GATE_WORDING=$script_wording
# `bosh ssh` always has a terminal, and prints each step of a countdown on a line of its own.
export TERM=dumb

# Sets $checks_peers, $needs_turn and next_stop_flags, and leaves in budget_flags what the check of the peers is to use.
# whole_stop_flags gets the flags of one pre-stop that takes every step.
plan_stop() {
  checks_peers=true needs_turn=$takes_turns
  if [[ $pre_stop_enabled != true && $takes_turns != true ]]; then
    # With every node allowed to be down, a check of the peers is one of quorum alone.
    checks_peers=false budget_flags=(--max-unavailable=100%)
  fi
  if [[ $voters != 0 ]] && is_k3s_server; then
    # Only a turn keeps apart servers that stop at once, and only post-start ends one.
    checks_peers=true needs_turn=$post_start_enabled
  fi

  whole_stop_flags=("${pre_stop_flags[@]}" "${record_flags[@]}" "${check_flags[@]}")
  [[ $checks_peers != true ]] || whole_stop_flags+=(--take-turn "${quorum_flags[@]}" "${budget_flags[@]}")
  [[ $drains != true ]] || whole_stop_flags+=("${drain_flags[@]}")

  next_stop_flags=()
  [[ ! -e $next_stop_file ]] || mapfile -d '' next_stop_flags <"$next_stop_file"
  export NODE_GATE_FLAGS_COMMAND=$next_stop_line
}

note_stop() {
  touch "$stop_marker"
  rm -f "$passed_marker" "$next_stop_file"
}

# run_gate COMMAND FLAG...: sets $verdict and $code. The bypass file has to be newer than $bypass_after, if that is set.
run_gate() {
  verdict=$("$gate" "$@" "--bypass-file=$bypass_file" ${bypass_after:+"--bypass-after=$bypass_after"})
  code=$?
  [[ -z $verdict ]] || return 0
  # The program is broken, and that must not trap the operator.
  if [[ $bypass_file -nt ${bypass_after:-} && $(find -H "$bypass_file" -prune -newermt '-1 hour' ! -newermt '+1 hour') ]]; then
    verdict="bypassed: $bypass_file was touched within the last hour" code=0
    return
  fi
  [[ ! -e $bypass_file ]] || say "The bypass has lapsed. To renew it, touch $bypass_file again."
  verdict="node-gate $1 ended with exit $code and no verdict; see the stderr log"
  # Bash runs an empty file as a script that succeeds, and gives 126 or more for one that is missing or killed. Nothing was seen.
  ((code > 0 && code < 126)) || code=3
}

# api_is_silent SECONDS: whether this VM's own API gives no answer in that time. A denial is one.
api_is_silent() {
  "$gate" hook api-answers "${api_probe_flags[@]}" "--timeout=$1" >&2
  (($? == 3))
}

is_one_of_two_voters() {
  is_k3s_server && "$gate" hook two-voters "${voter_probe_flags[@]}" --timeout=5 >/dev/null
}
