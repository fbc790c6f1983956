"""Estimating the noise of a photo from the photo alone; see docs/noise.md."""

import math
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from restore.files.weights import (
    load_strictly,
    read_described_header,
    read_weights,
    write_described,
)
from restore.networks.hollow import hollow
from restore.networks.noise_meter import NoiseMeter, Reading
from restore.photo.compression import Compression
from restore.photo.spectra import FACTS, FEATURES, detail_in, observe

WEIGHTS = Path(__file__).with_name("noise_meter.safetensors")
GROUP = 49
"""How many patches the network reads together, as it did in training."""
FLOOR = 0.004
"""Half an 8-bit level. The network reads the root of the sum of its square and a level's."""
MOST_SHIFT = 1.0
SHARED = math.sqrt(3)
"""A grey photo's three channels share their noise, so it counts this many times as much."""


class Noise(NamedTuple):
    """Deviations of white noise in one channel, on the scale of pixels in [-1,1]."""

    level: float
    """The likeliest, before any compression."""
    least: float
    """What there very likely is at least."""
    to_remove: float
    """What a denoiser does best to assume. It is lower where the reading is doubtful."""
    with_compression: float
    """All the error in the pixels."""

    def at_most(self, bound: float) -> Noise:
        """The bound only settles doubt, since smooth noise can slip under it."""
        return Noise(*(min(value, max(bound, self.least)) for value in self))


@dataclass(frozen=True)
class Calibration:
    """From a reading to the level that restores best: a sum of logs, with these weights."""

    bias: float = 0.0
    doubt: float = 0.0
    coarseness: float = 0.0
    coarseness_in_detail: float = 0.0
    """Coarse noise goes only at a higher level, which a soft picture bears and a detailed one not."""

    def __call__(self, reading: Reading, detail: Tensor) -> Tensor:
        doubt, coarseness = reading.low - reading.level, reading.coarse - reading.level
        slope = self.coarseness + self.coarseness_in_detail * (detail - reading.level).clamp(0, 2)
        shift = self.bias + self.doubt * doubt + slope * coarseness.clamp(min=0)
        return reading.level + shift.clamp(max=MOST_SHIFT)


@dataclass(frozen=True)
class Estimator:
    network: NoiseMeter
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def load(cls, path: Path) -> Estimator:
        header = read_described_header(path, "noise_meter", "a file from python -m train.noise.")
        with hollow():
            network = NoiseMeter(FEATURES, FACTS, header["noise_meter"]["width"])
        load_strictly(network, read_weights(path), path, "the noise meter")
        return cls(network, Calibration(**header["calibration"]))

    def save(self, path: Path) -> None:
        shape = {"width": self.network.embed.out_channels}
        header = {"noise_meter": shape, "calibration": asdict(self.calibration)}
        write_described(path, self.network, header, torch.float16)

    @torch.no_grad()
    def read(
        self, pixels: Tensor, unknown: Tensor | None, compression: Compression | None
    ) -> tuple[Reading, Tensor]:
        """The mean of the groups' readings, in which the surer count for more, and the detail."""
        patches, facts = observe(pixels.float(), unknown, compression)
        count = max(1, len(patches) // GROUP)
        groups = patches[: len(patches) // count * count].view(count, -1, FEATURES)
        readings = self.network(groups, facts.expand(count, -1))
        weights = (readings.high - readings.low + 0.05) ** -2
        return Reading(*(torch.stack(readings) @ weights / weights.sum())), detail_in(patches)

    def __call__(
        self, pixels: Tensor, unknown: Tensor | None, compression: Compression | None
    ) -> Noise:
        reading, detail = self.read(pixels, unknown, compression)
        logs = torch.stack(
            [reading.level, reading.low, self.calibration(reading, detail), reading.error]
        )
        return Noise(*level_from(logs).tolist())


def level_from(logs: Tensor) -> Tensor:
    """Less than the floor cannot be told from none."""
    variances = (2 * logs).exp() - FLOOR**2
    return torch.where(variances > FLOOR**2, variances, 0).sqrt()


@cache
def shipped_estimator() -> Estimator:
    return Estimator.load(WEIGHTS)


def measure_noise(
    pixels: Tensor, unknown: Tensor | None = None, compression: Compression | None = None
) -> Noise:
    """Of a (3,H,W) photo, but for the `unknown` pixels of an (H,W) map."""
    return shipped_estimator()(pixels, unknown, compression)
