import pytest

from tests.support.commands import Commands


@pytest.fixture(scope="module")
def node(lone_node):
    return lone_node


@pytest.fixture
def cli(node):
    return Commands(node)
