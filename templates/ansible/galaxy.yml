---
namespace: node_gate
name: rollout
# scripts/copy-version writes this line.
version: 0.4.0
readme: README.md
authors:
  - The node-gate developers
description: Stops a rolling update at the first bad Kubernetes node
license:
  - Apache-2.0
tags: [infrastructure, kubernetes, linux]
build_ignore: [.ansible, .ansible-lint]
