# An ops-file that adds the gate to a k3s deployment's servers and agents:
#   bosh deploy k3s.yml -o add-node-gate.yml -v server_group=server -v agent_group=agent
- type: replace
  path: /releases/name=node-gate?
  value:
    name: node-gate
    version: latest

- type: replace
  path: /instance_groups/name=((server_group))/jobs/name=node-gate?
  value:
    name: node-gate
    release: node-gate

- type: replace
  path: /instance_groups/name=((agent_group))/jobs/name=node-gate?
  value:
    name: node-gate
    release: node-gate
