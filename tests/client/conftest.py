import pytest

from support.clusters import ct, enrolled, snapshot, stopped, vm


@pytest.fixture
def start_small(start_lab):
    """Three nodes. vm:100 to vm:105 are in HA; vm:106, the stopped vm:107 and ct:200 are not."""

    def start(round_seconds=0, **keys):
        managed = [vm(100 + n, f"pve{n % 3 + 1}", name=f"app-{n}") for n in range(6)]
        others = [vm(106, "pve1"), stopped(vm(107, "pve2")), ct(200, "pve3")]
        cluster = snapshot([*managed, *others], **{"resources": enrolled(managed), **keys})
        return start_lab(cluster, round_seconds=round_seconds)

    return start


@pytest.fixture
def lab(start_small):
    return start_small()
