"""What changes between two frames' thumbnails: nothing, something, or the camera's aim."""

import numpy as np
from numpy.typing import NDArray

from aaver.video.frames import Thumbnail

# A frame is still if fewer than so many of its thumbnail's cells have changed by so much.
CHANGED_CELLS, CHANGE = 12, 16
# The camera has moved if one shift explains most of the change in over half of 4 × 4 tiles.
# Even a lorry that passes close by seldom fills so many.
TILES, EXPLAINED = 4, 0.7


def changed_cells(thumbnail: Thumbnail, before: Thumbnail) -> NDArray[np.bool_]:
    change = thumbnail.astype(np.int16) - before
    # A camera that adjusts its exposure moves all cells alike.
    cells: NDArray[np.bool_] = np.abs(change - np.median(change)) > CHANGE
    return cells


def differs(thumbnail: Thumbnail, before: Thumbnail | None) -> bool:
    return before is None or bool(changed_cells(thumbnail, before).sum() >= CHANGED_CELLS)


def has_panned(thumbnail: Thumbnail, before: Thumbnail) -> bool:
    """Find the shift by phase correlation, and see where it holds."""
    now, then = (image - image.mean() for image in (thumbnail, before))
    window = np.outer(*map(np.hanning, now.shape))
    spectrum = np.fft.rfft2(now * window) * np.fft.rfft2(then * window).conj()
    peaks = np.fft.irfft2(spectrum / (np.abs(spectrum) + 1e-9))
    shift = np.unravel_index(peaks.argmax(), peaks.shape)
    unshifted, shifted = (
        np.median(np.abs(now - each).reshape(TILES, len(now) // TILES, TILES, -1), axis=(1, 3))
        for each in (then, np.roll(then, shift, axis=(0, 1)))
    )
    return bool(((unshifted > 1) & (shifted < EXPLAINED * unshifted)).sum() > TILES**2 / 2)
