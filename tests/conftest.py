import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def start_lab(tmp_path_factory):
    """Start labs in this process: `start_lab(snapshot, round_seconds=0)`."""
    from support.lab import RunningLab

    labs = []

    def start(snapshot, **options):
        labs.append(RunningLab(snapshot, tmp_path_factory.mktemp("lab"), **options))
        return labs[-1]

    yield start
    for lab in labs:
        lab.stop()
