---
- name: Restart the kubelet
  ansible.builtin.systemd_service:
    name: kubelet
    state: restarted
