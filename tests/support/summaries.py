"""The lines with which a playbook ends."""

import re


def summary_in(output):
    """Of every batch. No task but the summary may come last."""
    assert re.findall(r"^TASK \[(.*)\]", output, re.M)[-1] == "Sum up", output
    assert "Could not sum up" not in output, output
    tasks = re.findall(r"^TASK \[Sum up\].*?^ok: ", output, re.M | re.S)
    return "\n".join(line for task in tasks for line in re.findall(r"^  (.*)", task, re.M))
