"""Run the code blocks of a page under docs/, as its reader would, on free ports.

    with Guide("guides/sites.md", tmp_path, ports=[7420, 7421]) as guide:
        guide.run("dkde serve")                      # the next block that holds this text
        wait_for(lambda: "2 nodes" in guide.run("dkde status").stdout)
        guide.save("scrape_configs", "prometheus.yml")

All `sh` blocks run in one bash, so variables and `&` jobs carry over, and all `python` blocks share
one namespace. Leaving the `with` stops every job, and fails if such a block was never run.
"""

import contextlib
import io
import os
import re
import select
import signal
import subprocess
import sys
import textwrap
import uuid
from dataclasses import dataclass
from pathlib import Path

from tests.support.nodes import CYCLE_S, Rest
from tests.support.ports import free_port
from tests.support.tools import ROOT

_DEFAULT_PORT = 7420
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


@dataclass
class Output:
    """Read afresh each time, since a block's background jobs go on writing."""

    stem: Path
    failed: bool = False

    @property
    def stdout(self):
        return self.stem.with_suffix(".out").read_text()

    @property
    def stderr(self):
        return self.stem.with_suffix(".err").read_text()


class Guide:
    def __init__(self, page, folder, ports=(), env=None):
        """Each of `ports`, and the default one, is swapped for a free port wherever it stands."""
        self.folder = folder
        self.namespace = {}
        self.ports = {port: free_port() for port in (_DEFAULT_PORT, *ports)}
        text = self.localised((ROOT / "docs" / page).read_text())
        self._blocks = [(kind, textwrap.dedent(code)) for _, kind, code in _BLOCK.findall(text)]
        self._unused = set(range(len(self._blocks)))
        self._place = self._runs = 0
        home = f"127.0.0.1:{self.ports[_DEFAULT_PORT]}"
        settings = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DKDE_LISTEN": home,
            "DKDE_NODE": home,
            "DKDE_CYCLE": str(CYCLE_S),
            "DKDE_CLUSTER": uuid.uuid4().hex[:8],
        }
        self._shell = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | settings | (env or {}),
            start_new_session=True,
        )

    def localised(self, text):
        """With the page's ports swapped, for a file that the page only names."""
        ports = "|".join(map(str, self.ports))
        return re.sub(rf"(?<![\w.])({ports})\b", lambda port: str(self.ports[int(port[1])]), text)

    def node(self, port=_DEFAULT_PORT, token=None):
        """The node that the page puts on this port."""
        return Rest(f"http://127.0.0.1:{self.ports[port]}", token)

    def block(self, holding):
        """The text of a block, which then counts as run."""
        return self._find(holding, None)[1]

    def save(self, holding, name):
        (self.folder / name).write_text(self.block(holding))

    def run(self, holding, **options):
        kind, code = self._find(holding, ("sh", "python"))
        return self.shell(code, **options) if kind == "sh" else self.python(code)

    def shell(self, code, check=True, timeout_s=120):
        """With `check`, no command of the code may fail."""
        output = self._output()
        stem = output.stem
        stem.with_suffix(".sh").write_text(code)
        self._shell.stdin.write(
            f"_failed=0; trap _failed=1 ERR; . '{stem}.sh' </dev/null >'{stem}.out' "
            f"2>'{stem}.err'; echo $_failed\n"
        )
        self._shell.stdin.flush()
        if not select.select([self._shell.stdout], [], [], timeout_s)[0]:
            raise TimeoutError(f"{code}\n{output.stdout}{output.stderr}")
        output.failed = self._shell.stdout.readline() != "0\n"
        assert not (check and output.failed), f"{code}\n{output.stdout}{output.stderr}"
        return output

    def python(self, code):
        output, printed = self._output(), io.StringIO()
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(printed):
            exec(compile(code, "<guide>", "exec"), self.namespace)
        output.stem.with_suffix(".out").write_text(printed.getvalue())
        return output

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()
        left = [self._blocks[place] for place in sorted(self._unused)]
        left = [code for kind, code in left if kind in ("sh", "python")]
        assert failure or not left, f"blocks that were never run: {left}"

    def _find(self, holding, kinds):
        """Search from the block last used, so that one can be repeated, and then from the top."""
        places = [*range(self._place, len(self._blocks)), *range(self._place)]
        for place in places:
            kind, code = self._blocks[place]
            if self.localised(holding) in code and (kinds is None or kind in kinds):
                self._place = place
                self._unused.discard(place)
                return kind, code
        raise LookupError(f"no block holds {holding!r}")

    def _output(self):
        self._runs += 1
        return Output(self.folder / f"block-{self._runs}")
