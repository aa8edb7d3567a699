"""The paper's operator: two cosine Gabor wavelets, sized from the silhouette (section 2.2)."""

from functools import lru_cache

import cv2
import numpy as np
from scipy import fft

from objrec_ros.arrays import Array


def wavelets(x: Array, y: Array, size: tuple[float, float], balanced: bool) -> Array:
    """The two wavelets at these offsets, the last two axes. `balanced` ones are blind to a uniform brightness."""
    pair = []
    for along, across, length, breadth in ((x, y, *size), (y, x, *size[::-1])):
        wavelength, sigma_along, sigma_across = 2 * length, 2 * length / np.pi, breadth / (2 * np.pi)
        envelope = np.exp(-0.5 * ((along / sigma_along) ** 2 + (across / sigma_across) ** 2))
        envelope /= envelope.sum(axis=(-2, -1), keepdims=True)
        wavelet = envelope * np.cos(2 * np.pi * along / wavelength)
        pair.append(wavelet - balanced * envelope * wavelet.sum(axis=(-2, -1), keepdims=True))
    return np.array(pair, np.float32)


def responses(image: Array, size: tuple[float, float], balanced: bool) -> Array:
    """Both wavelets' responses, by multiplication in frequency space."""
    height, width = image.shape
    margin = int(1.5 * max(size)) + 1
    rows, columns = (fft.next_fast_len(side + 2 * margin, real=True) for side in image.shape)
    padded = cv2.copyMakeBorder(
        image, margin, rows - height - margin, margin, columns - width - margin, cv2.BORDER_REPLICATE
    )
    product = fft.rfft2(padded.astype(np.float32)) * _spectra(rows, columns, size, balanced)
    return fft.irfft2(product, (rows, columns))[:, margin : margin + height, margin : margin + width]


def signed_product(first: Array, second: Array) -> Array:
    """The root of the product: positive on a bright object, negative on a dark one, zero where the two disagree."""
    return np.sign(first) * np.sqrt(np.maximum(first * second, 0))


def local_maxima(response: Array) -> Array:
    return response >= cv2.dilate(response, np.ones((3, 3), np.uint8))


@lru_cache(maxsize=64)
def _spectra(rows: int, columns: int, size: tuple[float, float], balanced: bool) -> Array:
    x, y = fft.fftfreq(columns, 1 / columns), fft.fftfreq(rows, 1 / rows)[:, None]
    return fft.rfft2(wavelets(x, y, size, balanced))
