# shellcheck shell=bash disable=SC2034,SC2154
# The parts of scripts/test. A part only lists its steps, so that scripts/test can learn what it needs without running it:
#   step WHAT NEEDS COMMAND...
#   e2e NEEDS FILTER   the end-to-end tests that this filter of nextest's matches

DEFAULT_PARTS=(unit lint cluster hosts root pods old shipped)

API='openssl etcd kube-apiserver kubectl kube-scheduler kube-controller-manager'
KUBELET="root $API kubelet containerd /usr/lib/cni/loopback ip unshare setpriv"
PODS="$KUBELET kube-proxy runc ctr /usr/lib/cni/bridge coredns static-busybox nft iptables conntrack nsenter start-stop-daemon dpkg"
STATIC=$(uname -m)-unknown-linux-musl
PACKAGES="$STATIC dpkg-deb git ansible-playbook ansible-galaxy"

CLIPPY=(cargo clippy --locked --all-targets -- -D warnings)

part_quick() {
  local binary=debug
  step rustfmt rustfmt cargo fmt --check
  part_unit
  e2e '' 'test(/^offline::/)'
  e2e "$API" 'test(/^(api::wait|fleet::(can_stop|status)|update::(dry_run|halt|park|turns))::/)'
}

part_unit() {
  step 'the unit tests and the simulated cluster' gcc cargo test --locked --lib
}

part_lint() {
  step rustfmt rustfmt cargo fmt --check
  step 'the lint of the workflows' actionlint actionlint .github/workflows/*
  step 'the lint of the shell scripts' shellcheck lint_shell
  step 'the lint of the Ruby code' 'rubocop erb' lint_ruby
  step 'the lint and type check of the Ansible module' 'ruff mypy' lint_python
  step 'the lint of the Ansible role' ansible-lint lint_ansible
  step 'the check of licences and duplicate crates' cargo-deny cargo-deny --locked check licenses bans sources
  step clippy 'gcc clippy' "${CLIPPY[@]}"
}

part_cluster() {
  e2e '' 'test(/^offline::/)'
  e2e "$API" 'test(/^(api|fleet|update)::/)'
}

part_hosts() {
  e2e "$API ruby" 'test(/^tools::/) - test(/^tools::ansible/)'
  e2e "$API ansible-playbook" 'test(/^tools::ansible/)'
  local first_on_path=$old_ansible/bin
  e2e "$API old-ansible" 'test(/^tools::ansible::play/)'
}

part_root() {
  e2e "$KUBELET" 'test(/^root::/) - test(/^root::(bosh_hooks|systemd|packages)/)'
  e2e "$KUBELET ruby pgrep" 'test(/^root::bosh_hooks/)'
  e2e "$PODS /lib/systemd/systemd ansible-playbook" 'test(/^root::systemd/)'
}

part_pods() {
  e2e "$PODS ansible-playbook" 'test(/^pods::/)'
}

part_old() {
  local first_on_path=$old_kubernetes/bin
  e2e "$API old-kubernetes" 'test(/^(api::(wait|pods)|fleet::(deregister|can_stop::(a_voter|the_budget)))/)'
  e2e "$API old-kubernetes" 'test(/^update::(compare|cordon|drain|dry_run|halt|past|record)/)'
  e2e "$KUBELET old-kubernetes" 'test(/^root::kubelet/)'
  e2e "$PODS old-kubernetes" 'test(/^pods::(compare::good_updates|network::a_node)/)'
}

part_shipped() {
  step 'staging the BOSH release' "gcc $STATIC" scripts/bosh-release --stage-only
  step 'building the packages' "gcc $PACKAGES" scripts/dist
  e2e "$API $STATIC git" 'test(/^shipped::/) - test(/^shipped::(bosh|install)/)'
  e2e "$KUBELET $STATIC ruby" 'test(/^shipped::bosh/)'
  e2e "$API $PACKAGES" 'test(/^shipped::install/) - test(the_aarch64)'
  e2e "$API $PACKAGES aarch64-unknown-linux-musl aarch64-linux-gnu-gcc qemu-aarch64" 'test(the_aarch64)'
  e2e "$KUBELET $PACKAGES systemd-analyze" 'test(/^root::packages/)'
}

part_vm() {
  local needs="$PODS $STATIC x86-64 gcc dpkg-deb qemu-system-x86_64 mmdebstrap mke2fs ssh systemctl"
  step "building the virtual machine's root folder" "$needs" tests/rig/vm/make-root
  step 'building the .deb' "$needs" scripts/dist --deb
  e2e "$needs" 'test(/^vm::/)'
}

# build_ahead PART...: compiles what their steps will need, in the time that the end-to-end tests leave idle.
# It hides a failure, which the step itself then shows.
build_ahead() {
  local parts=" $* " idle=(chrt --idle 0)
  {
    # The others would keep nextest from starting, since they lock the folder that it builds in.
    [[ $parts != *' shipped '* ]] || "${idle[@]}" scripts/build aarch64
    [[ $parts != *' unit '* ]] || "${idle[@]}" cargo test --locked --lib --no-run
    [[ $parts != *' lint '* ]] || "${idle[@]}" "${CLIPPY[@]}"
    [[ $parts != *' shipped '* ]] || "${idle[@]}" cargo build --locked
  } &>/dev/null || true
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
