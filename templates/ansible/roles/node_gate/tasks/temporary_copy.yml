---
# It lies beside the place of the real one, since a hardened host runs nothing from /tmp.
- name: Find a free name
  ansible.builtin.tempfile:
    path: "{{ node_gate_install_path | dirname }}"
    prefix: .node-gate-check-
  register: node_gate_temporary_copy
  check_mode: false
  changed_when: false

- name: Make the temporary copy
  ansible.builtin.copy:
    src: "{{ node_gate_binary }}"
    dest: "{{ node_gate_temporary_copy.path }}"
    mode: "0700"
  check_mode: false
  changed_when: false
