import pytest

from tests.support.commands import Commands


@pytest.fixture
def cli(node):
    return Commands(node)
