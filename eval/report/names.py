"""The names that a paper gives to samplers, tasks and data sets. Any other name stays as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from eval.report.comparison import Comparison, Entry, assignments

DISPLAY_NAMES = {
    "sdedit": "SDEdit",
    "score_ald": "ScoreALD",
    "dpir": "DPIR",
    "ddrm": "DDRM",
    "ddnm": "DDNM",
    "dps": "DPS",
    "pigdm": "PiGDM",
    "diffpir": "DiffPIR",
    "reddiff": "RED-diff",
    "mgps": "MGPS",
    "daps": "DAPS",
    "adaps": "AdaPS",
    "resample": "ReSample",
    "latent_daps": "LatentDAPS",
    "p2l": "P2L",
    "silo": "SILO",
    "flowdps": "FlowDPS",
    "subdps": "SubDPS",
    "subdaps": "SubDAPS",
    "subdaps_f_pp": "SubDAPS-F++",
    "subdaps_pp": "SubDAPS++",
    "subdaps_fast": "SubDAPS-Fast",
    "subdaps_turbo": "SubDAPS-Turbo",
    "inpainting": "Inpainting",
    "box_inpainting": "Box inpainting",
    "denoising": "Denoising",
    "super_resolution": "Super-resolution",
    "gaussian_blur": "Gaussian blur",
    "motion_blur": "Motion blur",
    "blind_motion_blur": "Blind motion blur",
    "nonlinear_blur": "Nonlinear blur",
    "gamma_blur": "Gamma blur",
    "hdr": "HDR",
    "jpeg": "JPEG",
    "colorization": "Colourisation",
    "demosaicing": "Demosaicing",
    "mri": "MRI",
    "ct": "CT",
    "phase_retrieval": "Phase retrieval",
    "ffhq": "FFHQ",
    "imagenet": "ImageNet",
    "div2k": "DIV2K",
    "demo": "Demo photos",
    "folder": "Test images",
}
"""In the order of rows and columns. A user's own come last."""
PLACES = {name: index for index, name in enumerate(DISPLAY_NAMES)}


@dataclass(frozen=True)
class Names:
    renamed: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, name: str) -> str:
        return self.renamed.get(name) or DISPLAY_NAMES.get(name, str(name))

    def task(self, comparison: Comparison) -> str:
        return " ".join([self(comparison.problem), *comparison.details])

    def methods(self, comparison: Comparison) -> dict[str, Entry]:
        """Each entry in order, under a name that says only what tells it from its sampler's others."""
        named = {}
        for entry in sorted(comparison.entries, key=lambda entry: place(entry.sampler)):
            alike = [other.method for other in comparison.entries if other.sampler == entry.sampler]
            keys = [k for k in ("prior.name", "engine.name") if len({m[k] for m in alike}) > 1]
            details = assignments({key: entry.method[key] for key in keys} | entry.varied)
            name = " ".join([self(entry.sampler), *details, *entry.caveats])
            named[entry.label if name in named else name] = entry
        return named


def place(name: str) -> int:
    return PLACES.get(name, len(PLACES))


def listed(words: Sequence[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(words)))
