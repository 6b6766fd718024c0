"""The writing playbooks as their roles call the modules, and the cluster that each needs."""

from ansible_collections.evenkeel.pve.plugins.module_utils._model.notes import (
    Notes,
    Pause,
    Window,
    write_notes,
)
from support import drains
from support.clusters import GIB, enrolled, snapshot, vm
from support.maintenance import Failed
from support.rollouts import take_steps

TIMEOUT = 300
GUESTS = [
    vm(100, "pve1", maxcpu=4, cpu=0.9, mem=3 * GIB),
    vm(101, "pve1", maxcpu=4, cpu=0.9, mem=3 * GIB),
    vm(102, "pve2"),
]
NEWCOMER = vm(103, "pve1")
CRS = {"ha": "dynamic", "ha-auto-rebalance": 1, "ha-auto-rebalance-threshold": 100}
POLICY = {
    "crs": {"auto_rebalance": True, "threshold": 100},
    "resources": [{"guests": "100-102"}],
    "rollout": {"pilot": [100], "observe": "10s"},
}
QUIET = {"quiet_hours": ["daily"]}
NODE = "pve2"
_ELSEWHERE = {"run": f"{9:012x}-1-1", "since": 1}
# What a browser tab may still hold: no block, or that of work that has ended since.
OLD_TABS = [
    "Switch swapped in rack 4\n",
    write_notes(
        "", Notes().put(Window("maintenance_window", resource_mode="freeze", **_ELSEWHERE))
    ),
    write_notes("", Notes().put(Pause("guard", since=1))),
]


def cluster():
    return snapshot([*GUESTS, NEWCOMER], resources=enrolled(GUESTS[:2]), crs=CRS, name="demo")


def users_tasks(actor, kind):
    def tasks():
        actor.tasks = kind
        try:
            for _round in range(3):
                actor.lab.witness and actor.lab.witness.round_passed()
                actor.lab.pause(10)
        finally:
            actor.tasks = None

    return tasks


def window(actor):
    actor.at["work"] = users_tasks(actor, "window")
    actor.window()


def rolling(actor):
    actor.at["work"] = users_tasks(actor, "node")
    actor.roll([NODE], remaining_guests="migrate")


def drain(actor):
    drains.drain(actor, NODE, remaining_guests="migrate")


def undrain(actor):
    drains.undrain(actor, NODE)


def recover(actor):
    actor.recover()


def apply(actor):
    policy = {**POLICY, "resources": [{"guests": "all", "max_restart": 2}]}
    actor.module("policy_apply", policy=policy, balancer_on=True)


def rollout(actor, last=8):
    options = {"policy": POLICY, "wait": True, "tune": False, "timeout": TIMEOUT}
    result = take_steps(actor.module, steps=f"1-{last}", balancer_on=True, **options)
    actor.finished_rollout = result["rollout"]["finished"]


def rollback(actor):
    actor.module("rollout_rollback", balancer_on=True, timeout=TIMEOUT)


def stop(actor):
    actor.module("rollout_rollback", to="balancer")


def guard_pauses(actor):
    actor.module("balancer_guard", policy=QUIET)


def guard_resumes(actor):
    actor.module("balancer_guard", policy={})


def rebalance(actor):
    options = {"quiet_period": 0, "settle": 0, "max_moves": 1, "timeout": TIMEOUT}
    actor.module("rebalance", level="automatic", **options)


def drill(actor, name):
    options = {"policy": POLICY, "drills": {"live": name}, "timeout": TIMEOUT}
    exercise = actor.module("drill_step", phase="begin", **options)["exercise"]
    try:
        actor.module("drill_step", phase=name, exercise=exercise, **options)
    except Failed:
        actor.module("drill_step", phase="end", exercise=exercise, simulate=False, **options)
        raise
    actor.module("drill_step", phase="end", exercise=exercise, simulate=False, **options)


def stale_tab(actor):
    """Not a run of ours: somebody saves Datacenter > Notes as they were before."""
    actor.lab.send("PUT", "/cluster/options", {"description": actor.lab.old_notes})


def cancelled(work):
    def until_the_tasks(actor):
        def die():
            actor.killed = True
            actor.check_alive()

        actor.at["work"] = die
        work(actor)

    return until_the_tasks


# What may have happened before, as steps that one run each takes.
PASTS = {
    "nothing": [],
    "quiet hours": [guard_pauses],
    "cancelled window": [cancelled(lambda actor: actor.window())],
    "cancelled drain": [cancelled(lambda actor: actor.roll([NODE], remaining_guests="migrate"))],
    "drained": [drain],
    "pilot passed": [lambda actor: rollout(actor, last=5)],
    "rollout done": [rollout],
}
ANY = ["nothing", "nothing", "quiet hours", "pilot passed"]
# workflow: its ways, each with the pasts that give it something to do
WORKFLOWS = {
    "window": [(window, [*ANY, "cancelled window"])],
    "rolling": [(rolling, [*ANY, "cancelled drain"])],
    "drain": [(drain, [*ANY, "cancelled drain"]), (undrain, ["drained"])],
    "recover": [(recover, ["cancelled window", "cancelled drain"])],
    "apply": [(apply, ANY)],
    "rollout": [(rollout, ["nothing", "pilot passed", "pilot passed"])],
    "rollback": [(rollback, ["pilot passed", "rollout done"])],
    "stop": [(stop, ANY)],
    "guard": [(guard_pauses, ["nothing", "pilot passed"]), (guard_resumes, ["quiet hours"])],
    "rebalance": [(rebalance, ["nothing", "rollout done"])],
    "drill": [
        (lambda actor: drill(actor, "window"), ["nothing", "rollout done"]),
        (lambda actor: drill(actor, "rollback"), ["rollout done"]),
    ],
}
