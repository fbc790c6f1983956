"""What the noise meter sees of a photo: the energies, band by band, of a sample of its patches."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.colour import LUMA
from restore.maths.cosines import blocks_of, cosine_basis
from restore.maths.filling import fill_smoothly
from restore.maths.scaling import Size, mirror, size_of
from restore.operators.jpeg import coarseness
from restore.photo.compression import Compression

PATCH = 16
FEWEST_WHOLE = 24
"""With fewer patches that have no unknown pixel, the least covered of the others are used too."""
FAINTEST = 7e-4
RINGS = {4: (0.5, 2.1, 3.1), 8: (0.5, 1.9, 2.9, 4.1, 5.6, 7.2, 8.5), 16: (1.9, 3, 4.5, 7, 10, 14)}
"""For each side of a block, the radii at which its bands of frequencies start."""
AXES = (LUMA, (0.5, 0, -0.5), (-0.25, 0.5, -0.25))
FEATURES, FACTS = 76, 4
MIDDLE_BAND = 37
MOST_PATCHES = 2000


def observe(
    pixels: Tensor, unknown: Tensor | None, compression: Compression | None
) -> tuple[Tensor, Tensor]:
    """The (N,FEATURES) features of a (3,H,W) photo's patches, and FACTS about the whole."""
    top, left = compression.offset if compression else (0, 0)
    patches, covered = _sample(pixels, unknown, (-top % PATCH, -left % PATCH))
    grey = patches[:, 1:].equal(patches[:, :-1])
    facts = [float(grey), 0.0, 0.0, 0.0]
    if compression:
        halved = not grey and compression.subsampling != (1, 1)
        facts[1:] = 1, math.log(coarseness(compression.tables)) - 2, halved
    return _features(patches, covered), torch.tensor(facts)


def detail_in(features: Tensor) -> Tensor:
    """The log of a usual patch's deviation in brightness, at periods of about 8 pixels."""
    return 2 * (features[:, MIDDLE_BAND].median() - 2)


def _sample(pixels: Tensor, unknown: Tensor | None, start: Size) -> tuple[Tensor, Tensor]:
    """(N,3,16,16) patches of a grid with a corner at `start`, in a fixed random order, and the
    share of each that is unknown and was filled in. A tiny photo is mirrored to fill one."""
    lines = []
    for length, first in zip(size_of(pixels), start, strict=True):
        first = first if length >= first + PATCH else 0
        places = first + torch.arange(max(1, (length - first) // PATCH) * PATCH)
        lines.append(mirror(places, length).view(-1, PATCH))
    rows, columns = lines

    def cut(planes: Tensor, numbers: Tensor) -> Tensor:
        down, across = rows[numbers // len(columns)], columns[numbers % len(columns)]
        return planes[..., down[:, :, None], across[:, None]]

    order = torch.randperm(len(rows) * len(columns), generator=torch.Generator().manual_seed(0))
    if unknown is None:
        patches = cut(pixels, order[:MOST_PATCHES]).transpose(0, 1)
        return patches, patches.new_zeros(len(patches))
    holes = cut(unknown, order := order[: 8 * MOST_PATCHES])
    covered = holes.flatten(1).float().mean(dim=1)
    allowed = covered.kthvalue(min(FEWEST_WHOLE, (len(covered) + 1) // 2)).values
    chosen = (covered <= allowed).nonzero()[:MOST_PATCHES, 0]
    patches = cut(pixels, order[chosen]).transpose(0, 1)
    return fill_smoothly(patches, ~holes[chosen, None]) if allowed else patches, covered[chosen]


def _features(patches: Tensor, covered: Tensor) -> Tensor:
    """Most are logs of energies."""
    planes = (patches.new_tensor(AXES) @ patches.flatten(2)).view_as(patches)
    brightness = planes[:, 0]
    # JPEG's own blocks, and smaller ones that fit between letters and edges.
    large, small = (_spectra(brightness, side).square() @ _bands(side) for side in (8, 4))
    ranked = small[..., 2:].sort(dim=1).values[:, [1, 4, 8, 13]]
    energies = [large.mean(dim=1), large.amin(dim=1), ranked.flatten(1), *_colour_energies(planes)]
    logs = (torch.cat(energies, dim=1).clamp(min=0) + FAINTEST**2).log() / 4 + 2

    flat = patches.flatten(1)
    shares = [flat >= 1, flat <= -1, (brightness.diff() == 0).flatten(1)]
    plain = [share.float().mean(dim=1).sqrt() for share in shares]
    plain += [flat.amin(dim=1), flat.amax(dim=1), covered, covered.sqrt()]
    return torch.cat([logs, planes.mean(dim=(2, 3)), 2 * torch.stack(plain, dim=1)], dim=1)


def _colour_energies(planes: Tensor) -> list[Tensor]:
    """Of each plane, and of what the planes before it do not explain: the channels share a
    photo's detail, but each has noise of its own."""
    y, u, v = _spectra(planes, PATCH)[:, :, 0].unbind(dim=1)
    bands = _bands(PATCH, split=False)
    yy, uu, vv, yu, yv, uv = torch.stack([y * y, u * u, v * v, y * u, y * v, u * v]) @ bands
    yy = yy + FAINTEST**2
    own_u, own_v = uu - yu**2 / yy, vv - yv**2 / yy
    rest = own_v - (uv - yu * yv / yy) ** 2 / (own_u.abs() + FAINTEST**2)
    return [yy, uu, vv, own_u, rest]


def _spectra(planes: Tensor, side: int) -> Tensor:
    """From (...,16,16) to (...,blocks,frequencies)."""
    return blocks_of(planes, side).flatten(-2).flatten(-3, -2) @ _transform(side)


@cache
def _transform(side: int) -> Tensor:
    basis = cosine_basis(side, torch.empty(0))
    return torch.kron(basis, basis).T


@cache
def _bands(side: int, split: bool = True) -> Tensor:
    """Averages a block's frequencies ring by ring. Edges and slopes gather along the axes, so a
    `split` ring keeps those frequencies apart."""
    down, across = torch.cartesian_prod(*[torch.arange(side).float()] * 2).T
    ring = torch.bucketize(down.hypot(across), torch.tensor(RINGS[side]))
    band = 2 * ring + (split & (torch.minimum(down, across) > side // 8 * (ring > 2)))
    members = F.one_hot(band)[:, 2:].float()
    return F.normalize(members[:, members.any(dim=0)], p=1, dim=0)
