# Runs that overtake each other, and last writes that are denied.

- name: a reset does not turn a waiting post-start into a pass
  cluster: {nodes: 1}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {break: [1, loses-gpu]}
    - start: {node: 1, command: post-start, exits: 1, says: [a.test/gpu]}
    - sleep: 5
    - run: {node: 1, command: reset}
    - finish
    - marks: [1, ""]

- name: a post-start that a reset has overtaken passes once the loss is mended
  cluster: {nodes: 1}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {break: [1, loses-gpu]}
    - start: {node: 1, command: post-start, not-before: 45, never-says: ["hand-back:"]}
    - sleep: 5
    - run: {node: 1, command: reset}
    - sleep: 25
    - act: {mend: 1}
    - finish

- name: an older post-start does not hand back a node that is drained anew
  cluster: {nodes: 2}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - start: {node: 1, command: post-start}
    - sleep: 5
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - finish
    - marks: [1, record turn cordon]
    - run: {node: 2, command: pre-stop --take-turn, exits: 1, says: ["node-1: holds a turn"]}
    - run: {node: 1, command: post-start}
    - marks: [1, ""]

- name: an older post-start deletes no canary and leaves no halt
  cluster: {nodes: 1, workloads: [{name: canary, kind: daemon-set, labels: {node-gate/canary: "true"}}]}
  steps:
    - run: {node: 1, command: pre-stop}
    - act: {break: [1, not-ready]}
    - start: {node: 1, command: post-start, exits: 1, never-says: ["canary: deleted"]}
    - sleep: 5
    - run: {node: 1, command: pre-stop}
    - act: {mend: 1}
    - finish
    - marks: [1, record]

- name: a reset ends a drain at once
  cluster: {nodes: 2, workloads: [{placed: [1, 2], budget: {min-available: 2}}]}
  steps:
    - start: {node: 1, command: pre-stop --drain, exits: 1, within: 7, says: [taken over]}
    - sleep: 5
    - run: {node: 1, command: reset}
    - finish
    - marks: [1, ""]
    - start: {node: 1, command: pre-stop --drain --leaving, exits: 1, within: 7, says: [taken over]}
    - sleep: 5
    - run: {node: 1, command: reset}
    - finish
    - marks: [1, ""]

- name: one 403 does not end the halt, nor the hand-back of --warn-only
  cluster: {nodes: 2}
  steps:
    - run: {node: 1, command: pre-stop --drain}
    - run: {node: 2, command: pre-stop --drain}
    - act: {break: [1, not-ready]}
    - act: {break: [2, not-ready]}
    - act: {refuse: {request: PATCH, status: 403, times: 1}}
    - run: {node: 1, command: post-start, exits: 1}
    - marks: [1, record halt cordon]
    - act: {refuse: {request: PATCH, status: 403, times: 1}}
    - run: {node: 2, command: post-start --warn-only}
    - marks: [2, ""]

- name: one 403 does not end the undo
  cluster: {nodes: 2, workloads: [{placed: [1, 2], budget: {min-available: 2}}]}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --drain, exits: 1, says: [done    undo]}
    - sleep: 5
    - act: {refuse: {request: PATCH, status: 403, times: 1}}
    - finish
    - marks: [1, ""]

- name: the halt outlasts an API server that is away for a moment
  cluster: {nodes: 1}
  steps:
    - run: {node: 1, command: pre-stop --drain}
    - act: {break: [1, not-ready]}
    - act: {refuse: {request: PATCH, status: 503, times: 15}}
    - run: {node: 1, command: post-start --timeout 60s, exits: 1, within: 60}
    - marks: [1, record halt cordon]
