"""Load each snapshot file in argv, save it again as FILE.again, and print what it answers."""

import json
import sys

from dkde_node import Snapshot


def answers(path):
    snapshot = Snapshot.load(path)
    snapshot.save(f"{path}.again")
    summary = snapshot.summary()
    names, point = summary.definition.names, [summary.mean]
    return {
        "provenance": [summary.scope, summary.round, summary.nodes, summary.converged],
        "count": summary.count,
        "classes": summary.class_counts,
        "extremes": [summary.min, summary.max],
        "quantiles": [snapshot.quantiles([0.1, 0.5, 0.99], name).tolist() for name in names],
        "pdf": [snapshot.pdf(point, label=label).tolist() for label in (None, *summary.classes)],
    }


print(json.dumps([answers(path) for path in sys.argv[1:]]))
