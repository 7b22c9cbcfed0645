# An ops-file that has each k3s VM take a turn and drain before it stops. It goes after add-node-gate.yml:
#   bosh deploy k3s.yml -o add-node-gate.yml -o drain-and-take-turns.yml --var-file node_gate_peers_kubeconfig=FILE
# FILE is a kubeconfig with the role in templates/rbac/can-stop.yaml. Servers use their own k3s.yaml.
# Change the two instance groups' names below to yours: BOSH takes no variables in a path.
- type: replace
  path: /instance_groups/name=server/jobs/name=node-gate/properties?/pre_stop/take_turn
  value: true

- type: replace
  path: /instance_groups/name=server/jobs/name=node-gate/properties?/pre_stop/drain
  value: true

- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate/properties?/pre_stop/take_turn
  value: true

- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate/properties?/pre_stop/drain
  value: true

- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate/properties?/pre_stop/kubeconfig
  value: ((node_gate_peers_kubeconfig))

# The wrapper sleeps in the hope that the node has recovered. The gate waits until it has.
- type: replace
  path: /instance_groups/name=server/jobs/name=k3s-server/properties?/k3s/bosh-post-start-delay-seconds
  value: 0

- type: replace
  path: /instance_groups/name=agent/jobs/name=k3s-agent/properties?/k3s/bosh-post-start-delay-seconds
  value: 0
