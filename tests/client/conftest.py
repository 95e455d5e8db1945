import uuid

import pytest

from dkde_node import Client


@pytest.fixture(scope="module")
def node(lone_node):
    return lone_node


@pytest.fixture
def client(node):
    with Client(node.url) as client:
        yield client


@pytest.fixture
def stream(client):
    return client.stream(uuid.uuid4().hex[:8])
