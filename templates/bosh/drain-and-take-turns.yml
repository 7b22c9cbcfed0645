# An ops-file that has each k3s VM take a turn and drain before it stops. It goes after add-node-gate.yml:
#   node-gate manifests --drain | kubectl apply -f -
#   bosh deploy k3s.yml -o add-node-gate.yml -o drain-and-take-turns.yml
# The first line lets agents read the other nodes and all pods, with their environment values.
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

# An agent cannot park another node, so its log aims that command at the servers. This is their group's name too.
- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate/properties?/park_from
  value: server

# A VM that waits for its turn uses up its timeout. Raise this only together with pre_stop.max_unavailable.
- type: replace
  path: /instance_groups/name=agent/update?/max_in_flight
  value: 1

# The wrapper sleeps in the hope that the node has recovered. The gate waits until it has.
- type: replace
  path: /instance_groups/name=server/jobs/name=k3s-server/properties?/k3s/bosh-post-start-delay-seconds
  value: 0

- type: replace
  path: /instance_groups/name=agent/jobs/name=k3s-agent/properties?/k3s/bosh-post-start-delay-seconds
  value: 0
