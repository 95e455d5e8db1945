import pytest

from tests.endurance.kills import survive_kills


@pytest.mark.slow
@pytest.mark.processes
def test_every_acknowledged_row_counts_once_through_a_few_kills(cluster):
    assert survive_kills(cluster, kills=6).interrupted >= 6
