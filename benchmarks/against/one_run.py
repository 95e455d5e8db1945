"""`python -P one_run.py NAME CONSTANTS`: one benchmark of whichever side is on the path, as JSON.

CONSTANTS is a JSON object of the benchmark's constants to set first. This runs on releases too, so
it imports nothing of the project by name.
"""

import dataclasses
import importlib
import json
import sys

if __name__ == "__main__":
    name, constants = sys.argv[1:]
    benchmark = importlib.import_module(f"benchmarks.{name}")
    for constant, value in json.loads(constants).items():
        if not hasattr(benchmark, constant):
            raise SystemExit(f"{benchmark.__file__} has no {constant}")
        setattr(benchmark, constant, value)
    print(json.dumps([dataclasses.asdict(row) for row in benchmark.run()]))
