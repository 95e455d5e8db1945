"""The automatic bandwidth after gossip does as well as its peers do on the pooled rows."""

import pytest
from scipy.stats import gmean

from tests.support import bandwidth_trials as trials


@pytest.fixture(scope="module")
def errors():
    pytest.importorskip("KDEpy", reason="KDEpy supplies the improved Sheather-Jones rule")
    return trials.squared_errors(seeds=range(5))


@pytest.mark.slow
@pytest.mark.xdist_group("marron and wand")
def test_marron_wand_error_is_at_most_that_of_improved_sheather_jones(errors):
    assert gmean(errors["auto"] / errors["isj"], axis=None) <= 1


@pytest.mark.slow
@pytest.mark.xdist_group("marron and wand")
def test_no_marron_wand_error_is_a_fifth_above_scotts(errors):
    assert gmean(errors["auto"] / errors["scott"]).max() <= 1.2


@pytest.mark.slow
@pytest.mark.xdist_group("marron and wand")
def test_marron_wand_error_is_near_that_of_the_best_bandwidth(errors):
    assert gmean(errors["auto"] / errors["best"], axis=None) <= 1.2


@pytest.mark.parametrize("name", trials.HELD_OUT)
def test_held_out_likelihood_is_at_least_scipys(data_dir, name):
    ours, scipys = trials.held_out_likelihoods(data_dir, name, most_points=1000)
    assert ours >= scipys


def test_thyroid_anomalies_rank_below_normal_rows(data_dir):
    assert trials.thyroid_aucs(data_dir)[0] >= 0.98


def test_at_most_a_tenth_of_ripleys_test_set_is_labelled_wrongly(data_dir):
    assert trials.ripley_errors(data_dir)[0] <= 0.10
