"""The client commands, run in this process for speed, or as a process at the end of a pipe."""

import json
import os
import subprocess
import sys
import uuid

from click.testing import CliRunner

from dkde_node._cli.main import main


class Commands:
    """Aimed at one node, and at a stream that no other test uses."""

    def __init__(self, node):
        self.node, self.stream = node, uuid.uuid4().hex[:8]
        self.env = {"DKDE_NODE": node.url, "DKDE_STREAM": self.stream, "COLUMNS": "80"}

    def __call__(self, *arguments, input=None, exits=0):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input, self.env, catch_exceptions=False, color=True
        )
        assert result.exit_code == exits, result.output
        return result

    def json(self, *arguments, **more):
        return json.loads(self(*arguments, "--json", **more).stdout)

    def refusal(self, *arguments, exits=1, **more):
        result = self(*arguments, exits=exits, **more)
        assert result.stdout == ""
        return result.stderr

    def fill(self, rows, **fields):
        return self.node.push(rows, self.stream, **fields)

    def rest(self, suffix="", **parameters):
        return self.node.query(suffix, self.stream, **parameters)

    def local_count(self):
        return self.rest(scope="local")["count"]

    def piped(self, *arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"} | self.env
        command = [sys.executable, "-m", "dkde_node", *map(str, arguments)]
        return subprocess.Popen(command, env=env, text=True, bufsize=1, **pipes | options)
