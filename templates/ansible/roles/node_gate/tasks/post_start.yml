---
- name: Wait until the node has what it had, and hand it back
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: post-start
    node_gate_argument_lists:
      - "{{ ['--uncordon-early'] if node_gate_uncordon_early | bool else [] }}"
      - "{{ node_gate_update_args }}"
      - "{{ node_gate_args }}"
      - "{{ node_gate_post_start_args }}"
