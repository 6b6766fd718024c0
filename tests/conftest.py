from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

# The folders whose subject is the connection. Elsewhere only other processes make one.
OVER_HTTPS = ("client", "lab")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--without-lab", action="store_true", help="skip each test that starts a lab")


def pytest_collection_modifyitems(items):
    """The long ones first, so that no core waits for another at the end."""
    items.sort(key=lambda item: [not item.get_closest_marker(one) for one in ("slow", "playbook")])


@pytest.fixture(scope="session", autouse=True)
def _without_lab(request):
    if not request.config.getoption("--without-lab"):
        yield
        return
    from ansible_collections.evenkeel.pve.plugins.plugin_utils._lab.simulation import Simulation

    with mock.patch.object(Simulation, "__init__", side_effect=pytest.skip.Exception("no lab")):
        yield


@pytest.fixture
def start_lab(request, tmp_path_factory):
    """Start labs in this process: `start_lab(snapshot, round_seconds=0, stepped=False)`."""
    from support.labs import Labs

    folder = request.path.parent.name
    over_https = folder in OVER_HTTPS or request.node.get_closest_marker("https")
    with Labs(tmp_path_factory, over_https) as labs:
        yield labs.start


@pytest.fixture(scope="session")
def docs():
    """What ansible-doc shows, by kind and name."""
    from tools.reference import read_docs

    return read_docs()
