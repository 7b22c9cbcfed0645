---
# The gate would wait its whole timeout for the file, and only once the hosts before this one are updated.
- name: Look for node_gate_cluster_kubeconfig
  ansible.builtin.stat:
    path: "{{ node_gate_cluster_kubeconfig }}"
    follow: true
    get_checksum: false
  register: cluster_kubeconfig_file

- name: Check that the host can read it
  ansible.builtin.assert:
    that: cluster_kubeconfig_file.stat.readable | default(false)
    fail_msg: >-
      node_gate_cluster_kubeconfig names {{ node_gate_cluster_kubeconfig }}, which cannot be read on this host.
      Put the file there, or unset the variable and run the playbook node_gate.rollout.prepare_cluster.
    quiet: true
