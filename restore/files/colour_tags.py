"""What a file's values mean as colours, and keeping that meaning where a format lacks the tags."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]
"""From stored values in [0,1] to light, where 1 is white."""

D65, ILLUMINANT_C = (0.3127, 0.329), (0.31, 0.316)
SRGB_PRIMARIES = (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
PRIMARIES = {
    1: SRGB_PRIMARIES,
    2: SRGB_PRIMARIES,
    4: (*ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    8: (*ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
"""The x and y of white, red, green and blue, by their code in ITU-T H.273. 2 is "unspecified"."""
PQ, HLG = 16, 18
PQ_WHITE_NITS, HLG_WHITE_SIGNAL = 203, 0.75
KNEE = 0.75
"""The light above which an HDR picture is compressed, to make room for its highlights."""


def _from_srgb(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def _to_srgb(light: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _from_video(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(values < 0.081, values / 4.5, ((values + 0.099) / 1.099) ** (1 / 0.45))


def _from_pq(values: NDArray[np.float64]) -> NDArray[np.float64]:
    root = values ** (1 / 78.84375)
    share = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    return _with_highlights(share * 10_000 / PQ_WHITE_NITS)


def _from_hlg(values: NDArray[np.float64]) -> NDArray[np.float64]:
    def scene(signal: Any) -> NDArray[np.float64]:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)

    return _with_highlights((scene(values) / scene(HLG_WHITE_SIGNAL)) ** 1.2)


def _with_highlights(light: NDArray[np.float64]) -> NDArray[np.float64]:
    excess = (light - KNEE).clip(0)
    return light.clip(0, KNEE) + excess / (1 + excess / (1 - KNEE))


CURVES: dict[int, Curve] = {
    **dict.fromkeys((1, 6, 14, 15), _from_video),
    **dict.fromkeys((2, 13), _from_srgb),
    4: lambda values: values**2.2,
    5: lambda values: values**2.8,
    8: lambda values: values,
    PQ: _from_pq,
    HLG: _from_hlg,
}


@dataclass(frozen=True)
class ColourTags:
    """In PNG's order of precedence: the first that is present decides. With none, it is sRGB."""

    cicp: tuple[int, ...] | None = None
    """The codes of the primaries, the curve and the matrix, and whether the range is full."""
    profile: bytes | None = None
    srgb_intent: int | None = None
    gamma: float | None = None
    chromaticity: tuple[float, ...] | None = None

    @property
    def hdr(self) -> bool:
        return self.cicp is not None and self.cicp[1] in (PQ, HLG)

    @property
    def convertible(self) -> bool:
        return self.cicp is None or (self.cicp[0] in PRIMARIES and self.cicp[1] in CURVES)

    def as_profile(self, grey: bool) -> tuple[Curve | None, bytes | None]:
        """For a format that holds only a profile: any change that the values need, and the profile.

        The values get sRGB's curve, which suits 8 bits and viewers that ignore profiles. They keep
        their primaries, so that no colour is clipped.
        """
        curve: Curve = _from_srgb
        full_range = True
        if self.cicp:
            primaries, curve = PRIMARIES[self.cicp[0]], CURVES[self.cicp[1]]
            full_range = bool(self.cicp[3])
        elif self.profile or self.srgb_intent is not None:
            return None, self.profile
        else:
            primaries = self.chromaticity or SRGB_PRIMARIES  # type: ignore[assignment]
            # Programs write a gamma of 1/2.2 to mean sRGB.
            if (gamma := self.gamma) and abs(gamma - 1 / 2.2) > 0.001:
                curve = lambda values: values ** (1 / gamma)  # noqa: E731

        def change(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return _to_srgb(curve(values if full_range else ((255 * values - 16) / 219).clip(0, 1)))

        plain = grey or np.allclose(primaries, SRGB_PRIMARIES, atol=0.001)
        return (
            None if curve is _from_srgb and full_range else change,
            None if plain else _profile(primaries),
        )


def _profile(primaries: tuple[float, ...]) -> bytes:
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=(*primaries[:2], 1),
        primaries=primaries[2:],
        transferfunction=_from_srgb(np.linspace(0, 1, 256)).astype(np.float32),
    )


def are_primaries(values: tuple[float, ...]) -> bool:
    """Whether the x and y of white, red, green and blue span a space of colours."""
    if len(values) != 8 or not all(0 <= value <= 1 for value in values) or not values[1]:
        return False
    return bool(abs(np.linalg.det(np.c_[np.reshape(values[2:], (3, 2)), np.ones(3)])) > 1e-3)


def adobe_rgb() -> bytes:
    return imagecodecs.cms_profile("adobergb")


def in_srgb(samples: NDArray[Any], space: str, profile: bytes) -> NDArray[Any] | None:
    """(H,W,3) for (H,W) samples in "gray" or (H,W,4) in "cmyk"; None if the profile is broken."""
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(samples),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
        )
    except imagecodecs.CmsError:
        return None
