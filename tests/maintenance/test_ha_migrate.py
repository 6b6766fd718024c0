import pytest

from support.clusters import ct, stopped, vm
from support.maintenance import pin, placement
from support.modules import run_module


def migrate(lab, guest, node, **params):
    return run_module("ha_migrate", lab, guest=guest, node=node, timeout=200, **params)


def between(name, affinity, resources):
    return {"rule": name, "type": "resource-affinity", "affinity": affinity, "resources": resources}


def test_it_ends_when_the_guest_has_arrived(stepped_lab):
    """The request is answered at once, and the move takes a minute."""
    lab = stepped_lab(vm(103, "pve1", name="web"), lab={"migration_seconds": 60})
    result = migrate(lab, "web", "pve3")
    guest = lab.cluster().guests["vm:103"]
    assert (guest.node, guest.status, guest.lock) == ("pve3", "running", None)
    assert (result["changed"], result["source"]) == (True, "pve1")
    assert not migrate(lab, 103, "pve3")["changed"]


@pytest.mark.parametrize("vmid", [101, 200])
@pytest.mark.parametrize(
    ("fault", "message"), [("fails", "The migration failed"), ("hangs", "Last seen: ")]
)
def test_a_move_that_does_not_arrive_fails(stepped_lab, vmid, fault, message):
    lab = stepped_lab(outside_ha=[vm(200, "pve2")])
    lab.event(f"migrate-{fault} {vmid}")
    assert message in migrate(lab, vmid, "pve3", fails=True)["msg"]


@pytest.mark.parametrize("guest", [vm(200, "pve2"), ct(200, "pve2"), stopped(vm(200, "pve2"))])
@pytest.mark.parametrize("in_ha", [True, False])
def test_any_guest_keeps_its_power_state(stepped_lab, guest, in_ha):
    lab = stepped_lab(guest) if in_ha else stepped_lab(outside_ha=[guest])
    sid = migrate(lab, 200, "pve1")["sid"]
    assert placement(lab)[sid] == ("pve1", guest["status"])


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (pin("vm:101", "pve2"), "rule 'pin' allows it only on pve2"),
        ({**pin("vm:101", "pve2"), "strict": 0}, "rule 'pin' prefers pve2, and failback is on"),
        (between("apart", "negative", "vm:101,vm:102"), "rule 'apart' keeps it apart from vm:102"),
    ],
)
def test_the_blocking_rule_is_named_before_asking(stepped_lab, rule, cause):
    lab = stepped_lab(rules=[rule])
    assert cause in migrate(lab, 101, "pve3", fails=True)["msg"]
    assert lab.writes() == []


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("maintenance-on pve3", "pve3 is in maintenance"),
        ("node-down pve3", "pve3 is offline"),
        ("backup-starts 101", "backup"),
    ],
)
def test_what_ha_would_drop_in_silence_is_refused(stepped_lab, event, cause):
    lab = stepped_lab()
    lab.event(event)
    lab.rounds(4)
    assert cause in migrate(lab, 101, "pve3", fails=True)["msg"]
    assert lab.writes() == []


def test_an_unknown_guest_is_refused_without_advice_that_cannot_be_followed(stepped_lab):
    message = migrate(stepped_lab(), 999, "pve3", fails=True)["msg"]
    assert message == "guest: '999' matches no guest. The nearest id is vm:102 (guest102)."


def test_partners_are_named_and_waited_for(stepped_lab):
    lab = stepped_lab(vm(103, "pve2"), rules=[between("pair", "positive", "vm:101,vm:103")])
    assert migrate(lab, 101, "pve3", check=True)["comigrated"] == ["vm:103"]
    assert lab.writes() == []
    migrate(lab, 101, "pve3")
    assert placement(lab)["vm:103"] == ("pve3", "running")


@pytest.mark.parametrize(
    ("guest", "node", "cause"),
    [("100-102", "pve3", "exactly one"), (999, "pve3", "999"), (100, "pve9", "no node 'pve9'")],
)
def test_bad_input(stepped_lab, guest, node, cause):
    assert cause in migrate(stepped_lab(), guest, node, fails=True)["msg"]
