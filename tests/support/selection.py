"""The pytest plugin that decides which tests `./dev test` leaves out, and which start first."""

from collections import Counter

import pytest

from tests.support import tools

# A test with one of these markers runs only under --all. The first that it has describes it.
_LEFT_OUT = {
    "containers": "need Docker",
    "network": "need a package index",
    "tools": "need other programs",
    "data": "need the data sets",
    "slow": "are slow",
}
_MARKER_OF_FIXTURE = {"image": "containers", "browser": "tools", "data_dir": "data"}
# Tests that take long or mostly wait start first, so that short ones fill the gaps and the end.
_ORDER = ("containers", "network", "slow", "tools", "processes")

_COUNTS = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out slow tests, and those that need a tool"
    )
    parser.addoption(
        "--all", action="store_false", dest="quick", default=False, help="undo --quick"
    )


def pytest_itemcollected(item):
    if item.path.is_relative_to(tools.ROOT / "tests/deploy"):
        item.add_marker("tools")
    for fixture in _MARKER_OF_FIXTURE.keys() & set(item.fixturenames):
        item.add_marker(_MARKER_OF_FIXTURE[fixture])


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        left_out = [item for item in items if _first_marker(item, _LEFT_OUT)]
        items[:] = [item for item in items if not _first_marker(item, _LEFT_OUT)]
        config.hook.pytest_deselected(items=left_out)
        counts = dict(Counter(_first_marker(item, _LEFT_OUT) for item in left_out))
        config.stash[_COUNTS] = getattr(config, "workeroutput", {})["left_out"] = counts
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: (*_ORDER, None).index(_first_marker(item, _ORDER)))
        if not config.getoption("quick"):
            items.sort(key=_suffers_beside_containers)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    tools.undeclared = not _first_marker(item, ("containers", "network", "tools"))


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist only the workers collect, and each of them counts the same."""
    if counts := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[_COUNTS] = counts


def pytest_terminal_summary(terminalreporter, config):
    if counts := config.stash.get(_COUNTS, None):
        why = ", ".join(
            f"{counts[name]} {text}" for name, text in _LEFT_OUT.items() if name in counts
        )
        terminalreporter.line(f"Left out: {why}. `./dev test --all` runs them too.")


def _suffers_beside_containers(item):
    """Linux gives each container as much of the processors as all the tests' own nodes get
    together. So tests that only compute run beside the containers, and real nodes after them."""
    starts_nodes = _first_marker(item, ("processes", "network", "tools")) is not None
    return starts_nodes and not item.get_closest_marker("containers")


def _first_marker(item, names):
    return next((name for name in names if item.get_closest_marker(name)), None)
