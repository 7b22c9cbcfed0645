# shellcheck shell=bash disable=SC2034
# Where the nodes keep their files, and which addresses they have.

: "${NODE_GATE_SANDBOX:?nodes run only inside tests/rig/sandbox}"
rig=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

DISKS=/var/lib/nodes
# The folders of which each node has its own, and keeps over a reboot.
OWN_FOLDERS=(/etc/{cni,kubernetes,runc} /var/lib/{cni,containerd,kubelet,kube-proxy,node-gate,workloads} /var/log)
CNI_PLUGINS=/usr/lib/cni

GATEWAY=192.0.2.1
POD_NETWORK=10.244.0.0/16
SERVICE_NETWORK=10.96.0.0/24
API_SERVICE=10.96.0.1
DNS_SERVICE=10.96.0.10

# select_node NAME: sets the variables that describe it.
select_node() {
  name=$1
  disk=$DISKS/$name
  number=$(<"$disk/number")
  address=192.0.2.$((100 + number))
  pod_range=10.244.$number.0/24
}

inside() {
  "$rig/on-node" "$name" "$@"
}

# await WHAT COMMAND...
await() {
  local limit=$((SECONDS + 120))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > limit)); then
      echo "never happened: $1" >&2
      return 1
    fi
    sleep 0.5
  done
}
