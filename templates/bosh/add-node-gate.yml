# An ops-file that adds the gate to a k3s deployment's servers and agents:
#   bosh deploy k3s.yml -o add-node-gate.yml
# Change the two instance groups' names below to yours: BOSH takes no variables in a path.
- type: replace
  path: /releases/name=node-gate?
  value:
    name: node-gate
    version: latest

# One key at a time, so that a job that is already there keeps its other properties.
- type: replace
  path: /instance_groups/name=server/jobs/name=node-gate?/release
  value: node-gate

- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate?/release
  value: node-gate

# k3s-wrapper cordons the node to drain it, and ignores a failure to uncordon it.
- type: replace
  path: /instance_groups/name=server/jobs/name=node-gate/properties?/post_start/expect_uncordon
  value: true

- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate/properties?/post_start/expect_uncordon
  value: true

# Groups that update side by side would each take a bad update, and one could use up its timeout waiting for the other's turns.
- type: replace
  path: /instance_groups/name=server/update?/serial
  value: true

- type: replace
  path: /instance_groups/name=agent/update?/serial
  value: true

# Servers take turns, so a second one in flight would only wait, against its timeout.
- type: replace
  path: /instance_groups/name=server/update?/max_in_flight
  value: 1
