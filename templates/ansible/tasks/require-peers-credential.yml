---
# The gate would wait its whole timeout for a credential, and on one host at a time.
- name: Require a credential for the peers
  vars:
    peers_kubeconfig: "{{ node_gate_cluster_kubeconfig | default(node_gate_kubeconfig | default('')) }}"
  block:
    - name: Look for the kubeconfig
      ansible.builtin.stat:
        path: "{{ peers_kubeconfig }}"
        follow: true
        get_checksum: false
      register: peers_kubeconfig_file
      when: peers_kubeconfig is truthy

    - name: Check that the host can read the other nodes
      ansible.builtin.assert:
        that: peers_kubeconfig_file.stat.readable | default(false)
        fail_msg: >-
          Set node_gate_cluster_kubeconfig to the path of a kubeconfig on this host that may read the other nodes.
          Taking a turn needs one, and the kubelet's own may not.
        quiet: true
