"""The calls that the survey times, in families."""

from . import cholesky, distances, gather, layers, mixture, radius, softmax, sparse

FAMILIES = {
    "gather": gather.FAMILY,
    "softmax": softmax.FAMILY,
    "sparse": sparse.FAMILY,
    "cholesky": cholesky.FAMILY,
    "mixture": mixture.FAMILY,
    "distances": distances.FAMILY,
    "radius_neighbors": radius.FAMILY,
    "gated_linear": layers.GATED_LINEAR,
    "triangle_update": layers.TRIANGLE_UPDATE,
}
