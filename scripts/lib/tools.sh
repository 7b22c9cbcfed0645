# shellcheck shell=bash
# Finds the programs that the scripts need, or installs pinned ones into a cache.

KUBERNETES_VERSION=1.34.3
COREDNS_VERSION=1.8.4
tool_cache=${NODE_GATE_CACHE:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/node-gate}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints those of the programs that are not on PATH.
missing() {
  local program
  for program; do
    command -v "$program" >/dev/null || printf '%s ' "$program"
  done
}

need() {
  local absent
  absent=$(missing "$@")
  [[ -z $absent ]] || die "missing: $absent"
}

# conda_prefix NAME PACKAGE...: prints the folder of programs, after installing it if need be.
conda_prefix() {
  local prefix=$tool_cache/$1 installer
  shift
  if [[ ! -e $prefix/.complete ]]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
      die "missing: $*. Put the programs on PATH, or install micromamba, mamba or conda so that they can be fetched"
    echo "installing $* into $prefix" >&2
    rm -rf "$prefix"
    mkdir -p "$tool_cache"
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
      die "could not install $*"
    touch "$prefix/.complete"
  fi
  echo "$prefix/bin"
}

pinned_kubernetes() {
  conda_prefix "kubernetes-$1" "kubernetes-server=$1" "kubernetes-client=$1" etcd=3.4.16
}

# use_kubernetes PROGRAM...: puts them on PATH, from KUBEBUILDER_ASSETS, PATH or the cache, or says why not and fails.
use_kubernetes() {
  local assets=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:} absent pinned
  absent=$(PATH=$assets$PATH missing "$@")
  if [[ -n $absent ]]; then
    if ! pinned=$(pinned_kubernetes "$KUBERNETES_VERSION"); then
      echo "${0##*/}: not in KUBEBUILDER_ASSETS or on PATH: $absent" >&2
      return 1
    fi
    PATH=$pinned:$PATH
  fi
  export PATH=$assets$PATH
}

# use_conda_tool PROGRAM VERSION
use_conda_tool() {
  local pinned
  command -v "$1" >/dev/null && return
  pinned=$(conda_prefix "$1-$2" "$1=$2") || return
  export PATH=$PATH:$pinned
}

use_coredns() {
  use_conda_tool coredns "$COREDNS_VERSION"
}

# Adds the target if need be.
has_rust_target() {
  [[ ! -d $(rustc --print target-libdir --target "$1") ]] || return 0
  echo "installing the Rust target $1 with rustup"
  rustup target add "$1"
}

project_version() {
  sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml
}
