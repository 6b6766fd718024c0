"""The command that backs each kind of run out, and what it leaves as it is."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...._model.cluster import Cluster
from ...._model.errors import EvenkeelError
from ...._model.scheduler.forecast import forecast
from ...._policy.desired import desired_state
from ...._policy.parse import parse_policy
from ...._policy.plan import DEFAULT_MAX_MOVES, expected_moves
from ...._policy.undo import undo_policy
from ...approval.plan import action_of_move
from ...planner.moves import PlannedMove
from ...safeguards.pins import unpinned
from .document import BackOut, Command

NOTHING = BackOut(limits=["Nothing changes, so there is nothing to back out."])
ONLY_READ = BackOut(
    limits=[
        "An audit only reads, so there is nothing to back out. Under --check, apply and rollout"
        " make the plan for this change, with the command that backs it out."
    ]
)
NOT_BEGUN = BackOut(limits=["The rollout has written nothing, so there is nothing to back out."])
AFTER_ROLLBACK = BackOut(limits=["No command backs a rollback out. Run the rollout again."])
_STAY = "Guests stay where they are by then, unless a restored rule moves them."
_RECOVERS = (
    "It ends maintenance mode, brings the guests back, starts those that were shut down and resumes"
    " the balancer."
)
_PLAIN = re.compile(r"[\w./:+-]+")


@dataclass(frozen=True)
class Invocation:
    """What a command needs to reach the same cluster and files as this run."""

    output_dir: str
    inventories: Sequence[str] = ()
    host: str | None = None  # in a fleet

    def command(self, playbook: str, **variables: object) -> str:
        words = ["ansible-playbook", *(w for one in self.inventories for w in ("-i", one))]
        words += [playbook, *(["--limit", self.host] if self.host else [])]
        for name, value in variables.items():
            words += ["-e", _assignment(name, value)]
        return shlex.join(words)


@dataclass(frozen=True)
class Undoing:
    """A back-out that takes a playbook of its own, as no stored state describes it."""

    tasks: Sequence[tuple[str, str, Mapping[str, Any]]] = ()  # name, module and options
    variables: Mapping[str, object] = field(default_factory=dict)  # for the command line
    limits: Sequence[str] = ()


def of_apply(have: Cluster, want: Cluster) -> Undoing:
    policy = undo_policy(have, want)
    if not policy:
        return Undoing(limits=["No setting changes its meaning, so there is nothing to back out."])
    settled = forecast(want, balancer=False).after if expected_moves(have, want) else want
    try:
        back = desired_state(settled, parse_policy(policy))
    except EvenkeelError as error:
        return Undoing(limits=[f"No command backs this out: its reverse is refused. {error}"])
    moves, limits = expected_moves(settled, back), [_STAY]
    variables: dict[str, object] = {}
    if restarts := {m.sid for m in moves if action_of_move(back.guests[m.sid]) == "restart"}:
        variables["evenkeel_allow_restarts"] = True
        limits.append(f"The restored rules restart {have.labels(restarts)}.")
    if (moved := len({move.sid for move in moves})) > DEFAULT_MAX_MOVES:
        variables["evenkeel_max_moves"] = moved
    repinned = {sid for sid in unpinned(back) - unpinned(want) if sid in want.resources}
    if repinned or (back.crs.balancing and not want.crs.balancing):
        variables["evenkeel_balancer_on"] = True
        limits.append(
            "evenkeel_balancer_on lets it switch the balancer on and lift pins. That would also end"
            " an emergency stop."
        )
    if back.crs.balancing and (not want.crs.balancing or unpinned(back) - unpinned(want)):
        limits.append("Like any apply, it pins a guest that a move by the balancer would harm.")
    if powered := {
        sid
        for sid in want.ha_guests() - have.ha_guests()
        if (want.resources[sid].requested == "started") != have.guests[sid].running
    }:
        limits.append(f"It leaves {have.labels(powered)} in the power state that the policy gave.")
    if stopped := {
        sid
        for entry in policy.get("resources", ())
        if entry.get("ha_state") in ("stopped", "disabled")
        for sid in entry["guests"]
    }:
        limits.insert(0, f"It stops {have.labels(stopped)}, as HA's earlier state asks.")
    task = "Restore the earlier settings", "policy_apply", {"policy": policy}
    return Undoing([task], variables, limits)


def of_moves(cluster: Cluster, moves: Sequence[PlannedMove]) -> Undoing:
    """In reverse order, so that each guest finds the room that it left."""
    rehomed = {sid for move in moves if move.spread for sid in move.sids}
    tasks = [
        (f"Move {move.sids[0]} back", "ha_migrate", {"guest": move.sids[0], "node": move.source})
        for move in reversed(moves)
        if rehomed.isdisjoint(move.sids)
    ]
    limits = []
    if rehomed:
        limits.append(
            f"No command moves {cluster.labels(rehomed)} back: the rule of a spread keeps a guest"
            " in its new zone."
        )
    back = {sid for move in moves if rehomed.isdisjoint(move.sids) for sid in move.sids}
    guests = (cluster.guests[sid] for sid in back if sid in cluster.guests)
    if restarts := {guest.sid for guest in guests if action_of_move(guest) == "restart"}:
        limits.append(f"It restarts {cluster.labels(restarts)} once more.")
    if tasks and cluster.crs.balancing:
        limits.append("The balancer is on, and may move the guests again.")
    return Undoing(tasks, limits=limits)


def of_rollout(
    run: Invocation, *, has_baseline: bool = True, was_on: bool = False, upgrades: bool = False
) -> BackOut:
    playbook = "evenkeel.pve.rollback"
    stop = Command(
        "To switch the balancer off at once", run.command(playbook, evenkeel_rollback="balancer")
    )
    if not has_baseline:
        lost = "No command takes the rest back: the rollout's first state.json is not here."
        return BackOut([stop], [lost])
    whole = run.command(playbook, evenkeel_rollback="baseline", evenkeel_output_dir=run.output_dir)
    limits = [
        "The first needs the state.json that the rollout saves in its output directory.",
        f"{_STAY} What others have edited since stays too.",
    ]
    if was_on:
        limits.append("The balancer was on before. For that too, add -e evenkeel_balancer_on=true.")
    if upgrades:
        limits.append("No command takes the upgrade of the nodes back.")
    return BackOut([Command("To back out", whole), stop], limits)


def of_node_work(run: Invocation, *, upgrades: bool, has_tasks: bool) -> BackOut:
    lasting = {"installed packages": upgrades, "what the tasks do": has_tasks}
    limits = [f"No command takes back {what}." for what, given in lasting.items() if given]
    recover = Command("To back out of a run that has stopped", run.command("evenkeel.pve.recover"))
    return BackOut([recover], [_RECOVERS, *limits])


def after_node_work(during: BackOut) -> BackOut:
    lasting = [limit for limit in during.limits if limit != _RECOVERS]
    return BackOut(limits=["Every node is back in service, so nothing is left open.", *lasting])


def _assignment(name: str, value: object) -> str:
    """Ansible splits `name=value` at spaces, and would run braces as a template."""
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    if _PLAIN.fullmatch(text):
        return f"{name}={text}"
    return f'{{"{name}": {"!unsafe " * ("{" in text)}{json.dumps(text, ensure_ascii=False)}}}'
