"""The argument spec of the `drills` documentation fragment."""

from __future__ import annotations

from typing import Any

DRILLS_SPEC: dict[str, dict[str, Any]] = {
    "policy": {"type": "raw"},
    "timeout": {"type": "raw"},
    "exercise": {"type": "dict"},
    "drills": {
        "type": "dict",
        "options": {
            "live": {"type": "raw"},
            "node": {"type": "raw"},
            "accept_outage": {"type": "raw"},
            "power_off": {"type": "raw"},
            "power_on": {"type": "raw"},
            "hosts": {"type": "list", "elements": "str"},
        },
    },
}
