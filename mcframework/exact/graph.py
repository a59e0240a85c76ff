"""Which states lead where."""

from typing import Any

import numpy as np

from mcframework.exact.dynamics import Chain, Dynamics, is_small
from mcframework.protocols import BoolArray, FloatArray, IntArray


def distances(sources: IntArray, targets: IntArray, goals: BoolArray) -> IntArray:
    """The fewest edges from each state to one of `goals`; the number of states if no path."""
    far = len(goals)
    if not is_small(far, len(sources)):
        from mcframework.exact.sparse import sparse_distances

        return sparse_distances(sources, targets, goals)
    distance, edges = np.where(goals, 0, far), 0
    while len(found := sources[(distance[targets] == edges) & (distance[sources] == far)]):
        edges += 1
        distance[found] = edges
    return distance


def reaches(chain: Chain, goals: BoolArray) -> BoolArray:
    """The states from which `chain` may reach one of `goals`."""
    if goals.all() or not goals.any():
        return goals
    return distances(chain.sources, chain.targets, goals) < len(goals)


def trapped(chain: Chain) -> BoolArray:
    """The states from which `chain` never ends."""
    return ~reaches(chain, chain.ending > 0)


def endless(chain: Chain, marked: BoolArray) -> BoolArray:
    """The trapped states from which `chain` never stops coming to `marked` states."""
    stuck = trapped(chain)
    return stuck & ~reaches(chain, ~reaches(chain, marked)) if stuck.any() else stuck


def sustainable(dynamics: Dynamics, allowed: BoolArray) -> BoolArray:
    """The `allowed` pairs after which there is surely always another such pair, or the end."""
    n_states = allowed.shape[1]
    counts = allowed.sum(axis=0)
    if counts.all():
        return allowed
    used = allowed.ravel()[dynamics.pairs]
    # The pairs that may lead to a state are `before[offsets[state] : offsets[state + 1]]`.
    targets = dynamics.targets[used]
    before = dynamics.pairs[used][np.argsort(targets, kind="stable")].tolist()
    offsets = np.append(0, np.bincount(targets, minlength=n_states).cumsum()).tolist()
    kept, choices = allowed.ravel().tolist(), counts.tolist()
    dead_ends = np.flatnonzero(counts == 0).tolist()
    for state in dead_ends:
        for pair in before[offsets[state] : offsets[state + 1]]:
            if kept[pair]:
                kept[pair] = False
                choices[pair % n_states] -= 1
                if not choices[pair % n_states]:
                    dead_ends.append(pair % n_states)
    return np.array(kept).reshape(allowed.shape)


def heading(
    dynamics: Dynamics, allowed: BoolArray, goals: BoolArray | None = None
) -> tuple[IntArray, BoolArray]:
    """The `allowed` actions likeliest to get nearer to `goals`, and the states that have a way.

    Without `goals`, they head for the end of the episode.
    """
    ending = dynamics.ending * (allowed & (goals is None))
    used = allowed.ravel()[dynamics.pairs]
    if goals is None:
        goals = np.any(ending > 0, axis=0)
    distance = distances(dynamics.sources[used], dynamics.targets[used], goals)
    progress = ending + dynamics.expected(distance[dynamics.targets] < distance[dynamics.sources])
    return np.where(allowed, progress, -1).argmax(axis=0), distance < len(goals)


def surely_ending(dynamics: Dynamics, allowed: BoolArray) -> tuple[BoolArray, IntArray]:
    """The `allowed` pairs after which some policy surely ends, and one such policy's actions."""
    while True:
        actions, has_way = heading(dynamics, allowed)
        if not (allowed & ~has_way).any():
            return allowed, actions
        allowed = sustainable(dynamics, allowed & has_way)


def least_ahead(own: FloatArray | BoolArray, sources: IntArray, targets: IntArray) -> FloatArray:
    """The least of `own` over the rows that each row can reach along the edges, itself included."""
    least, size = own.astype(np.float64), len(own)
    # Most tasks are shallow, and are settled before SciPy could be imported.
    for _ in range(min(100, 1_000_000 // (len(sources) + 1))):
        if (least[sources] <= least[targets]).all():
            return least
        np.minimum.at(least, sources, least[targets])
    from scipy.sparse import csgraph, csr_array

    # From an extra node, each row costs its rank to enter, and an edge costs nothing backwards.
    levels, ranks = np.unique(least, return_inverse=True)
    edges = np.append(targets, np.full(size, size)), np.append(sources, np.arange(size))
    graph: Any = csr_array((np.append(np.zeros(len(sources)), ranks), edges), (size + 1, size + 1))
    costs = csgraph.dijkstra(graph, indices=[size], min_only=True)
    return np.asarray(levels[costs[:size].astype(np.int64)])
