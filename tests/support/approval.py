"""Monday's check and Friday's run."""

from dataclasses import replace

VOUCHED = {"EVENKEEL_SAME_CLUSTER": "true"}


def bound(checked, **keys):
    """The option that binds a run to the plan that this result has saved."""
    return {"approval": {"plan_file": checked["plan_file"], **keys}}


def edit_guest(lab, sid, **fields):
    guest = lab.simulation.world.find_guest(sid)
    guest.spec = replace(guest.spec, **fields)
    guest.config = fields.get("config", guest.config)
    lab.rounds(2)


def happen(lab, *events):
    """And let the guest list catch up."""
    lab.event(*events)
    lab.rounds(2)


def refusal(lab, run):
    """The message of a run that fails without a write."""
    earlier = lab.writes()
    result = run()
    assert result.get("failed"), result
    assert lab.writes() == earlier
    return result["msg"]
