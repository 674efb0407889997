"""Picks a representative subset of vectors, by greedy weighted facility location."""

import heapq

import numpy as np

from nlu_data.active_learning.ngrams import Vectors

# Every pair in a block is compared, and the similarity matrix takes 256 MB at this size.
BLOCK_SIZE = 8192


def pick_representatives(vectors: Vectors, weights: Vectors, count: int, covered: Vectors) -> list[int]:
    """Return the indices of `count` rows, best first, such that every row is similar to a picked or `covered` one.

    Rows count in proportion to `weights`. This favours the centre of a cluster that has no pick yet, whereas
    farthest-point sampling would favour outliers.
    """
    blocks = -(-len(vectors) // BLOCK_SIZE)
    picked: list[int] = []
    for block in range(blocks):
        rows = np.arange(block, len(vectors), blocks)
        wanted = (min(count, len(vectors)) + blocks - 1 - block) // blocks
        known = np.concatenate([covered, vectors[picked]])
        picked += rows[_pick_in_block(vectors[rows], weights[rows], wanted, known)].tolist()
    return picked


def _pick_in_block(vectors: Vectors, weights: Vectors, count: int, covered: Vectors) -> list[int]:
    nearest = (vectors @ covered.T).max(axis=1, initial=0)
    similarity = vectors @ vectors.T
    # This is the lazy greedy algorithm. A row's gain only falls as others are picked, so an old gain is an upper bound
    # and few need to be recomputed.
    queue = [(-np.inf, row) for row in range(len(vectors))]
    picked: list[int] = []
    while len(picked) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(similarity[row] - nearest, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            picked.append(row)
            nearest = np.maximum(nearest, similarity[row])
    return picked
