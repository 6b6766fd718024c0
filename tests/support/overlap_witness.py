"""What must hold between runs, judged on the lab's own state. It shares no code with the lock."""

import json
import re
from itertools import groupby

from support.overlap_workflows import NODE

_LINE = re.compile(r"^- ([a-z_-]+): `(\{.*\})`$", re.M)
_REVERSIBLE = ("rollout", "rollback")


class Witness:
    def __init__(self, stage):
        self.stage = stage
        self.faults = []
        self._world, self._ha = stage.simulation.world, stage.simulation.stack.status
        self._disarmer, self._began_disarmed = None, self._ha.disarm is not None
        self._rollout_writers = []
        self._claimed_at, self._lapsed = {}, set()
        self.stopped = False
        self.tab_was_saved = False

    def get(self, path):
        current, self.stage.current = self.stage.current, None
        try:
            return self.stage.get(path)
        finally:
            self.stage.current = current

    def options(self):
        stored = self.get("/cluster/options")
        notes = {key: json.loads(row) for key, row in _LINE.findall(stored.get("description", ""))}
        return str(stored.get("crs", {}).get("ha-auto-rebalance")) == "1", notes

    def wrote(self, actor, request, send):
        if request.path != "/cluster/options":
            reply = send()
            if reply.status != 200:
                return reply
            if request.path.endswith("/disarm-ha"):
                self._disarmer = actor  # nobody disarms by hand here, so every disarm is ours
            if request.path.endswith("/arm-ha"):
                self._disarmer = None
            if "/ha/resources" in request.path:
                self._rollout_wrote(actor)
            return reply
        _on, before = self.options()
        reply = send()
        _on, after = self.options()
        if actor.name == "tab":
            self.tab_was_saved = True
        elif not self.tab_was_saved:  # a write of ours that crosses it brings the notes back
            self._check_notes(actor, before, after)
        return reply

    def round_passed(self):
        for actor in self.stage.actors:
            tasks = actor.alive and getattr(actor, "tasks", None)
            if tasks == "window" and not self._is_disarmed():
                self._fault(1, f"HA is armed while the tasks of {actor.name} run")
            guests = self._world.hosts[NODE].guests.values()
            if tasks == "node" and (any(one.running for one in guests) or not self._is_drained()):
                self._fault(1, f"{NODE} takes guests while the tasks of {actor.name} run")

    def ended(self, actor):
        if actor.outcome != "ok":
            return
        _on, notes = self.options()
        self.stopped |= actor.name == "stop"
        # A dead run's disarm becomes somebody else's once a tab has erased its note.
        if self._disarmer is actor and not (self.tab_was_saved and self._began_disarmed):
            self._fault(2, f"{actor.name} ends ok with HA disarmed by it")
        for key in ("pause", "window", "node-work"):
            if notes.get(key, {}).get("run") == actor.id:
                self._fault(2, f"{actor.name} ends ok with its {key} standing")
        if getattr(actor, "finished_rollout", False) and "finished-rollout" in notes:
            rows = self.get("/cluster/ha/resources")
            if pins := [row["sid"] for row in rows if str(row.get("auto-rebalance")) == "0"]:
                self._fault(2, f"the rollout is finished, with pins on {pins}")

    def check_stop_stands(self):
        on, notes = self.options()
        is_marked = "evenkeel-stop-" in str(self.get("/cluster/ha/rules"))
        is_noted = "emergency-stop" in notes and "pause" not in notes
        if self.stopped and (on or not (is_noted or is_marked)):
            self._fault(5, f"the stop does not stand: on={on}, notes={sorted(notes)}")

    def _check_notes(self, actor, before, after):
        live = {one.id for one in self.stage.actors if one.alive and one is not actor}
        for key in ("window", "node-work"):
            if before.get(key, {}).get("run") in live and before[key] != after.get(key):
                self._fault(3, f"{actor.name} erases another's {key}")
        if before.get("drained") != after.get("drained") and actor.name != "drain":
            self._fault(3, f"{actor.name} changes the note of a drained node")
        self._check_claims(actor, live, before, after)
        pause = before.get("pause")
        if pause and pause != after.get("pause") and "emergency-stop" not in after:
            # Going back ends any pause, since the balancer is then to stay off.
            may_end = ("guard", "rollback", "drill", "rollout") if pause["run"] == "" else ()
            if pause["run"] in live - self._lapsed or (
                pause["run"] == "" and actor.name not in may_end
            ):
                self._fault(3, f"{actor.name} erases the pause of {pause['owner']}")
        if after.get("pause", {}).get("owner") == "recover":
            self._fault(3, "recover is handed a pause")
        if "emergency-stop" in before.keys() - after.keys():
            self._fault(5, f"{actor.name} began before the stop, and lifts it")
        notes = ("rollout", "finished-rollout")
        if [before.get(key) for key in notes] != [after.get(key) for key in notes]:
            if actor.name not in (*_REVERSIBLE, "drill"):
                self._fault(3, f"{actor.name} changes the rollout's note")
            self._rollout_wrote(actor)

    def _check_claims(self, actor, live, before, after):
        held = after.get("claims", {}).get("held", ())
        for claim in held:
            self._claimed_at.setdefault(str(claim), self.stage.now)
        for claim in before.get("claims", {}).get("held", ()):
            if claim["run"] not in live or claim in held:
                continue
            age = self.stage.now - self._claimed_at.get(str(claim), 0)
            if (
                claim["kind"] in ("window", "drill")
                or age < 45
                or claim["run"][:12] == actor.machine
            ):
                self._fault(3, f"{actor.name} erases another's claim")
            self._lapsed.add(claim["run"])

    def _rollout_wrote(self, actor):
        if actor.name in _REVERSIBLE:
            self._rollout_writers.append(actor.id)
            turns = [run for run, _writes in groupby(self._rollout_writers)]
            if len(turns) > len(set(turns)):
                self._fault(4, f"{actor.name} writes again after the other has")

    def _is_disarmed(self):
        return self._ha.disarm is not None and self._ha.disarm.state == "disarmed"

    def _is_drained(self):
        return self._ha.node_status[NODE] == "maintenance"

    def _fault(self, promise, text):
        if (fault := f"{promise}: {text}") not in self.faults:
            self.faults.append(fault)
