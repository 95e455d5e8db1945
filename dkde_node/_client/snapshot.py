"""A stream as it stood at one moment, answering with the node's own code."""

import os
import uuid
from pathlib import Path
from typing import Self, Unpack

import msgspec

from dkde_node import _limits as limits
from dkde_node._api.answers.subject import Subjects
from dkde_node._api.queries import QUERIES
from dkde_node._api.shapes.queries import DriftAnswer
from dkde_node._api.snapshots.v2 import FORMAT, SnapshotAnswer, to_model
from dkde_node._client.calls import RouteCall, Steps, ask
from dkde_node._client.operation import Blocking
from dkde_node._client.queries import Options, Queries
from dkde_node._errors import InputError, LimitError, NoDataError


class _Version(msgspec.Struct):
    snapshot_format: int


class Snapshot(Queries, Blocking):
    """Answers a stream's queries with no node. Get one from `Stream.snapshot` or `load`."""

    def __init__(self, saved: SnapshotAnswer) -> None:
        self._saved = saved
        self._subject = to_model(saved)
        if saved.snapshot_format > 1 or not saved.converged:  # rows may be missing
            self._subject = self._subject._replace(caveats=tuple(saved.warnings))
        self.name = saved.name

    def __repr__(self) -> str:
        saved = self._saved
        return (
            f"<Snapshot {self.name!r}: columns={saved.definition.names}, scope={saved.scope!r}, "
            f"nodes={saved.nodes}, count={saved.count:g}, converged={saved.converged}>"
        )

    def __reduce__(self) -> tuple[object, ...]:
        """Worker processes can be handed one; the caches and their lock stay behind."""
        return type(self), (self._saved,)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON. A file that is there already is replaced whole, or not at all."""
        target = Path(path).resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(msgspec.json.encode(self._saved) + b"\n")
            draft.replace(target)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save`, `dkde export --snapshot` or the route `/snapshot` wrote."""
        try:
            with Path(path).open("rb") as file:
                data = file.read(limits.MAX_SNAPSHOT_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from None
        if len(data) > limits.MAX_SNAPSHOT_BYTES:
            raise LimitError(f"{path} is over a snapshot's {limits.MAX_SNAPSHOT_BYTES:,} bytes")
        try:
            version = msgspec.json.decode(data, type=_Version).snapshot_format
            if 1 <= version <= FORMAT:
                return cls(msgspec.json.decode(data, type=SnapshotAnswer))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise InputError(
                f"{path} is not a snapshot, or is damaged: {str(error)[:300]}; take a new one"
            ) from None
        raise InputError(
            f"{path} is in snapshot format {version}, and this version reads up to {FORMAT}; "
            "upgrade dkde-node"
        )

    def drift(self, against: "Snapshot", **options: Unpack[Options]) -> DriftAnswer:
        """How far this snapshot is from another, such as last week's."""
        if not isinstance(against, Snapshot):
            raise InputError("a snapshot has no cluster or baseline; give another snapshot")
        call = next(ask("drift", DriftAnswer, self.name, {"against": "baseline", **options}))
        answer = self._run(call, lambda scope: (against if scope == "baseline" else self)._subject)
        assert isinstance(answer, DriftAnswer)
        return answer

    def _column_names(self) -> Steps[list[str]]:
        yield from ()
        return self._saved.definition.names

    def _answer(self, call: RouteCall) -> object:
        if call.route.name == "drift":
            raise NoDataError("a snapshot holds one side only; use `drift(another_snapshot)`")
        return self._run(call, lambda _scope: self._subject)

    def _run(self, call: RouteCall, subjects: Subjects) -> object:
        held = self._saved.scope
        if (scope := dict(call.parameters).get("scope", held)) != held:
            raise NoDataError(f"this snapshot holds the scope {held!r}; take another for {scope!r}")
        query = QUERIES[call.route.name]
        parameters = query.parse_parameters(pair for pair in call.parameters if pair[0] != "scope")
        return query.run(subjects, parameters, query.parse_body(call.body or b""))
