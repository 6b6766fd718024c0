"""The emergency stop's last resort, for when our notes are damaged and cannot be read."""

from __future__ import annotations

from .._api.config import read_crs, write_crs
from .._model.notes import Notes
from .._policy.writes import OptionsWrite
from .session import Session


def switch_off_blindly(session: Session) -> bool:
    """Switch the balancer off and leave the description alone. Return whether it was on."""
    session.require("read", "write_options")
    crs = read_crs(session.client)
    if not crs.auto_rebalance:
        return False
    if not session.check_mode:
        write_crs(session.client, crs.switched_off())
    session.record(OptionsWrite(crs, crs.switched_off(), Notes(), Notes()))
    return True
