"""Ridge pixels followed into chains, extended until they close a region (eq. 2), and the small ones removed.

Images are flat here, and a cell is `row * width + column`.
"""

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.compiled import kernel

WEAK, STRONG, TAKEN, JOINED, BORDER = 1, 2, 4, 8, 16  # bits of a cell's state; a strong cell is weak too
MARGIN = 2  # of border cells
LONGEST_EXTENSION = 4
SHORTEST_LOOP = 8


@kernel
def _octant(x: int, y: int) -> int:
    """The nearest of eight directions, counted clockwise from the right."""
    sideways, upwards = 12 * abs(x) > 5 * abs(y), 12 * abs(y) > 5 * abs(x)
    quarter = 1 + upwards - sideways
    half = 4 - quarter if x < 0 else quarter
    return (8 - half if y < 0 else half) & 7


@kernel
def _walk(fx: Array, fy: Array, state: Array, steps: Array, sense: int, cells: Array, count: int) -> tuple[int, int]:
    """Go on from `cells[count - 1]`. Returns the new count, and the edge cell that was met or -1."""
    cell, extended, gx, gy, ahead = cells[count - 1], 0, 0, 0, 0
    while True:
        if extended == 0:  # an extension keeps the direction of the terminal element
            gx, gy = fx[np.uint32(cell)], fy[np.uint32(cell)]
            ahead = _octant(sense * gy, -sense * gx)
        best, most, met = -1, 0, -1
        for turn in range(3):
            direction = (ahead + turn + 7) & 7
            other = cell + steps[np.uint32(direction)]
            flags = state[np.uint32(other)]
            h = fx[np.uint32(other)] * gx + fy[np.uint32(other)] * gy  # eq. 2, times the strength of e0
            # A ridge goes before an extension, and a side before a corner, so that no ridge cell is skipped.
            worth = (h << ((flags & WEAK) * (9 - (direction & 1)))) * (flags < TAKEN)
            best = other if worth > most else best
            most = max(worth, most)
            met = other if flags & (WEAK | TAKEN) else met
        on_ridge = best >= 0 and state[np.uint32(best)] & WEAK > 0
        if on_ridge and extended > 0:
            hx, hy = fx[best], fy[best]
            on_ridge = hx * gx + hy * gy > abs(hx * gy - hy * gx)  # a ridge that runs across is another boundary
        if on_ridge:
            extended = 0
        elif met >= 0:
            return count, met
        elif best < 0 or extended == LONGEST_EXTENSION:
            for i in range(count - extended, count):
                state[cells[i]] = 0
            return count - extended, -1
        else:
            extended += 1
        cell = best
        state[np.uint32(cell)] |= TAKEN
        cells[np.uint32(count)] = cell
        count += 1


@kernel
def _reverse(cells: Array, first: int, end: int) -> None:
    for i in range((end - first) // 2):
        cells[first + i], cells[end - 1 - i] = cells[end - 1 - i], cells[first + i]


@kernel
def _start_at_sharpest_turn(fx: Array, fy: Array, cells: Array, first: int, end: int) -> None:
    """A loop has to be opened somewhere, and this is the likeliest place for a feature point."""
    count, sharpest, least = end - first, first, 2.0
    for i in range(count):
        a, b = cells[first + (i + count - 2) % count], cells[first + (i + 2) % count]
        lengths = float(fx[a] * fx[a] + fy[a] * fy[a]) * float(fx[b] * fx[b] + fy[b] * fy[b])
        cosine = (fx[a] * fx[b] + fy[a] * fy[b]) / np.sqrt(lengths)
        if cosine < least:
            sharpest, least = first + i, cosine
    _reverse(cells, first, sharpest)
    _reverse(cells, sharpest, end)
    _reverse(cells, first, end)


@kernel
def trace_chains(fx: Array, fy: Array, state: Array, width: int, shortest: int) -> tuple[Array, Array, Array]:
    """The cells of all chains, where each chain starts, and which are closed. Marks branch points as JOINED."""
    steps = np.array([1, width + 1, width, width - 1, -1, -width - 1, -width, 1 - width])
    cells, starts = np.empty(len(state), np.int32), np.empty(len(state) // shortest + 2, np.int32)
    closed = np.empty(len(starts), np.bool_)
    chains, first = 0, 0
    for seed in range(len(state)):
        if state[np.uint64(seed)] != WEAK | STRONG:
            continue
        state[seed] |= TAKEN
        cells[first] = seed
        end, behind = _walk(fx, fy, state, steps, np.int64(-1), cells, first + 1)
        _reverse(cells, first, end)
        end, ahead = _walk(fx, fy, state, steps, np.int64(1), cells, end)
        if end - first < shortest:
            continue
        head, tail = cells[first], cells[end - 1]
        apart = max(abs(head // width - tail // width), abs(head % width - tail % width))
        loop = apart <= 2 and end - first >= SHORTEST_LOOP
        if loop:
            _start_at_sharpest_turn(fx, fy, cells, first, end)
        else:
            for met, own in ((behind, head), (ahead, tail)):
                if met >= 0:
                    state[met] |= JOINED
                    state[own] |= JOINED
        starts[chains], closed[chains] = first, loop
        chains, first = chains + 1, end
    starts[chains] = first
    return cells[:first], starts[: chains + 1].copy(), closed[:chains].copy()
