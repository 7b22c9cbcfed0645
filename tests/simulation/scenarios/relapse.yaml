# A node is watched after it has passed.

- name: a DaemonSet crash-loops just after the pass, until a fix comes
  cluster: &three {nodes: 3, workloads: [{name: agent, kind: daemon-set}, {placed: [2, 3]}]}
  steps:
    - &stop {run: {node: 1, command: pre-stop --take-turn --drain}}
    - &start {run: {node: 1, command: post-start, within: 16}}
    - act: {break: [1, {crashes: {only: [agent]}}]}
    - sleep: 3
    - &refused {run: {node: 2, command: pre-stop --take-turn --drain --timeout 20s, exits: 1, says: ["node-1: relapsed (daemonset/shop/agent fails"]}}
    - run: {node: 2, command: status, exits: 1, says: [relapsed]}
    - run: {node: 2, command: cluster --timeout 40s, exits: 1, says: [relapsed]}
    - sleep: 7200
    - *refused
    - act: {start-kubelet: 1}
    - sleep: 30
    - *refused
    - run: {node: 1, command: park}
    - run: {node: 2, command: can-stop}
    - *stop
    - run: {node: 1, command: post-start --timeout 30s, exits: 1, says: [daemonset/shop/agent]}
    - act: {mend: 1}
    - act: {start-kubelet: 1}
    - run: {node: 1, command: post-start}
    - run: {node: 2, command: pre-stop --take-turn --drain}

- name: it begins during the next node's drain
  cluster: {nodes: 3, workloads: [{name: agent, kind: daemon-set}, {placed: [2, 3], ends-in: 20}]}
  steps:
    - *stop
    - *start
    - start: {node: 2, command: pre-stop --take-turn --drain --timeout 60s, exits: 1, says: ["node-1: relapsed"]}
    - sleep: 5
    - act: {break: [1, {crashes: {only: [agent]}}]}
    - finish

- name: the GPUs go just after the pass
  cluster: *three
  steps:
    - *stop
    - *start
    - act: {break: [1, loses-gpu]}
    - &no-gpu {run: {node: 2, command: pre-stop --take-turn --timeout 10s, exits: 1, says: ["node-1: relapsed (a.test/gpu has 0"]}}
    - sleep: 7200
    - act: {start-kubelet: 1}
    - *no-gpu
    - run: {node: 1, command: reset}
    - run: {node: 2, command: pre-stop --take-turn, within: 1}

- name: a pod that was broken before the update is no relapse, and a healthy node delays nobody
  cluster: *three
  steps:
    - act: {crash: [agent, 1]}
    - sleep: 60
    - *stop
    - *start
    - run: {node: 2, command: pre-stop --take-turn, within: 1}
    - run: {node: 2, command: status}

- name: what goes wrong long after the pass is no relapse
  cluster: *three
  steps:
    - *stop
    - *start
    - sleep: 86400
    - act: {crash: [agent, 1]}
    - sleep: 600
    - run: {node: 2, command: status}
    - act: {break: [1, not-ready]}
    - run: {node: 2, command: status}

- name: a node goes NotReady a little after its pass
  cluster: *three
  steps:
    - *stop
    - *start
    - sleep: 20
    - act: {break: [1, not-ready]}
    - run: {node: 2, command: status, exits: 1, says: [relapsed, Ready=False]}

- name: an unattended update takes the GPUs before pre-stop runs
  cluster: *three
  steps:
    - *stop
    - *start
    - sleep: 86400
    - act: {break: [1, loses-gpu]}
    - *stop
    - act: {reboot: 1}
    - run: {node: 1, command: post-start --timeout 40s, exits: 1, says: [a.test/gpu has 0 allocatable]}

- name: the GPUs go with their device plugin
  cluster: *three
  steps:
    - *stop
    - *start
    - act: {delete: agent}
    - act: {break: [1, loses-gpu]}
    - sleep: 5
    - run: {node: 2, command: status}
    - *stop
    - *start

- name: a DaemonSet is deleted during the update
  cluster: *three
  steps:
    - *stop
    - act: {delete: agent}
    - run: {node: 1, command: post-start, within: 17, says: [it has been deleted]}

- name: somebody else's maintenance spends the budget, and a plan for one does not
  cluster: {nodes: 3}
  steps:
    - act: {set-condition: [2, MaintenancePlanned]}
    - run: {node: 1, command: can-stop, within: 1}
    - act: {set-condition: [2, MaintenanceInProgress]}
    - act: {set-condition: [3, DrainInProgress]}
    - run: {node: 1, command: can-stop --timeout 3s --max-unavailable 2, exits: 1, says: ["node-2: MaintenanceInProgress=True", "node-3: DrainInProgress=True"]}
