"""Runs node-gate as one task, whose failure and message are the gate's own."""

import json
from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule

DOCUMENTATION = """
module: run_node_gate
short_description: Run node-gate, and fail with its verdict
description:
  - The node_gate role runs each of its steps with this. Use the role, which has the stable interface.
author: The node-gate developers
options:
  argv:
    description: The program, its command and its arguments. Nothing in them is expanded.
    type: list
    elements: str
    required: true
"""

EXAMPLES = """
- name: Wait until the node is healthy
  run_node_gate:
    argv: [node-gate, wait]
"""

RETURN = """
report:
  description: The gate's JSON report.
  type: dict
  returned: when the gate printed one
"""


def has_changed(report: Mapping[str, Any]) -> bool:
    """A write whose answer was lost may have happened. An Event changes nothing that a play manages."""
    return any(
        finding.get("write") in ("done", "unconfirmed") and finding["subject"] != "event"
        for finding in report["findings"]
    )


def explain(report: Mapping[str, Any]) -> str:
    """The summary, then what blocks and what to do about it."""
    lines = [report["summary"]]
    for finding in report["findings"]:
        if finding["state"] in ("fail", "unknown"):
            lines.append(finding["subject"] + ": " + finding["detail"])
            if "next_step" in finding:
                lines.append("  next: " + finding["next_step"])
    return "\n".join(lines)


def main() -> None:
    module = AnsibleModule({"argv": {"type": "list", "elements": "str", "required": True}})
    argv = module.params["argv"] + ["--output=json"]
    try:
        code, stdout, stderr = module.run_command(argv, expand_user_and_vars=False, handle_exceptions=False)
    except OSError as error:
        module.fail_json(
            msg="cannot run node-gate; set node_gate_binary, or put it on the PATH of the host: %s" % error
        )

    try:
        report = json.loads(stdout)
    except ValueError:
        nothing_judged = "node-gate exited %d but printed no report; check the binary and the arguments" % code
        module.fail_json(msg=stderr.strip() if code != 0 and stderr else nothing_judged, rc=code)

    result = {"changed": has_changed(report), "msg": explain(report), "report": report, "rc": code}
    if code != 0:
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
