"""Where the public data sets are."""

import os
from pathlib import Path

import click


def data_folder() -> Path | None:
    """None, with a remark, if there are none. A benchmark then leaves out what needs them."""
    if folder := os.environ.get("DKDE_TEST_DATA"):
        return Path(folder)
    click.echo("Real data is left out: DKDE_TEST_DATA does not name a folder of it", err=True)
    return None
