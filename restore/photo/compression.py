"""JPEG's compression as a kind of damage."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from restore import operators
from restore.files.photo import Photo
from restore.maths.scaling import Size, dilate, enlarge, size_of
from restore.operators import Operator
from restore.operators.jpeg import BLOCK, LEVEL, Compressed, coarseness, usual_error
from restore.photo.harms import Harm, Tiles
from restore.photo.jpeg_traces import find_traces
from restore.photo.quantisation import quality_of

MIRRORED = {2: (-1,), 3: (-2, -1), 4: (-2,), 6: (-1,), 7: (-2, -1), 8: (-2,)}
"""For EXIF's orientations, the upright dimensions along which the stored picture runs backwards."""
FAINT_STEP = 2.0
MOST_MISFIT = 0.12
CHECKED_SIDE = 768
BAND = 512
"""Rows that are examined at once."""


@dataclass(frozen=True)
class Compression(Harm):
    """`Compressed`'s arguments, for the upright photo."""

    tables: Tensor
    subsampling: Size
    offset: Size = (0, 0)
    estimated: bool = False
    """It was found in the pixels, and not read from the file."""
    later_step: float = 0.0
    """The coarseness of a compression that followed it."""

    @classmethod
    def of(cls, photo: Photo) -> Compression | None:
        """The coarsest that the photo went through and still shows, if it shows any."""
        if photo.jpeg is not None and len(photo.jpeg.tables) not in (1, 3):
            return None
        stated = cls._stated(photo)
        traces = find_traces(photo.pixels, stated.tables if stated else None)
        if traces is None:
            return stated
        return cls(*traces, estimated=True, later_step=coarseness(stated.tables) if stated else 0)

    @classmethod
    def _stated(cls, photo: Photo) -> Compression | None:
        """None unless the pixels are still those of the file."""
        coding = photo.jpeg
        if coding is None or any(
            len(table) != BLOCK**2 or min(table) < 1 for table in coding.tables
        ):
            return None
        (across, down), colour = coding.sampling[0], coding.sampling[-1]
        if len(set(coding.sampling[1:])) > 1 or across % colour[0] or down % colour[1]:
            return None
        tables = torch.tensor(coding.tables).float().view(-1, BLOCK, BLOCK).expand(3, -1, -1)
        subsampling = down // colour[1], across // colour[0]
        if coding.orientation > 4:
            tables, subsampling = tables.mT, (subsampling[1], subsampling[0])
        backwards, size = MIRRORED.get(coding.orientation, ()), size_of(photo.pixels)
        top, left = (-size[d] % (BLOCK * subsampling[d]) * (d in backwards) for d in (-2, -1))
        found = cls(tables, subsampling, (top, left))
        return found if found._fits(photo.pixels) else None

    @property
    def quality(self) -> int:
        """The one at which libjpeg's steps are most like these."""
        return quality_of(self.tables)

    @property
    def faint(self) -> bool:
        """Undoing it alone would gain nothing."""
        return coarseness(self.tables) < FAINT_STEP

    @property
    def period(self) -> int:
        return BLOCK * math.lcm(*self.subsampling)

    @property
    def own_noise(self) -> float:
        return usual_error(self.tables)

    def operator(self, size: Size, tiles: Tiles) -> Compressed:
        return self.after(operators.identity(tiles.draw(size)), size, tiles)

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Compressed:
        return Compressed(earlier, self.tables.to(tiles.pixels), self.subsampling, self.offset)

    def measured(self, y: Tensor, tiles: Tiles) -> Tensor:
        return self._alone(y).from_decoded(y)

    def untouched(self, pixels: Tensor) -> Tensor:
        """An (H,W) map of what was added to a (3,H,W) photo afterwards, such as a caption or the
        rest of a collage, with the blocks beside it."""
        (height, width), (top, left) = size_of(pixels), (-first % BLOCK for first in self.offset)
        bottom, right = (height - top) % BLOCK, (width - left) % BLOCK
        whole = pixels[None, :, top : height - bottom, left : width - right]
        aligned, error = replace(self, offset=(0, 0)), (1 + self.later_step) * LEVEL
        bands = [aligned._alone(band).foreign_blocks(band, error) for band in whole.split(BAND, 2)]
        rows, columns = (side // BLOCK for side in size_of(whole))
        # The operator pads each band to whole blocks of colour.
        foreign = dilate(torch.cat(bands, dim=1)[0, :rows, :columns], 1)
        spread = enlarge(foreign[None, None].byte(), BLOCK, size_of(whole))
        return F.pad(spread, (left, right, top, bottom), "replicate")[0, 0].bool()

    def _alone(self, pictures: Tensor) -> Compressed:
        return self.operator(size_of(pictures), Tiles([], pictures))

    def _fits(self, pixels: Tensor) -> bool:
        """A PIL image keeps its file's tables when it is resized in place."""
        top, left = (
            max(0, side - CHECKED_SIDE) // (2 * self.period) * self.period
            for side in size_of(pixels)
        )
        middle = pixels[None, :, top : -top or None, left : -left or None]
        return self._alone(middle).misfit(middle) < MOST_MISFIT
