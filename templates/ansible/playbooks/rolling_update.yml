---
# Gives the example play the name node_gate.rollout.rolling_update.
- name: Update every node
  ansible.builtin.import_playbook: ../rolling-update.yml
