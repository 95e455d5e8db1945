"""Every format that has been released, and the one that is written.

A migration goes through the model: a database of any format is read whole, and the first save
writes it anew in the newest. So a new format needs one module, not one step from each older format.
"""

from collections.abc import Callable
from sqlite3 import Connection

from dkde_node._daemon.storage import v1, v2
from dkde_node._daemon.storage.contents import Contents
from dkde_node._holdings.slices import Sizing

NEWEST = v2
READERS: dict[int, Callable[[Connection, Sizing], Contents]] = {1: v1.to_model, 2: v2.to_model}
