import pytest

from tools.reference import read_docs


@pytest.fixture(scope="session")
def docs():
    """What ansible-doc shows, by kind and name."""
    return read_docs()
