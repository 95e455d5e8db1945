"""How `./dev bench --against` judges rows. The figures here are given, never timed."""

import pytest

from benchmarks.against.comparing import compare
from benchmarks.measuring import Row, speed_row


def timed(time_s):
    return speed_row("work", "peer", time_s, 5.0, None, "")


def stated(figures, lower_is_better=False, ratio=1.0):
    return Row("work", "peer", ratio, figures=figures, lower_is_better=lower_is_better)


def side(*times_s):
    """Fails if it is run more often than it has times."""
    left = list(times_s)
    return lambda: [timed(left.pop(0))]


@pytest.mark.parametrize(
    ("before", "now", "cost"),
    [
        (timed(0.9), timed(1.8), 2),
        (timed(2e-5), timed(1e-5), 0.5),
        (stated("1 ms + 3 ms against 9 s + 1 s"), stated("1 ms + 5 ms against 9 s + 1 s"), 1.5),
        (stated("8,000 against 9,000 a second"), stated("4,000 against 4,500 a second"), 2),
        (stated("60 MB against 50 MB", True), stated("90 MB against 75 MB", True), 1.5),
        (stated("2.0e-04 against 1.0e-03", True), stated("1.0e-04 against 1.0e-03", True), 0.5),
        (stated("0.0% against 9.0%", True), stated("0.0% against 9.0%", True), 1),
        (stated("0.0% against 9.0%", True), stated("1.0% against 9.0%", True), float("inf")),
        (stated("44.4 kB/s", True, ratio=0.5), stated("88.8 kB/s", True, ratio=1), 2),
        (stated("", ratio=1.5), stated("", ratio=1), 1.5),
    ],
)
def test_a_cost_over_one_is_worse_whatever_the_row_measures(before, now, cost):
    [row] = compare(lambda: [before], lambda: [now], 1)
    assert row.cost == pytest.approx(cost)
    assert row.passed == (cost < 1.1)


def test_a_clear_benchmark_runs_once():
    [row] = compare(side(1), side(1.02), 5)
    assert row.passed


def test_one_slow_run_does_not_fail_a_row():
    [row] = compare(side(1, 1, 1), side(2, 1, 1.01), 5)
    assert row.passed


def test_one_lucky_run_does_not_pass_a_row():
    [row] = compare(side(1, 1, 1, 1, 1), side(1.07, 1.2, 1.2, 1, 1.2), 5)
    assert (row.passed, row.cost) == (False, pytest.approx(1.2))


def test_the_sides_take_turns_to_go_first():
    order = []

    def noting(name, time_s):
        return lambda: order.append(name) or [timed(time_s)]

    compare(noting("old", 1), noting("new", 2), 3)
    assert order == ["old", "new", "new", "old", "old", "new"]


def test_a_row_that_is_gone_fails_and_a_new_one_is_left_out():
    [row] = compare(lambda: [timed(1)], lambda: [Row("other work", "peer", 1)], 5)
    assert (row.work, row.passed) == ("work", False)


def test_rows_of_one_name_are_compared_each_with_its_own():
    def rows(second_error):
        errors = [Row("its error", "1%", e, lower_is_better=True) for e in (1, second_error)]
        return lambda: [Row("a", "", 1), errors[0], Row("b", "", 1), errors[1]]

    assert [row.cost for row in compare(rows(0.1), rows(0.2), 1)] == [1, 1, 1, 2]
