"""Offsets worth a closer look, from cross-correlation."""

import numpy as np
from scipy import fft

from ebops.numerics.arrays import Floats, Ints
from ebops.orders.series import SAMPLED_ROWS, Matrix, Series

NEAR = 6  # offsets up to this are always tried
_BLOCKS = 16
_SMALLEST_BLOCK = 10
_LEADING_FEATURES = 5
_PEAKS = 2
_LEAST_Z = 3.5  # below this, no stretch shows a relation to start from
_LEAST_Z_OF_A_LONG_JOIN = 7.0  # chance often passes the former, and following it through every row is costly
_AS_CLEAR = 0.9  # an offset with this share of the best z fits equally well


def best_stretch(
    features: Series, labels: Series, likely: list[int], *, joins: bool = False
) -> tuple[Ints, int] | None:
    """The rows and the offset at which the two sides depend most clearly on each other, with no relation known.

    The statistic is ‖Σ xᵢ yᵢᵀ‖² less its diagonal terms Σ ‖xᵢ‖² ‖yᵢ‖², which has mean 0 for unrelated pairs, over its
    standard deviation. It is taken over every run of blocks of rows. A long table's blocks are spread over it.
    """
    count = len(features)
    blocks = min(_BLOCKS, max(1, count // _SMALLEST_BLOCK))
    size = min(count, SAMPLED_ROWS) // blocks
    rows = np.linspace(0, count - size, blocks).astype(np.intp)[:, None] + np.arange(size)
    head = np.arange(min(count, SAMPLED_ROWS))
    far = peak_offsets(*(side.take(head)[:, :_LEADING_FEATURES] for side in (features, labels)), paired=False)
    offsets = list(dict.fromkeys([*likely, *range(-NEAR, NEAR + 1), *far]))
    needed = np.unique(rows.ravel()[:, None] + offsets)
    x, every = features.white(rows.ravel()), labels.white(needed)
    x, every = x - x.mean(axis=0), every - every.mean(axis=0)
    spread = np.sqrt(2) * np.linalg.norm(x.T @ x / len(x)) * np.linalg.norm(every.T @ every / len(every)) + 1e-12
    x = x.reshape(blocks, size, -1)
    first, last = np.triu_indices(blocks + 1, 1)
    z = np.empty((len(offsets), len(first)))
    for index, offset in enumerate(offsets):
        y = every[np.searchsorted(needed, rows[:, 0] + offset)[:, None] + np.arange(size)]
        products = (x.transpose(0, 2, 1) @ y).reshape(blocks, -1)
        gram = products @ products.T - np.diag((np.square(x).sum(axis=2) * np.square(y).sum(axis=2)).sum(axis=1))
        sums = np.pad(gram.astype(float).cumsum(axis=0).cumsum(axis=1), (1, 0))
        z[index] = (sums[last, last] - 2 * sums[first, last] + sums[first, first]) / (spread * size * (last - first))
    # Cyclic columns fit equally well at several offsets, and then the first, which is the likeliest, is wanted.
    index = int(np.argmax(z.max(axis=1) >= _AS_CLEAR * z.max()))
    run = z[index].argmax()
    least = _LEAST_Z_OF_A_LONG_JOIN if joins and count > 2 * SAMPLED_ROWS else _LEAST_Z
    return (rows[first[run] : last[run]].ravel(), offsets[index]) if z.max() > least else None


def peak_offsets(x: Matrix, y: Matrix, *, paired: bool) -> list[int]:
    """The d at which x[i] and y[i + d] correlate most: column by column if they are `paired`, else all with all."""
    size = fft.next_fast_len(len(x) + len(y), real=True)
    x_waves, y_waves = np.conj(fft.rfft(x.T, size)), fft.rfft(y.T, size)
    power: Floats
    if paired:
        power = fft.irfft((x_waves * y_waves).sum(axis=0), size)
    else:
        power = np.square(fft.irfft(x_waves[:, None] * y_waves, size)).sum(axis=(0, 1))
    places = np.argpartition(-power, _PEAKS)[:_PEAKS]
    return [int(place - size if place >= len(y) else place) for place in places[np.argsort(-power[places])]]
