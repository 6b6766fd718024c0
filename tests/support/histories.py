"""Guests with a recorded load."""

from ansible_collections.evenkeel.pve.plugins.module_utils._model.history import pack_column

HOUR, DAY = 3600, 86400
NOW = 100 * DAY
SHORT = {"day": (60, 8 * HOUR)}  # step and length
WEEK = {"day": (600, DAY), "week": (1800, 7 * DAY)}


def recorded(guest, cpu=None, frames=SHORT, mem=None):
    """`cpu` and `mem` give the guest's load at a time; without them the load is steady."""
    history = {}
    for frame, (step, length) in frames.items():
        times = range(NOW - length, NOW, step)
        columns = {
            "cpu": pack_column(cpu(time) if cpu else guest["cpu"] for time in times),
            "mem": pack_column(mem(time) if mem else guest["mem"] for time in times),
        }
        history[frame] = {"start": times.start, "step": step, "columns": columns}
    return {**guest, "history": history}
