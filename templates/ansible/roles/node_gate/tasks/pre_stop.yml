---
- name: Prepare the node for its update
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: pre-stop
    node_gate_argument_lists: "{{ node_gate_pre_stop_lists }}"
    # Found only in post_start, a wrong flag would stop the play with the node drained and updated.
    # That step may be given a timeout of its own, so this one is long enough for any --stable-for.
    node_gate_later_commands:
      post-start: "{{ [['--timeout=24h']] + node_gate_known_post_start_lists }}"
