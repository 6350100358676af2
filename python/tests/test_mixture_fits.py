"""EM on real tables, beside scikit-learn's from the same start."""

import numpy
import pytest
import torch
from sklearn.mixture import GaussianMixture
from torch.testing import assert_close

import heddle_torch as heddle

# The header's lines, the columns and the components.
TABLES = {"geyser": (1, 2, 2), "iris": (1, 4, 3), "breast_cancer": (1, 30, 2), "digits": (0, 64, 10)}
STEPS = 8
REGULARIZATION = 1e-3


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-7), (torch.float32, 5e-3)])
@pytest.mark.parametrize("covariances", ["full", "diag"])
@pytest.mark.parametrize("name", TABLES)
def test_em_agrees_with_scikit_learn(device, data_file, name, covariances, dtype, tolerance):
    header, dimensions, components = TABLES[name]
    table = numpy.loadtxt(data_file(f"tables/{name}.csv"), delimiter=",", skiprows=header, usecols=range(dimensions))
    weights = numpy.full(components, 1 / components)
    means = table[:: len(table) // components][:components]
    spread = table.std(0)
    deviations = numpy.tile(spread + 0.1, (components, 1))
    factors = deviations if covariances == "diag" else numpy.stack([numpy.diag(each) for each in deviations])
    precisions = deviations**-2 if covariances == "diag" else numpy.linalg.inv(factors**2)
    theirs = GaussianMixture(
        components,
        covariance_type=covariances,
        tol=0,
        reg_covar=REGULARIZATION,
        max_iter=STEPS,
        weights_init=weights,
        means_init=means,
        precisions_init=precisions,
    ).fit(table)

    points, *mixture = (torch.tensor(each, dtype=dtype) for each in (table, weights, means, factors))
    for _ in range(STEPS):
        *mixture, _ = heddle.mixture_em_step(points, *mixture, regularization=REGULARIZATION)
    weights, means, factors = (each.double().cpu().numpy() for each in mixture)

    def check(found, expected, scale=1):
        assert_close(found / scale, expected / scale, rtol=0, atol=tolerance)

    check(weights, theirs.weights_)
    check(means, theirs.means_, spread + 0.1)
    if covariances == "diag":
        check(factors**2, theirs.covariances_, deviations**2)
    else:
        check(factors @ factors.transpose(0, 2, 1), theirs.covariances_, numpy.outer(deviations[0], deviations[0]))
    check(heddle.mixture_log_likelihood(points, *mixture).double().mean().item(), theirs.score(table))
