"""The environment variables that the action plugin sets for a module.

This imports nothing, as the controller compiles all that its plugins import in every run.
"""

from __future__ import annotations

RUN_VARIABLE = "EVENKEEL_RUN"
MEMORY_VARIABLE = "EVENKEEL_MEMORY_DIR"
PROGRESS_VARIABLE = "EVENKEEL_PROGRESS_FILE"
INVENTORY_VARIABLE, HOST_VARIABLE = "EVENKEEL_INVENTORIES", "EVENKEEL_FLEET_HOST"  # URL-quoted
RUN_VARIABLES = ("evenkeel_lock_timeout", "evenkeel_same_cluster")  # set in upper case
