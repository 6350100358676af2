import itertools

import numpy as np
import pytest
import torch
from cases import normal
from conftest import calls_of
from scipy.spatial import cKDTree
from torch.testing import assert_close

import heddle_torch as heddle


def as_set(*columns):
    """The rows of some arrays side by side, none of which may come twice."""
    rows = np.column_stack([each.cpu().numpy() if isinstance(each, torch.Tensor) else each for each in columns])
    found = set(map(tuple, rows.tolist()))
    assert len(found) == len(rows)
    return found


def pairs_within(x, r, **options):
    pairs = cKDTree(x.cpu().numpy(), **options).query_pairs(r, output_type="ndarray")
    return as_set(np.concatenate([pairs, pairs[:, ::-1]]))


def atoms_of(path):
    lines = itertools.takewhile(lambda line: not line.startswith("ENDMDL"), path.read_text().splitlines())
    atoms = [line for line in lines if line.startswith(("ATOM", "HETATM"))]
    return torch.tensor([[float(line[at : at + 8]) for at in (30, 38, 46)] for line in atoms], dtype=torch.float64)


def edges_of_ase(atoms, r, first=0):
    centres, neighbors, shifts = pytest.importorskip("ase.neighborlist").neighbor_list("ijS", atoms, r)
    return as_set(neighbors + first, centres + first, shifts)


def crystals():
    """With skewed cells, open axes, and atoms outside their cells."""
    build = pytest.importorskip("ase.build")
    sheared = build.bulk("Cu", "fcc").repeat((2, 1, 2))
    sheared.set_cell([[1, 0, 0], [3, 1, 0], [-2, 1, 1]] @ sheared.cell)
    found = [
        build.bulk("Si"),
        build.bulk("Mg").repeat(2),
        build.bulk("Bi"),
        sheared,
        build.fcc111("Al", (2, 2, 3)),
        build.nanotube(3, 3),
        build.molecule("C6H6"),
    ]
    for seed, each in enumerate(found):
        each.rattle(0.05, seed)
        each.positions += np.random.default_rng(seed).integers(-2, 3, (len(each), 3)) * each.pbc @ each.cell
    return found


def collated(structures):
    return (
        torch.tensor(np.concatenate([each.positions for each in structures])),
        torch.tensor([number for number, each in enumerate(structures) for _ in each]),
        torch.tensor(np.concatenate([each.cell.array for each in structures])),
        torch.tensor(np.stack([each.pbc for each in structures])),
    )


@pytest.mark.parametrize("name", ["1A8O.pdb", "1orc.pdb", "1LCD.pdb"])
def test_proteins_have_scipys_neighbors(device, data_file, name):
    x = atoms_of(data_file(f"structures/{name}"))
    assert as_set(*heddle.radius_graph(x, 5)) == pairs_within(x, 5)
    expected = cKDTree(x.cpu().numpy()).query(x.cpu().numpy(), 13)[1][:, 1:]
    assert heddle.knn_graph(x, 12)[0].tolist() == expected.flatten().tolist()


def test_a_protein_crystal_has_ases_neighbors(device, data_file):
    x = atoms_of(data_file("structures/1A8O.pdb"))
    atoms = pytest.importorskip("ase").Atoms(positions=x.cpu().numpy(), cell=[24, 27, 31, 70, 110, 60], pbc=True)
    edge_index, _, shifts = heddle.radius_graph(x, 6, cell=torch.tensor(atoms.cell.array), geometry=True)
    assert as_set(*edge_index, shifts) == edges_of_ase(atoms, 6)


def test_a_batch_of_crystals_has_ases_neighbors(device):
    structures = crystals()
    x, batch, cell, pbc = collated(structures)
    edge_index, displacements, shifts = heddle.radius_graph(x, 7, batch, cell=cell, pbc=pbc, geometry=True)
    firsts = itertools.accumulate(map(len, structures), initial=0)
    expected = set().union(*(edges_of_ase(each, 7, first) for each, first in zip(structures, firsts, strict=False)))
    assert as_set(*edge_index, shifts) == expected
    moves = (shifts[:, None].double() @ cell.view(-1, 3, 3)[batch[edge_index[1]]]).squeeze(1)
    assert_close(displacements, x[edge_index[0]] - x[edge_index[1]] + moves)


@pytest.mark.parametrize("k", [1, 12, 30])
def test_the_nearest_in_crystals_count_every_image(device, k):
    structures = crystals()
    x, batch, cell, pbc = collated(structures)
    edge_index, displacements, _ = heddle.knn_graph(x, k, batch, cell=cell, pbc=pbc, geometry=True)
    expected = []
    for each in structures:
        centres, distances = pytest.importorskip("ase.neighborlist").neighbor_list("id", each, 12)
        expected += [np.sort(distances[centres == centre])[:k] for centre in range(len(each))]
    assert edge_index[1].bincount().tolist() == list(map(len, expected))
    assert_close(displacements.norm(dim=1), torch.tensor(np.concatenate(expected)))


@pytest.mark.parametrize("dimensions", [1, 2, 3, 5])
def test_random_points_have_scipys_neighbors(device, dimensions):
    x = torch.rand(3000, dimensions, dtype=torch.float64)
    r = 0.005 ** (1 / dimensions) / 2
    assert as_set(*heddle.radius_graph(x.squeeze(1), r)) == pairs_within(x, r)
    if dimensions <= 3:
        assert as_set(*heddle.radius_graph(x, r, cell=torch.ones(dimensions))) == pairs_within(x, r, boxsize=1)


def test_follows_pygs_conventions(device):
    x, batch = torch.tensor([0.0, 1, 3, 0, 2]), torch.tensor([0, 0, 0, 7, 7])
    assert heddle.radius_graph(x, 2, batch).tolist() == [[1, 0], [0, 1]]  # 2 apart is no edge
    assert heddle.radius_graph(x, 0, batch, loop=True).shape == (2, 0)
    assert as_set(*heddle.radius_graph(x, 2, batch.int(), loop=True, batch_size=9)) == {(0, 1), (1, 0)} | {
        (i, i) for i in range(5)
    }
    assert heddle.radius_graph(x, 9, batch, max_num_neighbors=1).tolist() == [[1, 0, 1, 4, 3], [0, 1, 2, 3, 4]]
    assert heddle.knn_graph(x, 2, batch).tolist() == [[1, 2, 0, 2, 1, 0, 4, 3], [0, 0, 1, 1, 2, 2, 3, 4]]
    assert heddle.knn_graph(x, 1, batch, flow="target_to_source").tolist() == [[0, 1, 2, 3, 4], [1, 0, 1, 4, 3]]
    assert heddle.knn_graph(x, 1, batch, loop=True).tolist() == [[0, 1, 2, 3, 4]] * 2
    assert heddle.knn_graph(torch.tensor([[1.0, 0], [9, 1], [1, 1]]), 1, cosine=True)[0].tolist() == [1, 0, 1]


@pytest.mark.parametrize("pbc", [(True, False), torch.tensor([True, False])], ids=["flags", "tensor"])
def test_only_the_chosen_edges_repeat(device, pbc):
    pbc = pbc.to(device) if isinstance(pbc, torch.Tensor) else pbc
    shifts = heddle.radius_graph(torch.zeros(1, 2), 1.5, cell=torch.eye(2), pbc=pbc, geometry=True)[2]
    assert shifts.tolist() == [[-1, 0], [1, 0]]


@pytest.mark.parametrize("form", [list, np.array, torch.tensor])
@pytest.mark.parametrize("cells", [1, 2])
def test_each_set_has_its_own_periodic_edges(device, form, cells):
    pbc, cell = form([[True, False], [False, False]]), torch.eye(2).expand(cells, 2, 2)
    found = heddle.radius_graph(torch.zeros(2, 2), 1.5, torch.arange(2), cell=cell, pbc=pbc)
    assert found.tolist() == [[0, 0], [0, 0]]


def test_memory_follows_the_edges_and_not_the_limits(device):
    x = torch.rand(3000, 3)
    assert as_set(*heddle.radius_graph(x, 0.05, max_num_neighbors=10**12)) == as_set(*heddle.radius_graph(x, 0.05))
    calls = calls_of(lambda: heddle.knn_graph(x, 8, cell=torch.tensor([1, 1, 1e7])))
    cutoffs = calls[torch.ops.heddle.radius_graph.default][0][1]
    assert cutoffs.max() < 0.3


@pytest.mark.parametrize("cell", [None, [2.0, 2, 2]])
def test_takes_no_points_and_points_that_are_not_finite(device, cell):
    options = {"cell": cell and torch.tensor(cell), "geometry": True}
    none, some = torch.empty(0, 3), torch.tensor([[0, 0, 0], [torch.nan, 0, 0], [0.5, 0, 0], [0, torch.inf, 0]])
    for find in (heddle.radius_graph, heddle.knn_graph):
        assert [each.shape for each in find(none, 1, none[:, 0].long(), **options)] == [(2, 0), (0, 3), (0, 3)]
        assert find(some, 1, **options)[0].tolist() == [[2, 0], [0, 2]]
    assert heddle.knn_graph(some, 0, **options)[0].shape == (2, 0)


@pytest.mark.parametrize("most", [None, 3])
def test_max_edges_pads_the_same_edges(device, most):
    x, options = normal(40, 3), {"max_num_neighbors": most, "cell": torch.full((3,), 3.0), "geometry": True}
    edge_index, displacements, shifts = heddle.radius_graph(x, 1, **options)
    padded = heddle.radius_graph(x, 1, max_edges=900, **options)
    more = 900 - len(shifts)
    pad = torch.nn.functional.pad
    assert_close(
        padded,
        (pad(edge_index, (0, more), value=-1), *(pad(each, (0, 0, 0, more)) for each in (displacements, shifts))),
    )


def test_too_many_edges_are_an_error(device):
    def overflow():
        heddle.radius_graph(torch.zeros(10, 3), 1, max_edges=89)
        heddle.synchronize()

    with pytest.raises(RuntimeError, match="there are 90 edges"):
        overflow()


@pytest.mark.parametrize(("max_edges", "waits"), [(None, 1), (9000, 0)])
def test_waits_once_or_with_max_edges_never(gpu, max_edges, waits):
    x, batch, cell = torch.rand(500, 3), torch.arange(500) // 50, torch.ones(3)
    with torch.profiler.profile() as profile:
        heddle.radius_graph(x, 0.2, batch, cell=cell, pbc=(True, True, False), max_edges=max_edges, as_graph=True)
    names = [each.name for each in profile.events()]
    assert "cudaLaunchKernel" in names
    assert names.count("cudaStreamSynchronize") == waits


@pytest.mark.parametrize(
    "find",
    [
        lambda x, **options: heddle.radius_graph(x, 1, **options),
        lambda x, **options: heddle.radius_graph(x, 1, max_edges=800, **options),
        lambda x, **options: heddle.knn_graph(x, 4, **options),
    ],
    ids=["radius", "padded", "knn"],
)
def test_a_graph_passes_messages_that_depend_on_the_positions(device, find):
    x, features = normal(50, 3).requires_grad_(), normal(50, 4)
    graph, displacements, _ = find(x, as_graph=True, geometry=True)
    found = graph.spmm(features, (-displacements.square().sum(1)).exp())
    sources, targets = graph.edge_index[:, graph.edge_index[0] >= 0]
    weights = (-(x[sources] - x[targets]).square().sum(1, keepdim=True)).exp()
    expected = torch.zeros_like(features).index_add(0, targets, weights * features[sources])
    assert_close(*[(y, torch.autograd.grad(y.sin().sum(), x)) for y in (found, expected)])


def test_the_nearest_images_have_gradients_to_positions_and_cell(device):
    x, cell = normal(3, 3).requires_grad_(), (2 * torch.eye(3) + normal(3, 3) / 5).requires_grad_()

    def squares(x, cell):
        return heddle.knn_graph(x, 5, cell=cell, geometry=True)[1].square().sum(1)

    assert torch.autograd.gradcheck(squares, (x, cell))


def test_compiles_whole_without_max_edges(device):
    def energy(x, cell):
        graph, displacements, _ = heddle.radius_graph(x, 1, cell=cell, as_graph=True, geometry=True)
        return graph.spmm(x, displacements.square().sum(1)).sum()

    given = normal(20, 3).requires_grad_(), (2 * torch.eye(3, dtype=torch.float64)).requires_grad_()
    found = torch.compile(energy, backend="aot_eager", fullgraph=True)(*given)
    assert_close(*[(y, torch.autograd.grad(y, given)) for y in (found, energy(*given))])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"r": -1}, "r is -1"),
        (lambda: {"r": torch.nan}, "r is nan"),
        (lambda: {"x": torch.zeros(2, 2, 3)}, r"x is \[2, 2, 3\]"),
        (lambda: {"batch": torch.tensor([0, 1])}, "each of the 4 points"),
        (lambda: {"batch": torch.tensor([0, 1, 0, 1])}, r"batch must be sorted.*batch\[2\]"),
        (lambda: {"batch": torch.tensor([0, 0, 1, 2]), "cell": torch.ones(2, 1, 1) * torch.eye(3)}, r"batch\[3\]"),
        (lambda: {"cell": torch.ones(2, 1, 1) * torch.eye(3)}, "2 cells"),
        (lambda: {"cell": torch.eye(2)}, r"cell is \[2, 2\]"),
        (lambda: {"cell": torch.ones(3, 3)}, "independent"),
        (lambda: {"cell": torch.eye(3), "pbc": (True, False)}, "pbc has 2"),
        (lambda: {"cell": torch.eye(3) / 1000}, "images"),
        (lambda: {"flow": "up"}, "flow is 'up'"),
        (lambda: {"max_num_neighbors": -1}, "max_num_neighbors is -1"),
    ],
)
def test_bad_arguments_get_a_message(device, options, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        heddle.radius_graph(**{"x": torch.rand(4, 3), "r": 1} | options())


@pytest.mark.parametrize("batch_size", [None, 9])
@pytest.mark.parametrize("dimensions", [3, 5])
@pytest.mark.parametrize(("make", "reach"), [(heddle.radius_graph, 0.3), (heddle.knn_graph, 3)], ids=["radius", "knn"])
def test_an_unsorted_batch_is_named_when_the_gpu_is_behind(gpu, make, reach, dimensions, batch_size):
    for points in (30, 257, 5000):
        x, batch = torch.rand(points, dimensions), torch.randint(-1, 9, (points,))
        torch.cuda._sleep(10**8)  # all of the call's kernels are enqueued before the first one reports
        with pytest.raises(RuntimeError, match="batch must be sorted"):
            make(x, reach, batch, batch_size=batch_size)
            heddle.synchronize()
