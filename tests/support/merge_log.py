"""Runs `dkde`, and logs the thread on which each merge of two slices takes place."""

import sys
import threading

from dkde_node._cli.main import main
from dkde_node._daemon.catalog import Summaries

if __name__ == "__main__":
    summary = Summaries.__args__[1]
    merge = summary.followed_by

    def logged(*arguments):
        print(f"merged on {threading.current_thread().name}", file=sys.stderr, flush=True)
        return merge(*arguments)

    summary.followed_by = logged
    main()
