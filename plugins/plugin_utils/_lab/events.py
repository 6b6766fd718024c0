"""What can be made to happen in the lab, by a line of words."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable
from functools import partial

from ...module_utils._model.cluster import ROUND_SECONDS
from ...module_utils._model.snapshot import parse_version
from .api.access import Access
from .api.sections import node_list
from .certificates import Certificates
from .cluster import power
from .cluster.releases import in_full, kernel_of
from .cluster.settings import CEPH_STATES, choice, number
from .cluster.world import EVERY
from .faults import Fault, parse_fault
from .guest_events import guest_actions, guest_named, guests_named, host_named
from .ha.stack import Stack

# The event that ends troubles, and those troubles.
_OF_NODES = {
    "api-up": ["api-down"],
    "stats-resume": ["stats-stop"],
    "ssh-up": ["ssh-down", "ssh-drops"],
    "repository-up": ["repository-down"],
    "upgrade-works": ["upgrade-fails", "upgrade-hangs"],
    "reboot-works": ["reboot-ignored", "reboot-hangs"],
}
_OF_GUESTS = {
    "start-works": ["start-fails"],
    "migrate-works": ["migrate-fails", "migrate-hangs"],
    "shutdown-works": ["shutdown-ignored"],
}
_OF_CLUSTER = {
    "manager-starts": ["manager-stops"],
    "disarm-works": ["disarm-hangs"],
    "ceph-answers": ["ceph-times-out"],
}


class Events:
    """A mistake in an event is a ValueError."""

    def __init__(self, stack: Stack, access: Access, certificates: Certificates) -> None:
        self.stack, self.world = stack, stack.world
        self.faults: list[Fault] = []
        self._timed: list[tuple[float, str]] = []
        self._awaited: list[tuple[str, str]] = []
        self._triggered: list[str] = []
        world = self.world
        self._host = host = partial(host_named, world)
        self._guest, self._guests = partial(guest_named, world), partial(guests_named, world)
        self._actions: dict[str, Callable[..., object]] = {
            "node-down": lambda node: power.go_down(world, host(node), "power"),
            "node-up": lambda node: power.boot(world, host(node)),
            "maintenance-on": lambda node: stack.queue("enable-node-maintenance", host(node).name),
            "maintenance-off": lambda node: stack.queue(
                "disable-node-maintenance", host(node).name
            ),
            "partition": lambda node, *nodes: self._isolate(node, *nodes),
            "quorum-lost": lambda: self._isolate(*world.hosts),
            "network-heals": lambda: self._isolate(),
            "version": self._set_version,
            "clock-skew": self._skew,
            "clock-jump": self._jump_clock,
            "ca-replaced": certificates.replace_ca,
            "time-jump": lambda seconds: stack.jump(int(number(ROUND_SECONDS)(seconds))),
            "command-fails": lambda text, *more: self._begin("command-fails", text, *more),
            "command-works": lambda text, *more: self._end(["command-fails"], text, *more),
            "guest-unhealthy": self._sicken,
            "guest-healthy": self._make_healthy,
            **guest_actions(stack),
            "storage-fails": self._fail_storage,
            "storage-works": lambda node, storage: host(node).inactive.pop(storage, None),
            "ceph": lambda state: setattr(world, "ceph", choice(CEPH_STATES)(state)),
            "legacy-group": self._add_group,
            "tickets-expire": lambda: access.tickets.clear(),
            "fault": lambda kind, *settings: self.faults.append(parse_fault(kind, settings)),
            "faults-end": lambda: self.faults.clear(),
            "after": self._after,
            "when": self._when,
        }
        self._add_troubles(_OF_NODES, lambda node: host(node).name)
        self._add_troubles(_OF_GUESTS, lambda guest: self._guest(guest).spec.sid)
        self._add_troubles(_OF_CLUSTER, choice([EVERY]))

    def happen(self, event: str) -> None:
        self._prepare(event)()
        self.world.stir()

    def notice(self, text: str) -> None:
        """A request or a command is being answered."""
        for entry in [entry for entry in self._awaited if entry[0] in text]:
            self._awaited.remove(entry)
            self._triggered.append(entry[1])

    def run_due(self) -> None:
        if not (self._timed or self._triggered):
            return
        now = self.world.now
        due, self._triggered = self._triggered + [e for at, e in self._timed if at <= now], []
        self._timed = [entry for entry in self._timed if entry[0] > now]
        for event in due:
            try:
                self.happen(event)
            except ValueError as error:
                self.world.log(next(iter(self.world.hosts)), "lab", f"{event}: {error}")

    def _prepare(self, event: str) -> Callable[[], object]:
        name, *words = event.split() or [""]
        if name not in self._actions:
            nearest = difflib.get_close_matches(name, self._actions, 1, 0)[0]
            raise ValueError(f"there is no event {name!r}; the nearest is {nearest}")
        signature = inspect.signature(self._actions[name])
        try:
            signature.bind(*words)
        except TypeError:
            usage = " ".join([name, *map(str.upper, signature.parameters)])
            raise ValueError(f"{event!r} does not have the form: {usage}") from None
        return partial(self._actions[name], *words)

    def _after(self, rounds: str, *event: str) -> None:
        self._prepare(" ".join(event))
        self._timed.append((self.world.now + number(0)(rounds) * ROUND_SECONDS, " ".join(event)))

    def _when(self, *words: str) -> None:
        text, _then, event = " ".join(words).partition(" then ")
        self._prepare(event)
        self._awaited.append((text, event))

    def _add_troubles(self, endings: dict[str, list[str]], resolve: Callable[[str], str]) -> None:
        def begin(trouble: str, subject: str = EVERY) -> None:
            self._begin(trouble, subject if subject == EVERY else resolve(subject))

        def end(troubles: list[str], subject: str = EVERY) -> None:
            self._end(troubles, subject if subject == EVERY else resolve(subject))

        for ending, troubles in endings.items():
            self._actions[ending] = partial(end, troubles)
            self._actions.update({trouble: partial(begin, trouble) for trouble in troubles})

    def _begin(self, trouble: str, *subject: str) -> None:
        self.world.troubles.add((trouble, " ".join(subject)))

    def _end(self, troubles: list[str], *words: str) -> None:
        subject, present = " ".join(words), self.world.troubles
        present -= {one for one in present if one[0] in troubles and subject in (EVERY, one[1])}

    def _isolate(self, *nodes: str) -> None:
        cut_off = [self._host(node) for node in nodes]
        for host in self.world.hosts.values():
            host.isolated = host in cut_off
        self.world.count_votes()

    def _set_version(self, node: str, version: str) -> None:
        host = self._host(node)
        host.version = in_full(parse_version(version))
        host.kernel = kernel_of(host.version)

    def _skew(self, node: str, seconds: str) -> None:
        self._host(node).skew = int(number(-1e9)(seconds))

    def _jump_clock(self, node: str, seconds: str) -> None:
        self._host(node).skew += int(number(-1e9)(seconds))

    def _sicken(self, guest: str, node: str | None = None) -> None:
        for one in self._guests(guest):
            self._begin(f"unhealthy {one.spec.sid}", self._host(node).name if node else EVERY)

    def _make_healthy(self, guest: str) -> None:
        self._end([f"unhealthy {one.spec.sid}" for one in self._guests(guest)], EVERY)

    def _fail_storage(self, node: str, storage: str) -> None:
        known = [row["storage"] for row in self.world.origin.storage or ()]
        self._host(node).inactive.setdefault(choice(known)(storage), self.world.now)

    def _add_group(self, name: str, nodes: str, sid: str) -> None:
        files, row = self.world.files, {"group": name, "type": "group"}
        files.groups.put(name, {**row, "nodes": node_list(nodes.split(","))})
        for one in (self._guest(item).spec.sid for item in sid.split(",")):
            files.resources.put(
                one, {"sid": one, **files.resources.rows.get(one, {}), "group": name}
            )
