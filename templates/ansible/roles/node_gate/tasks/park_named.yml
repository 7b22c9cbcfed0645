---
# For the park playbook. It parks node_gate_park_node, or with node_gate_is_probe only asks whether this host could.
- name: Park the named node
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: park
    node_gate_argument_lists:
      - "{{ node_gate_park_args }}"
      - ["--node={{ node_gate_park_node }}"]
      - "{{ ['--dry-run', '--timeout=10s'] if node_gate_is_probe | default(false) else [] }}"
