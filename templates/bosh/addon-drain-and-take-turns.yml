# An ops-file for runtime-config.yml that has each k3s VM take a turn and drain before it stops:
#   kubectl apply -f templates/rbac/nodes.yaml
#   bosh update-runtime-config --name node-gate runtime-config.yml -o addon-drain-and-take-turns.yml \
#     -v node_gate_delete_emptydir_data=true
# Every cluster needs that role, which lets agents read the other nodes. With true, the drain evicts pods that have an
# emptyDir on disk, and that data is lost. With false, such a pod refuses the stop, and k3s's own metrics-server has one.
# An addon cannot set how a deployment updates. Give every k3s group `serial: true` and `max_in_flight: 1`.
- type: replace
  path: /addons/name=node-gate/jobs/name=node-gate/properties?/pre_stop/take_turn
  value: true

- type: replace
  path: /addons/name=node-gate/jobs/name=node-gate/properties?/pre_stop/drain
  value: true

- type: replace
  path: /addons/name=node-gate/jobs/name=node-gate/properties?/pre_stop/delete_emptydir_data
  value: ((node_gate_delete_emptydir_data))
