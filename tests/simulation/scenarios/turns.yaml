# Turns, and nodes that fail, or only seem to, while a drain waits.

- name: a dip of this node does not cut its drain short
  cluster: {nodes: 2, workloads: [{placed: [1, 2], budget: {min-available: 2}}]}
  steps:
    - start: {node: 1, command: pre-stop --drain, not-before: 60, never-says: [is down]}
    - sleep: 5
    - act: {break: [1, not-ready]}
    - sleep: 25
    - act: {mend: 1}
    - sleep: 30
    - act: {scale: [web, 3]}
    - finish
    - evicted: [web]
    - marks: [1, record cordon]

- name: a node that stays down is let go after 30 seconds
  cluster: {nodes: 2, workloads: [{placed: [1, 2], budget: {min-available: 2}}]}
  steps:
    - start: {node: 1, command: pre-stop --drain, not-before: 34, within: 37, says: [shop/web-p1, it is down]}
    - sleep: 5
    - act: {break: [1, not-ready]}
    - finish
    - evicted: []
    - marks: [1, record cordon]

- name: the budget is checked again when the drain ends
  cluster: {nodes: 3, workloads: [{placed: [1], ends-in: 20, pool: [1, 3]}]}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --drain, exits: 1, says: ["node-2: Ready=False"]}
    - sleep: 5
    - act: {break: [2, not-ready]}
    - finish
    - marks: [1, ""]

- name: a drain that has ended waits for a peer to return
  cluster: {nodes: 3, workloads: [{placed: [1], ends-in: 20, pool: [1, 3]}]}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --drain, not-before: 65, within: 67}
    - sleep: 5
    - act: {break: [2, not-ready]}
    - sleep: 60
    - act: {mend: 2}
    - finish
    - marks: [1, record turn cordon]

- name: quorum is checked again when the drain ends
  cluster: {nodes: 3, voters: 3, workloads: [{placed: [1], ends-in: 20, pool: [1, 3]}]}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --drain --max-unavailable 100%, exits: 1, says: [quorum, node-2]}
    - sleep: 25
    - act: {break: [2, not-ready]}
    - finish
    - marks: [1, ""]
    - act: {mend: 2}
    - run: {node: 1, command: pre-stop --take-turn --drain --max-unavailable 100%}

- name: of three voters that ask at once, one goes
  cluster: {nodes: 3, voters: 3}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --max-unavailable 100%}
    - sleep: 1
    - start: {node: 2, command: pre-stop --take-turn --max-unavailable 100%, exits: 1}
    - start: {node: 3, command: pre-stop --take-turn --max-unavailable 100%, exits: 1}
    - finish
    - finish
    - finish
    - marks: [1, record turn]
    - marks: [2, ""]
    - marks: [3, ""]

- name: a parked voter counts for quorum only while it is alive
  cluster: {nodes: 3, voters: 3}
  steps:
    - run: {node: 3, command: pre-stop --take-turn --drain}
    - act: {break: [3, loses-gpu]}
    - run: {node: 3, command: post-start, exits: 1}
    - run: {node: 1, command: pre-stop --take-turn --max-unavailable 100%, exits: 1, says: ["on node-3: node-gate park"]}
    - run: {node: 3, command: park}
    - run: {node: 1, command: pre-stop --take-turn --max-unavailable 100% --dry-run}
    - act: {stop-kubelet: 3}
    - sleep: 60
    - run: {node: 1, command: pre-stop --take-turn --max-unavailable 100%, exits: 1, says: [mend node-3 first, bosh ignore, --limit]}

- name: a node that has only just died is parked once it counts as down
  cluster: {nodes: 2}
  steps:
    - run: {node: 1, command: pre-stop --take-turn}
    - run: {node: 1, command: park, exits: 1, within: 1, says: [may be about to stop]}
    - act: {stop-kubelet: 1}
    - sleep: 20
    - run: {node: 2, command: park --node node-1, not-before: 59, within: 62}
    - run: {node: 2, command: pre-stop --take-turn}

- name: a worker whose Lease has lapsed is down, though it reads Ready
  cluster: {nodes: 2}
  steps:
    - act: {stop-kubelet: 2}
    - run: {node: 1, command: can-stop, within: 1}
    - sleep: 17
    - run: {node: 1, command: can-stop --timeout 5s, exits: 1, says: ["node-2: Lease not renewed"]}
    - run: {node: 1, command: can-stop --proof none, within: 1}

- name: a drained node passes while others race for the second turn
  cluster: {nodes: 6, workloads: [{placed: [1, 6], ends-in: 5}]}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --drain --max-unavailable 2, within: 6}
    - sleep: 1
    - act: {ask-for-turn: 2}
    - act: {ask-for-turn: 3}
    - finish
