"""`dkde push`: a table's rows to a node, a batch at a time."""

import shutil
import signal
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace as changed
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import click

from dkde_node._cli.connecting import Target, node_options
from dkde_node._cli.operating.receipts import explanations, unused_by
from dkde_node._cli.piping import Pipe
from dkde_node._cli.printing import counted, print_json, remark
from dkde_node._cli.reading import sample_reading_options
from dkde_node._cli.sources import opened, places_of
from dkde_node._errors import DkdeError, InputError, UnreachableError
from dkde_node._sources.tables.options import ReadOptions

if TYPE_CHECKING:
    from dkde_node._api.shapes.operations import Receipt, StreamInfo
    from dkde_node._model.batch import Batch
    from dkde_node._sources.tables.reading import Table


@click.command(
    epilog="""\b
Examples:
  dkde push latency.csv --columns rtt_ms --label endpoint
  dkde push air.csv --stream air --columns T,RH --missing -200 --replace
  dkde push calls.csv --tags route,version --tag host=web-1 --time at --timezone UTC
  dkde push year.parquet --columns kwh --time at
  tail -f sensor.log | dkde push -
  mosquitto_sub -v -t 'tele/+/SENSOR' | dkde push - --columns BME280.Temperature --tags topic"""
)
@click.argument("file", metavar="FILE|-", required=False)
@click.option("--replace", is_flag=True, help="Take the place of this node's rows of the stream.")
@sample_reading_options
@node_options
def push(target: Target, file: str | None, reading: ReadOptions, replace: bool) -> None:
    """Give a node the rows of a CSV, JSON, Parquet or Excel file, or plain numbers.

    A file is checked to its end before its first row is sent. Rows from a pipe are sent as they
    come, and wait while the node is down. A row that cannot be used is counted as rejected.
    """
    if file is None and sys.stdin.isatty():
        raise click.UsageError("name a FILE, or pipe rows in")
    with ExitStack() as stack:
        source, name = stack.enter_context(opened(file or "-"))
        # Asked now, since a wrong address or token should not wait for the first row.
        for known in target.client.streams():
            if known.name == target.stream and not reading.columns:
                reading = changed(reading, expected=tuple(own.name for own in known.columns))
        if replace and not source.seekable():
            source = stack.enter_context(_spooled(source, name))
        stack.enter_context(_stopping_as_on_ctrl_c())
        sender = _Sender(target, replace)
        try:
            sender.send(source, name, reading)
        except (DkdeError, KeyboardInterrupt) as error:
            sender.report_stop(error)
            raise
    sender.report()
    if not sender.total.accepted:
        raise click.ClickException("no row was accepted, so the node's data is as it was")


class _Sender:
    def __init__(self, target: Target, replace: bool) -> None:
        from dkde_node._client.samples import NOTHING

        self.total = NOTHING
        self._target = target
        self._replace = replace
        self._table: Table | None = None
        self._pipe: Pipe | None = None
        self._known: StreamInfo | None = None
        self._explained: set[str] = set()
        self._in_flight = 0

    def send(self, source: BinaryIO, name: str, reading: ReadOptions) -> None:
        from dkde_node._sources.tables.reading import open_table

        if not source.seekable():
            self._table = table = open_table(source, reading, name=name, live=True)
            self._pipe = pipe = Pipe(table, self._target.retry_s)
            with pipe.finishing_its_rows():
                for receipt in self._receipts(table, table.batches(), reading):
                    pipe.tell_news()
                    if news := [
                        r for r, n in receipt.reasons.items() if n == self.total.reasons[r]
                    ]:
                        remark(f"Note: the node is rejecting some rows ({', '.join(news)}).")
                    self._explain(receipt)
            return

        from rich.console import Console
        from rich.progress import Progress

        start, size = source.tell(), source.seek(0, 2)
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:

            def tracked(table: "Table", title: str) -> Iterator["Batch"]:
                task = bar.add_task(title, total=size)
                for batch in table.batches():
                    yield batch
                    share = table.share_read
                    bar.update(task, completed=source.tell() if share is None else share * size)

            source.seek(start)
            for _ in tracked(open_table(source, reading, name=name), "Checking"):
                pass
            source.seek(start)
            self._table = table = open_table(source, reading, name=name)
            for _ in self._receipts(table, tracked(table, "Sending"), reading):
                pass

    def _receipts(
        self, table: "Table", batches: Iterator["Batch"], reading: ReadOptions
    ) -> Iterator["Receipt"]:
        from dkde_node._client.samples import added

        pipe = self._pipe
        client = self._target.client if pipe else self._target.patient
        listed = pipe.patiently(client.streams) if pipe else client.streams()
        self._known = next((known for known in listed if known.name == self._target.stream), None)
        for text in unused_by(self._known, table.offered, reading):
            remark(f"Note: {text}.")
        places = self._places(table, reading)
        columns = table.columns and [table.columns[place] for place in places]
        stream = client.stream(self._target.stream)
        for batch in batches:
            self._in_flight = len(batch)
            send = partial(
                stream.push,
                batch.values[:, places],
                columns=columns,
                weights=batch.weights,
                labels=batch.labels,
                tags=batch.tags,
                times=batch.times,
                counts=batch.counts,
                replace=self._replace and not self.total.accepted,
                idempotency_key=uuid.uuid4().hex,
            )
            receipt = pipe.patiently(send) if pipe else send()
            self.total, self._in_flight = added(self.total, receipt), 0
            yield receipt

    def _places(self, table: "Table", reading: ReadOptions) -> list[int]:
        """Unless the user chose, a stream that exists takes its own columns out of the table."""
        known = None if reading.columns else self._known
        if known and (places := places_of([column.name for column in known.columns], table)):
            if spare := [n for at, n in enumerate(table.columns or ()) if at not in places]:
                remark(f"Note: stream {known.name!r} has no use for the columns {spare}.")
            return places
        return list(range(table.width))

    def _explain(self, receipt: "Receipt") -> None:
        columns = len(self._known.columns) if self._known else self._table and self._table.width
        for text in explanations(receipt, self._known, columns or 0):
            if text not in self._explained:
                self._explained.add(text)
                remark(f"Note: {text}.")

    def report(self) -> None:
        total = self.total
        for note in self._table.notes if self._table else ():
            remark(note)
        self._explain(total)
        if self._target.as_json:
            print_json(total)
            return
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in total.reasons.items())
        click.echo(
            f"{self._target.stream}: accepted {counted(total.accepted, 'row')}, "
            f"rejected {total.rejected:,}{f' ({reasons})' if reasons else ''}"
            + ("" if total.durable else "; the node keeps them in memory only")
        )

    def report_stop(self, error: BaseException) -> None:
        if done := self.total.accepted + self.total.rejected:
            self.report()
            remark(f"Stopped after {counted(done, 'row')}.")
        if self._in_flight and isinstance(error, UnreachableError | KeyboardInterrupt):
            remark(f"The node may or may not have the next {counted(self._in_flight, 'row')}.")


@contextmanager
def _spooled(source: BinaryIO, name: str) -> Iterator[BinaryIO]:
    """All of a pipe, so that it too can be checked before it replaces anything."""
    with tempfile.TemporaryFile() as copy:
        try:
            shutil.copyfileobj(source, copy)
            copy.seek(0)
        except OSError as error:
            raise InputError(
                f"{name} does not fit a temporary file: {error.strerror}; set TMPDIR"
            ) from None
        yield copy


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """A service manager stops a pipeline with SIGTERM, and its log should get the counts."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
