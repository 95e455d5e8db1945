"""Runs `dkde`, and logs the thread on which each merge of two slices takes place."""

import sys
import threading

from dkde_node._cli.main import main
from dkde_node._holdings.slices import Sizing

if __name__ == "__main__":
    merge = Sizing.merged

    def logged(sizing, parts, columns):
        for _ in [part for part in parts if part][1:]:
            print(f"merged on {threading.current_thread().name}", file=sys.stderr, flush=True)
        return merge(sizing, parts, columns)

    Sizing.merged = logged
    main()
