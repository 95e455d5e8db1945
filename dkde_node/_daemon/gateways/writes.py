"""Where the changes to a gateway's data differ from those of a node in a cluster."""

from functools import partial

from dkde_node._daemon import clock
from dkde_node._daemon.writes import Writes
from dkde_node._errors import ConflictError
from dkde_node._holdings import defining, delivering
from dkde_node._holdings.holdings import Holdings
from dkde_node._protocol.streams import SharedStream


class GatewayWrites(Writes):
    async def delete(self, name: str, everywhere: bool = False) -> float:
        if everywhere:
            raise ConflictError(
                "a gateway cannot delete a stream everywhere; ask a node of the cluster, and each "
                "gateway follows with its next call"
            )
        return await super().delete(name)

    async def keep_up(self) -> None:
        around = self.surroundings()

        def change(was: Holdings) -> tuple[Holdings, None]:
            was = was.changed(partial(defining.following, around=around)).at(clock.now())
            return delivering.aged(was, around, clock.wall_offset_s()), None

        await self._keeper.apply(change, "upkeep")

    def _announce(self, stream: SharedStream) -> None:
        """A definition travels with the rows."""
