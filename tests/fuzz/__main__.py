"""`./dev fuzz TARGET`: coverage-guided fuzzing with atheris. Needs clang.

The compiled loops are built anew with coverage counters and the address sanitiser. An input that
fails is written to tests/fuzz/findings/TARGET, where the tests replay it.
"""

import importlib
import importlib.util
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import atheris
import click

_HERE = Path(__file__).parent
_NATIVE = "dkde_node._density.kernels._native"
_WORK = "DKDE_FUZZ_FOLDER"  # set in the process that runs under the sanitiser
_HANG_S = 60  # twice what the largest allowed query takes
_LONGEST_INPUT = 4096


@click.command()
@click.argument("target", type=click.Choice(["messages", "requests"]))
@click.option("--minutes", default=10.0, show_default=True)
def main(target, minutes):
    """Fuzz the decoder of peers' messages, or the parsers of requests."""
    if _WORK in os.environ:
        _fuzz(target, minutes, Path(os.environ[_WORK]))
    with TemporaryDirectory() as folder:
        _build(Path(folder) / "native.so")
        sanitised = {
            _WORK: folder,
            "LD_PRELOAD": str(Path(atheris.path()) / "asan_with_fuzzer.so"),
            "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit
            "OPENBLAS_NUM_THREADS": "1",
        }
        again = [sys.executable, "-m", "tests.fuzz", *sys.argv[1:]]
        raise SystemExit(subprocess.run(again, env=os.environ | sanitised).returncode)


def _build(path):
    sources = sorted((_HERE.parents[1] / "dkde_node/_density/kernels/native").glob("*.c"))
    options = ["-shared", "-fPIC", "-O1", "-g", "-fsanitize=address,fuzzer-no-link"]
    include = f"-I{sysconfig.get_path('include')}"
    subprocess.run(["clang", *options, include, *sources, "-lm", "-o", path], check=True)


def _fuzz(name, minutes, folder):
    spec = importlib.util.spec_from_file_location(_NATIVE, folder / "native.so")
    sys.modules[_NATIVE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[_NATIVE])
    with atheris.instrument_imports(include=["dkde_node"]):
        target = importlib.import_module(f"tests.fuzz.{name}")

    corpus, findings = folder / "corpus", _HERE / "findings" / name
    corpus.mkdir()
    findings.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / str(number)).write_bytes(seed)

    def mutate(data, most, seed):
        def mutate_bytes(part):
            return atheris.Mutate(part, min(most, 2 * len(part) + 16))

        return target.mutate(data, Random(seed), mutate_bytes)[:most]

    options = [
        f"-max_total_time={round(60 * minutes)}",
        f"-timeout={_HANG_S}",
        f"-max_len={_LONGEST_INPUT}",
        f"-artifact_prefix={findings}/",
        "-print_final_stats=1",
    ]
    arguments = [sys.argv[0], *options, str(corpus), str(findings)]
    atheris.Setup(arguments, target.check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
