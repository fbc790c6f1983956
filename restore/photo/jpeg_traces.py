"""Finding a JPEG's grid, tables and subsampling in pixels that no longer come with them."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.cosines import blocks_of, cosine_basis, planes_of, spectra
from restore.maths.scaling import Size, size_of
from restore.operators.jpeg import BLOCK, LEVEL, TO_YCC, as_stored
from restore.photo.quantisation import FREQUENCIES, StepScores, nearest_usual, usual_tables

WINDOW, MOST_WINDOWS = 128, 24
GRID_PATCHES, GRIDS_TRIED = 400, 3
ROUNDING = (0.4, 0.6)
"""The deviation, in levels, that a decoder's rounding gives coefficients of brightness and colour."""
COARSER = 3
"""An earlier compression shows through a later one whose steps are this many times finer."""
LEAST_EVIDENCE, FEWEST_FREQUENCIES, CLEAR_LEAD = 20, 3, 4
SUBSAMPLINGS = ((1, 1), (2, 2), (1, 2), (2, 1))
"""The first is the safe one where colour gives no evidence, since it discards none."""


class Traces(NamedTuple):
    """`Compressed`'s arguments."""

    tables: Tensor
    subsampling: Size
    offset: Size


class Layout(NamedTuple):
    """Of the colour's blocks."""

    subsampling: Size
    start: Size


def find_traces(pixels: Tensor, later: Tensor | None = None) -> Traces | None:
    """In a (3,H,W) photo. With the tables of a `later` compression, those of an earlier one."""
    if min(size_of(pixels)) < 4 * BLOCK:
        return None
    sample = _Sample(pixels, torch.zeros(2, BLOCK, BLOCK) if later is None else later)
    tried = {start: sample.brightness(start) for start in sample.likely_starts()}
    start, scores = max(tried.items(), key=lambda item: item[1].evidence)
    if scores.evidence < LEAST_EVIDENCE or scores.known.sum() < FEWEST_FREQUENCIES:
        return None
    # A regular pattern has regular coefficients too, but on any grid.
    control = sample.brightness(((start[0] + 4) % BLOCK, (start[1] + 4) % BLOCK))
    if scores.evidence < CLEAR_LEAD * control.evidence:
        return None

    layouts = [
        Layout(subsampling, (top, left))
        for subsampling in SUBSAMPLINGS
        for top in range(start[0], BLOCK * subsampling[0], BLOCK)
        for left in range(start[1], BLOCK * subsampling[1], BLOCK)
    ]
    usual = usual_tables()[scores.of(usual_tables()[:, 0]).argmax()]
    if scores.bear_out(usual[0]):
        layout = min(layouts, key=lambda layout: sample.colour_misfit(layout, usual[1]))
    else:
        usual = usual_tables()[nearest_usual(scores.steps, scores.known)]
        layout = max(layouts, key=lambda layout: sample.colour(layout).evidence)
    colour = sample.colour(layout).amended(usual[1])
    tables = torch.stack([scores.amended(usual[0]), colour, colour]).view(3, BLOCK, BLOCK)
    top, left = (-first % (BLOCK * factor) for factor, first in zip(*layout, strict=True))
    return Traces(tables.float(), layout.subsampling, (top, left))


class _Sample:
    """Windows spread over a photo, all of which start a multiple of 16 pixels from its corner."""

    def __init__(self, pixels: Tensor, later: Tensor) -> None:
        height, width = (WINDOW if side >= 2 * WINDOW else side for side in size_of(pixels))
        grid = pixels.unfold(1, height, WINDOW).unfold(2, width, WINDOW).permute(1, 2, 0, 3, 4)
        numbers = _some(grid.shape[0] * grid.shape[1], MOST_WINDOWS)
        windows = grid[numbers // grid.shape[1], numbers % grid.shape[1]]
        self.clipped = (windows.abs() >= 1).any(dim=1, keepdim=True).float()
        self.planes = torch.einsum("pc,bchw->bphw", pixels.new_tensor(TO_YCC), windows) / LEVEL
        later = later[:2].flatten(1)
        self.least = COARSER * later
        self.errors = torch.tensor(ROUNDING)[:, None].hypot(later / math.sqrt(12))

    def likely_starts(self) -> list[Size]:
        """The grids on which most coefficients are 0."""
        patches = self.planes[:, 0].unfold(1, 2 * BLOCK - 1, BLOCK).unfold(2, 2 * BLOCK - 1, BLOCK)
        numbers = _some(patches[..., 0, 0].numel(), GRID_PATCHES)
        chosen = np.unravel_index(numbers.numpy(), patches.shape[:3])  # Spares importing SymPy.
        coefficients = spectra(patches[chosen].unfold(1, BLOCK, 1).unfold(2, BLOCK, 1)).flatten(3)
        zeros = (coefficients.abs() < 1.5 * self.errors[0]).sum(dim=(0, 3))
        return [divmod(int(n), BLOCK) for n in zeros.flatten().topk(GRIDS_TRIED).indices]

    def brightness(self, start: Size) -> StepScores:
        return self._scores(0, _from(self.planes[:, :1], start), _from(self.clipped, start))

    def colour(self, layout: Layout) -> StepScores:
        clipped = F.avg_pool2d(_from(self.clipped, layout.start), layout.subsampling)
        return self._scores(1, self._stored_colour(layout), clipped)

    def colour_misfit(self, layout: Layout, steps: Tensor) -> float:
        """How much the colour changes if it is compressed so again. The true way changes nothing."""
        table, basis = steps.view(BLOCK, BLOCK), cosine_basis(BLOCK, self.planes)
        rounded = (spectra(blocks_of(self._stored_colour(layout), BLOCK)) / table).round() * table
        factors = tuple(map(float, layout.subsampling))
        again = F.interpolate(planes_of(basis.T @ rounded @ basis), None, factors, "bilinear")
        colour = _from(self.planes[:, 1:], layout.start)[..., : again.shape[2], : again.shape[3]]
        return float((again - colour).abs().clamp(max=4 * float(self.errors[1, 0])).mean())

    def _stored_colour(self, layout: Layout) -> Tensor:
        means = F.avg_pool2d(_from(self.planes[:, 1:], layout.start), layout.subsampling)
        return as_stored(means, layout.subsampling)

    def _scores(self, table: int, planes: Tensor, clipped: Tensor) -> StepScores:
        whole = F.max_pool2d(clipped, BLOCK).expand(-1, planes.shape[1], -1, -1) == 0
        coefficients = _distinct(spectra(blocks_of(planes, BLOCK)[whole]).flatten(1))
        coefficients[:, 0] = 0  # The means of flat blocks are whole levels in any picture.
        return StepScores(coefficients, self.errors[table], self.least[table])


def _from(planes: Tensor, start: Size) -> Tensor:
    return planes[..., start[0] :, start[1] :]


def _some(count: int, most: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))[:most]


def _distinct(coefficients: Tensor) -> Tensor:
    """A block that repeats, as a drawing's do, is evidence only once."""
    marks, order = (coefficients.abs().round() @ torch.arange(2.0, FREQUENCIES + 2).log()).sort()
    return coefficients[order[marks.diff(prepend=marks.new_tensor([-1])) > 0]]
