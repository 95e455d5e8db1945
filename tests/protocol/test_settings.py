import math

import pytest

from dkde_node._errors import InputError
from dkde_node._protocol.settings import ProtocolSettings


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"cluster": ""}, "--cluster"),
        ({"message_kernels": 0}, "--message-kernels"),
        ({"stored_kernels": 1025}, "--stored-kernels"),
        ({"cycle_s": math.nan}, "--cycle"),
        ({"round_cycles": 1}, "--round-cycles"),
        ({"cycle_s": 600}, "--cycle times --round-cycles"),
        ({"round_interval_s": 4}, "--round-interval must be between 5 and"),
        ({"min_nodes": 0}, "--min-nodes"),
        ({"view_size": 1}, "--view-size"),
    ],
)
def test_an_impossible_setting_is_refused_by_the_name_of_its_option(given, named):
    with pytest.raises(InputError, match=named):
        ProtocolSettings(**given)
