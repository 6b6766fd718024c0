"""roles/drain in this process, for a `Run` of support.maintenance."""

import sys

from support.maintenance import TIMEOUT, Killed

MEMBERS = ["cat /etc/pve/.members"]


def drain(run, nodes, check=False, **options):
    step = _steps(run, check=check, **options)
    due = step("choose", nodes=nodes)["nodes"]
    if not due:
        return
    order = step("begin", answers=run.shell(due, MEMBERS))["order"]
    if check:
        return
    try:
        for turn, node in enumerate(order):
            prepared = step("prepare", nodes=order[turn:])
            answers = run.shell([node], prepared["commands"], stop=True)
            step("empty", answers=answers, receipt=prepared["receipt"])
    finally:
        if not isinstance(sys.exception(), Killed):
            finished = step("finish")
            if finished["node"]:
                step("return", answers=run.shell([finished["node"]], finished["commands"]))


def undrain(run, nodes, check=False, **options):
    step = _steps(run, check=check, playbook="undrain", **options)
    due = step("choose", nodes=nodes)["nodes"]
    if check or not due:
        return
    try:
        for node in due:
            commands = step("release", answers=run.shell([node], MEMBERS))["commands"]
            step("return", answers=run.shell([node], commands))
    finally:
        if not isinstance(sys.exception(), Killed):
            step("finish")


def _steps(run, **options):
    def step(name, **params):
        run._phase(name)
        return run.module("drain_step", step=name, timeout=TIMEOUT, **options, **params)

    return step
