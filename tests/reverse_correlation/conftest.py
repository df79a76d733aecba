import pytest

from tests.analysis.test_publishing import built  # noqa: F401
from tests.models.conftest import lab, opened  # noqa: F401


@pytest.fixture(scope="session")
def peer(shared):
    return shared / "reverse_correlation" / "peer"
