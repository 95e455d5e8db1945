import pytest

from tests.endurance.disk_faults import KINDS, strike

pytestmark = pytest.mark.processes


@pytest.mark.slow
def test_a_few_harmed_files_lose_nothing_without_a_word(cluster):
    assert strike(cluster, range(6), KINDS[:3]).total() == 6


@pytest.mark.containers
def test_a_full_disk_loses_nothing(cluster):
    assert strike(cluster, [0], KINDS[3:]) == {("full disk", "all rows there"): 1}
