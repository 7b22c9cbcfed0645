# shellcheck shell=bash disable=SC2154
# Installs what the tests need, and says what it installs. It uses tools.sh.
# A need is a program, a file, or one of the few words that is_met knows. What cannot be installed just stays unmet.

ANSIBLE_VERSION=2.19.15
# The oldest that docs/ansible.md promises.
OLD_ANSIBLE_VERSION=2.16.14
# From before SelfSubjectReview, which came in 1.28.
OLD_KUBERNETES_VERSION=1.25.3

python_tools=$tool_cache/ansible
old_ansible=$tool_cache/ansible-$OLD_ANSIBLE_VERSION
old_kubernetes=$tool_cache/kubernetes-$OLD_KUBERNETES_VERSION

declare -A DEBIAN_PACKAGES=(
  [/lib/systemd/systemd]=systemd [systemd-analyze]=systemd [systemctl]=systemd
  [/usr/lib/cni/bridge]=containernetworking-plugins [/usr/lib/cni/loopback]=containernetworking-plugins
  [aarch64-linux-gnu-gcc]='gcc-aarch64-linux-gnu libc6-dev-arm64-cross' [qemu-aarch64]=qemu-user
  [conntrack]=conntrack [ip]=iproute2 [iptables]=iptables [nft]=nftables
  [containerd]=containerd [ctr]=containerd [runc]=runc [static-busybox]=busybox-static
  [gcc]='gcc libc6-dev' [git]=git [openssl]=openssl [pgrep]=procps [python-venv]=python3-venv
  [erb]=ruby [rubocop]=rubocop [ruby]=ruby [shellcheck]=shellcheck
  [mke2fs]=e2fsprogs [mmdebstrap]=mmdebstrap [qemu-system-x86_64]=qemu-system-x86 [ssh]=openssh-client
)

is_met() {
  case $1 in
    root) ((EUID == 0)) ;;
    x86-64) [[ $(uname -m) == x86_64 ]] ;;
    *-linux-musl) [[ -d $(rustc --print target-libdir --target "$1") ]] ;;
    rustfmt) cargo fmt --version ;;
    clippy) cargo clippy --version ;;
    static-busybox) command -v busybox && ! ldd "$(command -v busybox)" ;;
    python-venv) /usr/bin/python3 -c 'import ensurepip' ;;
    old-ansible) [[ -e $old_ansible/has-ansible-core==$OLD_ANSIBLE_VERSION ]] ;;
    old-kubernetes) [[ -e $old_kubernetes/.complete ]] ;;
    /*) [[ -x $1 ]] ;;
    *) command -v "$1" ;;
  esac &>/dev/null
}

# Prints those of the needs that are not met.
unmet() {
  local need absent=()
  for need; do
    is_met "$need" || absent+=("$need")
  done
  echo "${absent[*]}"
}

# install_debian_packages NEED...
install_debian_packages() {
  local need packages=()
  for need; do
    case $need in ansible-* | old-ansible | ruff | mypy) need=python-venv ;; esac
    [[ -z ${DEBIAN_PACKAGES[$need]:-} ]] || is_met "$need" || packages+=("${DEBIAN_PACKAGES[$need]}")
  done
  ((${#packages[@]} > 0)) || return 0
  mapfile -t packages < <(echo "${packages[*]}" | tr ' ' '\n' | sort -u)
  if ! is_met root || ! is_met apt-get; then
    echo "not installing these, which takes root on Debian or Ubuntu: ${packages[*]}" >&2
    return
  fi
  echo "installing with apt: ${packages[*]}" >&2
  # A source that fails may not be one that is needed.
  apt-get update -qq || true
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" </dev/null >/dev/null ||
    echo "could not install ${packages[*]}" >&2
}

# install_python_package ENVIRONMENT NAME==VERSION
install_python_package() {
  [[ ! -e $1/has-$2 ]] || return 0
  echo "installing $2 into $1" >&2
  # Ansible takes a quarter less time on a distribution's Python than on one that pyenv has built.
  local interpreter=/usr/bin/python3
  "$interpreter" -c 'import ensurepip, sys; assert sys.version_info >= (3, 11)' 2>/dev/null || interpreter=python3
  [[ -x $1/bin/pip ]] || "$interpreter" -m venv "$1" || return
  "$1/bin/pip" install --quiet --disable-pip-version-check "$2" || return
  rm -f "$1/has-${2%==*}"==*
  touch "$1/has-$2"
}

# What a linter accepts depends on its version, so the pinned one comes before any on PATH.
use_python_tool() {
  install_python_package "$python_tools" "$1" || return
  [[ $PATH == "$python_tools/bin":* ]] || export PATH=$python_tools/bin:$PATH
}

add_rust_component() {
  is_met "$1" && return
  echo "installing $1 with rustup" >&2
  rustup component add "$1"
}

# install_tool NEED: what takes no root. It goes into the tool cache and on PATH, or into the Rust toolchain.
install_tool() {
  case $1 in
    rustfmt | clippy) add_rust_component "$1" ;;
    kube-apiserver) use_kubernetes etcd kube-apiserver kubectl kube-scheduler kube-controller-manager ;;
    kubelet) use_kubernetes kubelet kube-proxy ;;
    old-kubernetes) pinned_kubernetes "$OLD_KUBERNETES_VERSION" >/dev/null ;;
    coredns) use_coredns ;;
    cargo-deny) use_conda_tool cargo-deny 0.19.0 ;;
    cargo-nextest) use_conda_tool cargo-nextest 0.9.132 ;;
    actionlint) use_conda_tool actionlint 1.7.12 ;;
    ansible-playbook) use_python_tool "ansible-core==$ANSIBLE_VERSION" ;;
    ansible-lint) use_python_tool "ansible-core==$ANSIBLE_VERSION" && use_python_tool ansible-lint==26.11.0 ;;
    ruff) use_python_tool ruff==0.17.8 ;;
    mypy) use_python_tool mypy==2.5.0 ;;
    old-ansible) install_python_package "$old_ansible" "ansible-core==$OLD_ANSIBLE_VERSION" ;;
  esac
}

install_tools() {
  local need
  for need; do
    install_tool "$need" || echo "could not install $need" >&2
  done
}
