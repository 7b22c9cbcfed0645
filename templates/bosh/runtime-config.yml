# An addon that puts the gate on every k3s VM of a director:
#   bosh update-runtime-config --name node-gate runtime-config.yml
# An addon cannot set how a deployment updates. Give the k3s groups `serial: true`, and the servers `max_in_flight: 1`.
releases:
  - name: node-gate
    version: 0.4.0

addons:
  - name: node-gate
    include:
      jobs:
        - {name: k3s-server, release: k3s-wrapper}
        - {name: k3s-agent, release: k3s-wrapper}
    jobs:
      - name: node-gate
        release: node-gate
        properties:
          # k3s-wrapper cordons the node to drain it, and ignores a failure to uncordon it.
          post_start: {expect_uncordon: true}
