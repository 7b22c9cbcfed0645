# An ops-file for runtime-config.yml that has each k3s VM take a turn and drain before it stops:
#   node-gate manifests --drain | kubectl apply -f -
#   bosh update-runtime-config --name node-gate runtime-config.yml -o addon-drain-and-take-turns.yml
# Every cluster needs that first line, which lets agents read the other nodes and all pods, with their environment values.
# An addon cannot set how a deployment updates. Give every k3s group `serial: true` and `max_in_flight: 1`.
- type: replace
  path: /addons/name=node-gate/jobs/name=node-gate/properties?/pre_stop/take_turn
  value: true

- type: replace
  path: /addons/name=node-gate/jobs/name=node-gate/properties?/pre_stop/drain
  value: true
