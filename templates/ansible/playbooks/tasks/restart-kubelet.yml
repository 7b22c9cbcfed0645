---
- name: Restart the kubelet
  ansible.builtin.systemd_service:
    name: "{{ node_gate_preflight.kubelet_unit }}"
    state: restarted
