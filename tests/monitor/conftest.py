import pytest

from support.lab import AUDITOR
from support.modules import run_module
from support.prometheus import Metrics


@pytest.fixture
def monitor(tmp_path):
    """Reads the file that the module writes, by default with an auditor's token."""

    def run(lab, privileges=AUDITOR, **params):
        path, earlier = tmp_path / "lab.prom", len(lab.writes())
        given = {**lab.token(privileges), "textfile": path, "api_retry_timeout": 0, **params}
        result = run_module("cluster_metrics", lab, **given)
        assert (lab.writes()[earlier:], result["changed"]) == ([], False)
        metrics = Metrics(path.read_text())
        metrics.result = result
        return metrics

    return run
