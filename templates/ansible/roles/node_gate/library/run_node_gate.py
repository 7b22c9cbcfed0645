"""Runs node-gate as one task, whose failure and message are the gate's own."""

import json
import os
import shutil
from typing import Any, List, Mapping, Optional, Tuple

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: run_node_gate
short_description: Run node-gate, and fail with its verdict
description:
  - The node_gate role runs each of its steps with this. Use the role, which has the stable interface.
  - In check mode, pre-stop gets --dry-run, and the other commands that write are skipped.
author: The node-gate developers
options:
  program:
    description: The node-gate binary.
    type: str
    required: true
  fallback:
    description: The program to run if that one is not on the PATH.
    type: str
  command:
    description: The command to run. Without one, only later_commands and find_kubelet_unit are seen to.
    type: str
  argument_lists:
    description: The command's arguments, as a list of lists. Nothing in them is expanded.
    type: list
    elements: raw
    default: []
  later_commands:
    description: The argument lists of commands that will run later, by command. They are checked first.
    type: dict
    default: {}
  find_kubelet_unit:
    description: With no command, also find the systemd unit that runs the kubelet.
    type: bool
    default: false
  park_command:
    description: What a failure tells the operator to run to park a node, with {node} for its name.
    type: str
"""

EXAMPLES = """
- name: Wait until the node is healthy
  run_node_gate:
    program: node-gate
    command: wait
    argument_lists: [[--stable-for, 30s]]
"""

RETURN = """
report:
  description: The gate's JSON report.
  type: dict
  returned: when the gate printed one
rc:
  description: The gate's exit code, or 0 if it was skipped.
  type: int
  returned: when the gate printed a report, or was skipped
is_preview:
  description: Whether this was a dry run of pre-stop, in check mode.
  type: bool
  returned: when the command was run
kubelet_unit:
  description: The unit that runs the kubelet, or an empty string if it was not asked for.
  type: str
  returned: when there is no command, and all checks have passed
"""

READ_ONLY_COMMANDS = ("wait", "can-stop", "cluster", "status")
PARK_VARIABLES = ("NODE_GATE_PARK_COMMAND", "NODE_GATE_REMOTE_PARK_COMMAND")


def has_changed(report: Mapping[str, Any]) -> bool:
    """A write whose answer was lost may have happened. An Event changes nothing that a play manages."""
    return any(
        finding.get("write") in ("done", "unconfirmed") and finding["subject"] != "event"
        for finding in report["findings"]
    )


def has_halted(report: Mapping[str, Any]) -> bool:
    return report["verdict"] != "pass" and any(
        finding["check"] == "halt" and finding.get("write") in ("done", "already") for finding in report["findings"]
    )


def explain(report: Mapping[str, Any], with_notes: bool) -> str:
    """The summary, then what blocks and what to do about it."""
    lines = [report["summary"]]
    for state in ("fail", "unknown", "note"):
        for finding in report["findings"]:
            if finding["state"] == state and (state != "note" or with_notes or finding["subject"] == "losses"):
                lines.append(describe(finding, report["node"]))
                if "next_step" in finding:
                    lines.append("  next: " + finding["next_step"])
    return "\n".join(lines)


def list_nodes(report: Mapping[str, Any]) -> str:
    """The rows of `status`, which stand in place of its findings."""
    rows = ["{name}: {state}: {reason}\n  next: {next_step}".format(**row) for row in report["nodes"]]
    return "\n".join([report["summary"], *rows])


def describe(finding: Mapping[str, Any], own_node: Optional[str]) -> str:
    other_node = [finding["node"]] if finding["node"] not in (None, own_node, finding["subject"]) else []
    return ": ".join(other_node + [finding["subject"], finding["detail"]])


def find_program(program: str, fallback: Optional[str]) -> str:
    """An earlier play may have installed the program in a folder that sudo leaves out of the PATH."""
    if fallback and not shutil.which(program) and os.path.exists(fallback):
        return fallback
    return program


def flatten(item: Any) -> List[str]:
    if isinstance(item, list):
        return [word for part in item for word in flatten(part)]
    return [] if item is None else [str(item)]


def join_arguments(module: AnsibleModule, command: str, lists: List[Any]) -> List[str]:
    if any(isinstance(arguments, str) for arguments in lists):
        module.fail_json(msg="The arguments for node-gate %s must be a list, such as [--stable-for, 30s]" % command)
    return flatten(lists)


def run_gate(module: AnsibleModule, arguments: List[str]) -> Tuple[int, str, str]:
    argv = [find_program(module.params["program"], module.params["fallback"]), *arguments]
    park_command = module.params["park_command"]
    environment = dict.fromkeys(PARK_VARIABLES, park_command) if park_command else {}
    try:
        code, stdout, stderr = module.run_command(
            argv, environ_update=environment, expand_user_and_vars=False, handle_exceptions=False
        )
    except OSError as error:
        advice = "set node_gate_binary, or put it on the PATH of the host"
        module.fail_json(msg="cannot run node-gate; %s: %s" % (advice, error))
    return code, stdout, stderr


def ask(module: AnsibleModule, question: List[str], complaint: str) -> str:
    """Returns the answer of `node-gate hook`, or fails the task."""
    code, stdout, stderr = run_gate(module, ["hook", *question])
    if code != 0:
        module.fail_json(msg="%s: %s" % (complaint, (stderr or stdout).strip()))
    return stdout.strip()


def main() -> None:
    module = AnsibleModule(
        {
            "program": {"type": "str", "required": True},
            "fallback": {"type": "str"},
            "command": {"type": "str"},
            "argument_lists": {"type": "list", "elements": "raw", "default": []},
            "later_commands": {"type": "dict", "default": {}},
            "find_kubelet_unit": {"type": "bool", "default": False},
            "park_command": {"type": "str"},
        },
        supports_check_mode=True,
    )
    for later, lists in module.params["later_commands"].items():
        flags = join_arguments(module, later, lists)
        ask(module, ["check-flags", later, *flags], "node-gate %s would refuse its arguments" % later)

    if module.params["command"]:
        run_step(module, module.params["command"])
    elif module.params["find_kubelet_unit"]:
        module.exit_json(kubelet_unit=ask(module, ["kubelet-unit"], "with no update_tasks, the kubelet is restarted"))
    else:
        module.exit_json(kubelet_unit="")


def run_step(module: AnsibleModule, command: str) -> None:
    arguments = join_arguments(module, command, module.params["argument_lists"])

    # Only a module sees check mode whole: ansible_check_mode is false under a play's own `check_mode: true`.
    is_preview = module.check_mode and command == "pre-stop"
    if is_preview:
        arguments.insert(0, "--dry-run")
    elif module.check_mode and command not in READ_ONLY_COMMANDS and "--dry-run" not in arguments:
        module.exit_json(skipped=True, rc=0, msg="node-gate %s was not run in check mode" % command)

    code, stdout, stderr = run_gate(module, [command, *arguments, "--output=json"])
    try:
        report = json.loads(stdout)
    except ValueError:
        nothing_judged = "node-gate exited %d but printed no report; check the binary and the arguments" % code
        module.fail_json(msg=stderr.strip() if code != 0 and stderr else nothing_judged, is_preview=is_preview)

    message = list_nodes(report) if "nodes" in report else explain(report, with_notes=is_preview)
    park_command = module.params["park_command"]
    if park_command and has_halted(report):
        park = park_command.replace("{node}", report["node"])
        message += "\nThe node is halted. To let a fix or a rollback through, park it: " + park
    result = {"changed": has_changed(report), "msg": message, "report": report, "rc": code, "is_preview": is_preview}
    if code != 0:
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
