"""systemd, as far as a command that outlives its SSH session needs it."""

from __future__ import annotations

from collections.abc import Callable
from itertools import dropwhile

from ..cluster.packages import dropped_session
from ..cluster.system import Unit
from ..cluster.world import Host, World
from .outcome import Outcome, fails, says

VERBS = ("show", "is-active", "stop", "reset-failed")


def start(
    world: World, host: Host, words: list[str], run: Callable[[list[str]], Outcome]
) -> Outcome:
    """systemd-run, for a one-shot service that remains after its exit."""
    name = _unit_option(words) or f"run-{len(host.system.units)}"
    if name in host.system.units:
        return fails(f"Failed to start transient service unit: Unit {name}.service already exists.")

    def work() -> tuple[int, str]:
        outcome = run(list(dropwhile(lambda word: word.startswith("-"), words)))
        return outcome.rc, outcome.stdout + outcome.stderr

    host.system.units[name] = Unit(work)
    dropped = dropped_session(world, host)
    unit = _caught_up(world, host, name)
    if dropped:
        raise dropped
    return Outcome(int(unit is None or unit.status != 0))


def systemctl(world: World, host: Host, words: list[str]) -> Outcome:
    verb, name, *_more = [*(word for word in words if not word.startswith("-")), ""]
    unit = _caught_up(world, host, name)
    state = (
        "inactive" if unit is None else {None: "activating", 0: "active"}.get(unit.status, "failed")
    )
    if verb == "show":
        return says(f"ExecMainStatus={(unit and unit.status) or 0}", f"ActiveState={state}")
    if verb == "is-active":
        # Every service that the lab does not know is taken to run.
        return Outcome(3 * (unit is not None and state != "active"))
    if unit and (state == "failed") == (verb == "reset-failed"):
        host.system.half_configured |= state == "activating"
        del host.system.units[name]
    return Outcome()


def journal(host: Host, words: list[str]) -> Outcome:
    unit = host.system.units.get(_unit_option(words))
    return Outcome(stdout=unit.output if unit else "")


def _caught_up(world: World, host: Host, name: str) -> Unit | None:
    unit = host.system.units.get(name)
    if unit and unit.status is None and not world.suffers("upgrade-hangs", host.name):
        unit.status, unit.output = unit.work()
    return unit


def _unit_option(words: list[str]) -> str:
    return next((word.partition("=")[2] for word in words if word.startswith("--unit=")), "")
