"""`ripley` and `titanic`: one density for each class, and Bayes' rule between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.sparse.classes import estimate_classes
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import SparseSettings
from dkde_node._errors import InputError
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._experiments.sparse_data import Labelled, load_ripley, load_titanic
from dkde_node._experiments.sparse_figures import draw_boundaries, draw_splits
from dkde_node._experiments.sparse_methods import EM, PARZEN, PREDECESSOR, SPARSE, Setup

_CHOSEN = "D-optimal, widths from the data"
_CHOSEN_WITH_COUNTS = "the same, priors from the counts"
_BY_ERRORS = "D-optimal, width by training errors"
_TITANIC_WIDTHS = np.geomspace(0.25, 4, 9)  # standard deviations of a column
_FOLDS = 5
_TITANIC_TRAINING_ROWS = 150
_TITANIC_SPLITS = 100

_Slides = dict[str, tuple[float, float]]  # percent wrong and kernels of each method
_Scores = dict[str, list[tuple[float, int]]]  # likewise, for each split


@dataclass(frozen=True)
class _Classifier:
    classes: list[Kernels]  # two; each one's total weight is in proportion to its prior

    def log_odds(self, points: Floats) -> Floats:
        first, second = (Evaluator(kernels).logpdf(points) for kernels in self.classes)
        return second - first

    def score(self, test: Labelled) -> tuple[float, int]:
        wrong = (self.log_odds(test.rows) > 0) != test.labels
        return 100 * int(wrong.sum()) / len(wrong), sum(map(len, self.classes))


def ripley(options: ExperimentOptions) -> Report:
    training, test = load_ripley(options.data)
    shuffle = np.random.default_rng(options.random_seed).permutation(len(training.rows))
    setup = Setup(0.16, 0.2, 2, 2)
    classifiers = _classifiers(training.where(shuffle), setup)
    scores = {name: [classifier.score(test)] for name, classifier in classifiers.items()}
    slides: _Slides = {PARZEN: (8.0, 250), EM: (9.0, 4), PREDECESSOR: (8.0, 11), SPARSE: (8.0, 4)}
    title, table = "Ripley's two classes", _table(scores, slides)
    odds: dict[str, Callable[[Floats], Floats]] = {
        name: classifiers[name].log_odds for name in (PARZEN, EM, SPARSE)
    }
    centres = Kernels.union(classifiers[SPARSE].classes).means
    return Report(
        title,
        {"training_rows": len(training.rows), "test_rows": len(test.rows), **setup.parameters()},
        table,
        partial(draw_boundaries, title, training, odds, centres, table),
        _findings(scores, slides),
        _results(scores),
    )


def titanic(options: ExperimentOptions) -> Report:
    data, splits = load_titanic(options.data), options.runs or _TITANIC_SPLITS
    if np.bincount(data.labels).min() <= max(_TITANIC_TRAINING_ROWS, len(data.rows) // 10):
        raise InputError(
            f"each class needs over {_TITANIC_TRAINING_ROWS} rows and a tenth of them all; "
            "use the whole set of 2,201"
        )
    setup = Setup(2.5, 2.5, 4, 4)
    scores: _Scores = {}
    for split in range(splits):
        training, test = _split(data, np.random.default_rng([options.random_seed, split]))
        classifiers = _classifiers(training, setup)
        counts = np.bincount(training.labels) / len(training.labels)
        classifiers[_CHOSEN_WITH_COUNTS] = _with_chosen_widths(training, setup.kernels, counts)
        classifiers[_BY_ERRORS] = _with_fewest_errors(training, setup)
        for name, classifier in classifiers.items():
            scores.setdefault(name, []).append(classifier.score(test))
        options.progress((split + 1) / splits)
    slides: _Slides = {PARZEN: (22.48, 150), EM: (23.86, 8), SPARSE: (22.34, 7.8)}
    title, table = "Who survived the Titanic", _table(scores, slides)
    errors = {name: [error for error, _ in each] for name, each in scores.items()}
    return Report(
        title,
        {"training_rows": _TITANIC_TRAINING_ROWS, "splits": splits, **setup.parameters()},
        table,
        partial(draw_splits, title, errors, table),
        [
            *_findings(scores, slides),
            "The splits are drawn from the seed; they are not the slides'.",
        ],
        _results(scores) | {"error_percent_by_errors": float(np.mean(errors[_BY_ERRORS]))},
    )


def _split(data: Labelled, rng: np.random.Generator) -> tuple[Labelled, Labelled]:
    """At random, until the training rows hold enough of both classes to cross-validate."""
    while True:
        training, test = np.split(rng.permutation(len(data.rows)), [_TITANIC_TRAINING_ROWS])
        if np.bincount(data.labels[training], minlength=2).min() >= 2:
            return data.where(training), data.where(test)


def _classifiers(training: Labelled, setup: Setup) -> dict[str, _Classifier]:
    """With equal priors, as on the slides."""
    fixed = {
        name: _Classifier([fit(rows) for rows in training.by_class()])
        for name, fit in setup.methods().items()
    }
    return fixed | {_CHOSEN: _with_chosen_widths(training, setup.kernels, np.full(2, 0.5))}


def _with_chosen_widths(training: Labelled, kernels: int, priors: Floats) -> _Classifier:
    samples = [Sample(rows, np.ones(len(rows))) for rows in training.by_class()]
    models = estimate_classes(samples, priors, SparseSettings(kernels))
    return _Classifier([m.kernels().scaled(p) for m, p in zip(models, priors, strict=True)])


def _with_fewest_errors(training: Labelled, setup: Setup) -> _Classifier:
    """One width for kernels and target: the widest within a standard error of the best in CV."""

    def fitted(data: Labelled, width: float) -> _Classifier:
        fit = replace(setup, width=width, target_width=width).methods()[SPARSE]
        return _Classifier([fit(rows) for rows in data.by_class()])

    by_class = np.argsort(training.labels, kind="stable")  # so that every fold has its share
    folds = [by_class[start::_FOLDS] for start in range(_FOLDS)]
    parts = [(training.where(np.setdiff1d(by_class, f)), training.where(f)) for f in folds]
    percents = np.array(
        [[fitted(rest, w).score(held)[0] for rest, held in parts] for w in _TITANIC_WIDTHS]
    )
    means = percents.mean(axis=1)
    bar = means.min() + percents[means.argmin()].std(ddof=1) / np.sqrt(_FOLDS)
    return fitted(training, _TITANIC_WIDTHS[means <= bar].max())


def _table(scores: _Scores, slides: _Slides) -> list[dict[str, Cell]]:
    table: list[dict[str, Cell]] = []
    for name, each in scores.items():
        errors, kernels = np.array(each).T
        slides_error, slides_kernels = slides.get(name, (None, None))
        spread = {"error_sd": float(errors.std(ddof=1))} if len(errors) > 1 else {}
        table.append(
            {
                "method": name,
                "error_percent": float(errors.mean()),
                **spread,
                "slides_error_percent": slides_error,
                "kernels": float(kernels.mean()),
                "slides_kernels": slides_kernels,
            }
        )
    return table


def _results(scores: _Scores) -> dict[str, Cell]:
    error, kernels = np.mean(scores[SPARSE], axis=0).tolist()
    chosen, _ = np.mean(scores[_CHOSEN], axis=0).tolist()
    return {"error_percent": error, "kernels": kernels, "error_percent_chosen": chosen}


def _findings(scores: _Scores, slides: _Slides) -> list[str]:
    error, kernels = np.mean(scores[SPARSE], axis=0)
    return [
        f"D-optimal: {error:.2f}% wrong with {kernels:.1f} kernels in all; "
        f"the slides have {slides[SPARSE][0]:.2f}%.",
        "Priors are equal unless a row says otherwise.",
    ]
