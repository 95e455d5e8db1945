import pytest

from tests.deploy.containers import Network


@pytest.fixture
def network(image, tmp_path):
    with Network(image, tmp_path) as made:
        yield made
