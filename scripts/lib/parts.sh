# shellcheck shell=bash disable=SC2034,SC2154
# The parts of scripts/test. A part only lists its steps, so that scripts/test can learn what it needs without running it:
#   step WHAT NEEDS COMMAND...
#   e2e NEEDS THREADS PREFIX...   the end-to-end tests whose names begin so; -PREFIX takes some out again
# Most end-to-end tests only wait, so there are more threads than cores. With too many, those that have a deadline fail.

# A whole run has these two side by side. They take about as long as each other.
FIRST_LANE=(pods old hosts)
SECOND_LANE=(root cluster shipped)

DEFAULT_PARTS=(unit lint "${FIRST_LANE[@]}" "${SECOND_LANE[@]}")

API='openssl etcd kube-apiserver kubectl kube-scheduler kube-controller-manager'
KUBELET="root $API kubelet containerd /usr/lib/cni/loopback ip unshare setpriv"
PODS="$KUBELET kube-proxy runc ctr /usr/lib/cni/bridge coredns static-busybox nft iptables conntrack nsenter start-stop-daemon dpkg"
STATIC=$(uname -m)-unknown-linux-musl
PACKAGES="$STATIC dpkg-deb git ansible-playbook ansible-galaxy"

part_quick() {
  local binary=debug
  step rustfmt rustfmt cargo fmt --check
  part_unit
  e2e '' 5 offline::
  e2e "$API" 5 api::wait fleet::can_stop fleet::status update::dry_run update::halt update::park update::turns
}

part_unit() {
  step 'the unit tests' gcc cargo test --locked --lib
}

part_lint() {
  step rustfmt rustfmt cargo fmt --check
  step 'the lint of the workflows' actionlint actionlint .github/workflows/*
  step 'the lint of the shell scripts' shellcheck lint_shell
  step 'the lint of the Ruby code' 'rubocop erb' lint_ruby
  step 'the lint and type check of the Ansible module' 'ruff mypy' lint_python
  step 'the lint of the Ansible role' ansible-lint lint_ansible
  step 'the check of licences and duplicate crates' cargo-deny cargo-deny --locked check licenses bans sources
  step clippy 'gcc clippy' cargo clippy --locked --all-targets -- -D warnings
}

part_cluster() {
  e2e '' 5 offline::
  e2e "$API" 5 api::
  e2e "$API" 4 fleet:: update::
}

part_hosts() {
  e2e "$API ruby" 2 tools:: -tools::ansible
  e2e "$API ansible-playbook" 3 tools::ansible
  local first_on_path=$old_ansible/bin
  e2e "$API old-ansible" 3 tools::ansible::play
}

part_root() {
  e2e "$KUBELET" 5 root:: -root::bosh_hooks -root::systemd -root::packages
  e2e "$KUBELET ruby pgrep" 4 root::bosh_hooks
  e2e "$PODS /lib/systemd/systemd" 3 root::systemd
}

part_pods() {
  e2e "$PODS ansible-playbook" 3 pods::
}

part_old() {
  local first_on_path=$old_kubernetes/bin
  e2e "$API old-kubernetes" 5 api::wait api::pods fleet::deregister fleet::can_stop::a_voter fleet::can_stop::the_budget \
    update::compare update::cordon update::drain update::dry_run update::halt update::past update::record
  e2e "$KUBELET old-kubernetes" 5 root::kubelet
  e2e "$PODS old-kubernetes" 2 pods::compare::good_updates pods::network::a_node
}

part_shipped() {
  step 'staging the BOSH release' "gcc $STATIC" scripts/bosh-release --stage-only
  e2e "$API $STATIC git" 2 shipped:: -shipped::bosh -shipped::install
  e2e "$KUBELET $STATIC ruby" 1 shipped::bosh
  step 'building the packages' "gcc $PACKAGES" scripts/dist
  e2e "$API $PACKAGES" 1 shipped::install -shipped::install::the_aarch64
  e2e "$API $PACKAGES aarch64-unknown-linux-musl aarch64-linux-gnu-gcc qemu-aarch64" 1 shipped::install::the_aarch64
  e2e "$KUBELET $PACKAGES systemd-analyze" 2 root::packages
}

part_vm() {
  local needs="$PODS $STATIC x86-64 gcc dpkg-deb qemu-system-x86_64 mmdebstrap mke2fs ssh systemctl"
  step "building the virtual machine's root folder" "$needs" tests/rig/vm/make-root
  step 'building the .deb' "$needs" scripts/dist --deb
  e2e "$needs" 1 vm::
}

lint_shell() {
  grep -rlE '^(#!.*bash|# shellcheck shell)' .ci scripts tests/rig jobs packages | xargs shellcheck --external-sources
}

lint_ruby() {
  rubocop --lint --cache false --format quiet tests/rig/*.rb
  # The two exceptions are for the code that ERB wraps around ours.
  erb -x -T - jobs/node-gate/templates/settings.sh.erb |
    rubocop --only Lint --except Lint/Void,Lint/UnderscorePrefixedVariableName --cache false --format quiet --stdin settings.rb
}

lint_python() {
  ruff check --no-cache --target-version py37 --select E,F,W,I,B --line-length 120 templates/ansible/roles
  mypy --strict --ignore-missing-imports --cache-dir /dev/null templates/ansible/roles/node_gate/library/*.py
}

lint_ansible() {
  (cd templates/ansible && ansible-lint --offline --profile production . </dev/null 2>&1 | cat)
}
