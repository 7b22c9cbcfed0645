---
# YAML reads an unquoted 1.30 as the number 1.3. A template may since have made text of it, but no kubelet is that old.
- name: Check that the kubelet's version is text
  ansible.builtin.assert:
    that:
      - node_gate_arguments | zip(node_gate_arguments[1:]) | selectattr(0, 'eq', '--kubelet-version') | map('last') | select('number') | list is falsy
      - node_gate_arguments | join(' ') is not search('--kubelet-version[= ]v?1[.][0-9]( |$)')
    fail_msg: >-
      The version for --kubelet-version is written as a number, and YAML reads 1.30 as 1.3.
      Quote it where it is set, as in [--kubelet-version, "1.30"].
    quiet: true
