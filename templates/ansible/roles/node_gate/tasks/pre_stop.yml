---
# Found only in post_start, this would stop the play with the node drained and updated.
- name: Check the arguments that post-start will get
  ansible.builtin.import_tasks: check_version.yml
  vars:
    node_gate_arguments: >-
      {{ node_gate_args | default([]) | select('defined') | list
         + node_gate_post_start_args | default([]) | select('defined') | list }}

- name: Prepare the node for its update
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: pre-stop
    node_gate_argument_lists:
      - "{{ ['--take-turn'] if node_gate_take_turn | bool else [] }}"
      # A turn makes can-stop's checks, so it takes that command's arguments too.
      - "{{ node_gate_can_stop_args if node_gate_take_turn | bool else [] }}"
      - "{{ ['--drain'] if node_gate_drain | bool else [] }}"
      - "{{ ['--delete-emptydir-data'] if node_gate_drain | bool and node_gate_delete_emptydir_data | bool else [] }}"
      - "{{ ['--evict-jobs'] if node_gate_drain | bool and node_gate_evict_jobs | bool else [] }}"
      - "{{ ['--ignore-workloads'] if node_gate_ignore_workloads | bool else [] }}"
      - "{{ node_gate_update_args }}"
      - "{{ node_gate_pre_stop_args }}"
