"""Sound as a network hears it."""

import keras
import numpy as np
from keras import ops

from zoo._types import Config, Shape, Tensor

_LOWEST_HERTZ = 60
_HIGHEST_SHARE = 0.475  # of the sampling rate: just under the half that it can hold
_QUIETEST = 1e-6  # of the peak's power, which is 60 dB below it
_SILENCE = 1e-12  # keeps a wave of zeros from dividing by zero
_MOST_HIDDEN = 0.2  # of the bands, in training
_MOST_TILT = 1 / 3  # at the lowest and the highest band, in training: about 6 dB


@keras.saving.register_keras_serializable("zoo")
class LogMel(keras.Layer):
    """(batch, samples) of any loudness to (batch, frames, bands) of log power, from -1 to 2.5.

    A frame has `frame` samples, and one begins every `hop`. In training the spectrum is tilted, as
    another microphone would tilt it, and a stretch of bands is hidden.
    """

    def __init__(
        self, rate: int = 8000, frame: int = 256, hop: int = 80, bands: int = 32, **options: object
    ) -> None:
        super().__init__(**options)
        self.rate = rate
        self.frame = frame
        self.hop = hop
        self.bands = bands
        self.seeds = keras.random.SeedGenerator()

    def call(self, waves: Tensor, training: bool = False) -> Tensor:
        waves = waves / (ops.max(ops.abs(waves), axis=1, keepdims=True) + _SILENCE)
        padded = ops.pad(waves, [(0, 0), (self.frame, self.frame)])[:, :, None]
        # A Fourier transform as a convolution, which every export format has.
        spectrum = ops.conv(padded, self._fourier_kernel(), strides=self.hop)
        real, imaginary = ops.split(spectrum, 2, axis=2)
        power = ops.matmul(real * real + imaginary * imaginary, self._triangles())
        relative = power / (ops.max(power, axis=(1, 2), keepdims=True) + _SILENCE)
        features = ops.log(relative + _QUIETEST) / 4 + 2.5
        return self._disturbed(features) if training else features

    def _disturbed(self, features: Tensor) -> Tensor:
        draws = keras.random.uniform((3, ops.shape(features)[0], 1, 1), -1, 1, seed=self.seeds)
        tilt, middle, reach = ops.unstack(draws, 3)
        places = ops.linspace(-1.0, 1.0, self.bands)
        hidden = ops.abs(places - middle) < _MOST_HIDDEN * reach  # nothing, half of the time
        return ops.where(hidden, 0, features + _MOST_TILT * tilt * places)

    def _fourier_kernel(self) -> np.ndarray:
        """(frame, 1, 2 * frequencies): the real parts, then the imaginary, under a Hann window."""
        waves = np.fft.rfft(np.diag(np.hanning(self.frame + 1)[:-1]))
        return np.hstack([waves.real, waves.imag])[:, None].astype(self.compute_dtype)

    def _triangles(self) -> np.ndarray:
        """(frequencies, bands): each band's share of each frequency, evenly spaced in mels."""
        mels = np.log1p(np.fft.rfftfreq(self.frame, 1 / self.rate) / 700)
        lowest, highest = np.log1p(np.array([_LOWEST_HERTZ, _HIGHEST_SHARE * self.rate]) / 700)
        edges, spacing = np.linspace(lowest, highest, self.bands + 2, retstep=True)
        shares = 1 - np.abs(mels[:, None] - edges[1:-1]) / spacing
        return np.maximum(shares, 0).astype(self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, samples = input_shape
        frames = None if samples is None else (samples + self.frame) // self.hop + 1
        return batch, frames, self.bands

    def get_config(self) -> Config:
        own = {"rate": self.rate, "frame": self.frame, "hop": self.hop, "bands": self.bands}
        return super().get_config() | own
