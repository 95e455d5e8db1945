"""Every experiment by name. One is imported only when it runs, so that `--help` stays quick."""

from dataclasses import dataclass
from pkgutil import resolve_name

from dkde_node._experiments.report import ExperimentOptions, Report


@dataclass(frozen=True)
class Experiment:
    home: (
        str  # "module:function" in this package; the function takes the options and gives a Report
    )
    summary: str  # one short line of `--help`
    takes: tuple[str, ...] = ("runs", "nodes")  # the options that it reads, beside the seed

    def run(self, options: ExperimentOptions) -> Report:
        report: Report = resolve_name(f"{__package__}.{self.home}")(options)
        return report


EXPERIMENTS = {
    "convergence": Experiment("gossip.convergence:convergence", "the factor 0.303", ("nodes",)),
    "gossip-1d": Experiment("gossip.accuracy:one_column", "200 nodes with one row each"),
    "gossip-2d": Experiment("gossip.accuracy:two_columns", "600 nodes, in two columns"),
    "reduction": Experiment("gossip.reduction:reduction", "accuracy against message size"),
    "newscast-em": Experiment("gossip.newscast:newscast_em", "kernels beside gossiped EM"),
    "failures": Experiment("gossip.failures:failures", "5% to 30% of the nodes crash each cycle"),
    "sparse-1d": Experiment("sparse_densities:one_column", "5 kernels for 100 rows", ("runs",)),
    "sparse-2d": Experiment("sparse_densities:two_columns", "8 kernels for 500 rows", ("runs",)),
    "sparse-6d": Experiment("sparse_densities:six_columns", "10 kernels for 600 rows", ("runs",)),
    "ripley": Experiment("sparse_classes:ripley", "two classes with 2 kernels each", ("data",)),
    "titanic": Experiment("sparse_classes:titanic", "who survived", ("runs", "data")),
}
