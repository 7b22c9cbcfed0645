# How a drain moves pods.

- name: two replicas on one node move one after the other
  also-real: true
  cluster: {nodes: 2, workloads: [{placed: [1, 1]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, not-before: 14, within: 20}
    - evicted: [web, web]
    - fewest-ready: [web, 1]
    - run: {node: 1, command: post-start --stable-for 0s}
    - marks: [1, ""]
