---
galaxy_info:
  author: The node-gate developers
  description: Stops a rolling update at the first bad Kubernetes node
  license: Apache-2.0
  min_ansible_version: "2.16"
  standalone: false
allow_duplicates: true
dependencies: []
