# An ops-file that adds the gate to a k3s deployment's servers and agents:
#   bosh deploy k3s.yml -o add-node-gate.yml
# Change the two instance groups' names below to yours: BOSH takes no variables in a path.
- type: replace
  path: /releases/name=node-gate?
  value:
    name: node-gate
    version: latest

- type: replace
  path: /instance_groups/name=server/jobs/name=node-gate?
  value:
    name: node-gate
    release: node-gate
    properties:
      # k3s-wrapper cordons the node to drain it, and ignores a failure to uncordon it.
      post_start: {expect_uncordon: true}

- type: replace
  path: /instance_groups/name=agent/jobs/name=node-gate?
  value:
    name: node-gate
    release: node-gate
    properties:
      post_start: {expect_uncordon: true}
