"""Runs `dkde` with a bug in its commits and in its upkeep, for as long as the file $FUSE exists."""

import logging
import os
from pathlib import Path

from dkde_node._cli.main import main
from dkde_node._daemon.catalog import Catalog
from dkde_node._daemon.storage.store import Store


def plant(owner, name):
    sound = getattr(owner, name)

    def buggy(*arguments, **options):
        if Path(os.environ["FUSE"]).exists():
            raise RuntimeError("planted")
        return sound(*arguments, **options)

    setattr(owner, name, buggy)


if __name__ == "__main__":
    # A cluster fails its test if a log holds a whole trace.
    logging.Formatter.formatException = lambda _, error: f"{error[0].__name__}: {error[1]}"
    plant(Store, "save")
    plant(Catalog, "forget_vanished")
    main()
