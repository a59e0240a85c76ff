"""The linear systems and searches of large models, which alone import this module and SciPy."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from mcframework.protocols import BoolArray, FloatArray, IntArray


def sparse_distances(sources: IntArray, targets: IntArray, goals: BoolArray) -> IntArray:
    """As `graph.distances`."""
    size, edges = len(goals), (targets.astype(np.int32), sources.astype(np.int32))
    backwards = csr_array((np.ones(len(sources)), edges), shape=(size, size))
    found = dijkstra(backwards, indices=np.flatnonzero(goals), unweighted=True, min_only=True)
    return np.minimum(found, size).astype(np.int64)


def sparse_solver(
    rows: IntArray, columns: IntArray, entries: FloatArray, size: int
) -> Callable[[FloatArray], FloatArray]:
    """A function from b to x in M x = b, for the diagonally dominant matrix M with these entries.

    Corridors and grids factorise cheaply but mix slowly, so iterating on them takes long. Well
    connected graphs are the opposite: their factors fill in, and iteration converges at once.
    """
    matrix = csr_array((entries, (rows, columns)), shape=(size, size))
    links = abs(matrix) + abs(matrix).T
    if _is_narrow(links):
        return _factorised(matrix)

    @cache
    def exact() -> Callable[[FloatArray], FloatArray]:
        return _factorised(matrix)

    @cache
    def skeleton() -> LinearOperator:
        # A tree of the strongest links factorises without fill, and takes in any slow corridors.
        tree = minimum_spanning_tree(-links).astype(np.bool_)
        kept = matrix.multiply(tree + tree.T + eye_array(size, dtype=bool))
        return LinearOperator(matrix.shape, _factorised(csr_array(kept)), dtype=np.float64)

    def solve(b: FloatArray) -> FloatArray:
        x = np.zeros(size)
        # Restarts get past the breakdowns of this method, which a sparse b provokes.
        for attempt in range(10):
            helper = skeleton() if attempt else None
            x, _ = bicgstab(matrix, b, x, rtol=1e-6, maxiter=200 if attempt else 50, M=helper)
            error = np.linalg.norm(b - matrix @ x) / np.linalg.norm(b)
            if error <= 1e-5:
                return x
            x = np.nan_to_num(x, nan=0, posinf=0, neginf=0)
        return exact()(b)

    return solve


def _is_narrow(links: csr_array) -> bool:
    """Whether a few states cut the graph in two, as in a grid, so that its factors stay sparse."""
    size = links.shape[0]
    # A hub, such as a start that every mistake leads back to, fills in only its own row.
    ordinary = np.flatnonzero(np.diff(links.indptr) ** 2.0 <= size)
    if not len(ordinary):
        return True
    links = links[ordinary][:, ordinary]
    place = np.argsort(reverse_cuthill_mckee(links, symmetric_mode=True))
    rows, columns = links.nonzero()
    width = int(np.abs(place[rows] - place[columns]).max(initial=0))
    return width**2 <= 10 * size


def _factorised(matrix: csr_array) -> Callable[[FloatArray], FloatArray]:
    # A dominant diagonal needs no pivoting, and narrow panels suit factors as sparse as these.
    columns = matrix.tocsc()
    # Minimum degree gives the sparser factors, but takes quadratic time where there is a hub.
    hub = max(np.diff(matrix.indptr).max(), np.diff(columns.indptr).max()) > 32
    return splu(
        columns, "COLAMD" if hub else "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1
    ).solve
