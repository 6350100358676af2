"""The survey's own references, which must be more accurate than what they judge."""

import torch
from survey.case import Case
from survey.families import distances
from survey.measure import Measurement, Surveyor
from survey.stopwatch import SLOW


def test_the_reference_for_distances_has_the_right_gradient_on_close_pairs():
    p = torch.tensor([[[1.0], [-3.0]]], dtype=torch.float64, requires_grad=True)
    q = torch.tensor([[[1 + 1e-7], [1 - 1e-12], [-3.0], [2.0]]], dtype=torch.float64, requires_grad=True)
    of_p, of_q = torch.autograd.grad(distances.accurate_distances(p, q).sum(), (p, q))
    signs = (p - q.mT).sign()
    torch.testing.assert_close(of_p[..., 0], signs.sum(2), rtol=0, atol=1e-12)
    torch.testing.assert_close(of_q[..., 0], -signs.sum(1), rtol=0, atol=1e-12)


def test_right_gradients_of_crowded_points_are_not_called_wrong():
    extents = {"sets": 1, "n": 64, "m": 2**18, "dimensions": 1}
    case = Case("pairwise_distance", "float64", "contiguous", "Gaussian", extents, {"metric": "euclidean"})
    found = Measurement("distances", seed=0, number=0, case=str(case), is_large=False, limit=1)
    Surveyor(distances.FAMILY, watch=lambda call: SLOW, compiles=False).measure(case, found)
    assert found.errors["backward"] <= 1
