"""Making priors from descriptions and weight files. The `load_*` functions are conf/prior's targets.

In each, `weights` is a path, None for the published file, "scratch" for a network to train, or
"random" for one to time.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch

from restore.errors import RestoreError, require
from restore.files.downloads import Source
from restore.files.hub import find_model
from restore.files.weights import load_strictly, locate, read_weights, weights_digest
from restore.networks.adm import ADMUNet
from restore.networks.compact import CompactUNet
from restore.networks.hollow import hollow
from restore.priors.base import NetworkPrior, NoisePrior, PreconditionedPrior, Prior
from restore.priors.checkpoint import read_header
from restore.priors.diffusers import build_diffusers, current_names, read_model
from restore.priors.turbo import TurboPrior
from restore.schedule import are_scales, training_rhos

log = logging.getLogger(__name__)

COMPACT_WEIGHTS = Path(__file__).with_name("compact.safetensors")
TURBO_WEIGHTS = Path(__file__).with_name("turbo.safetensors")
UNTRAINED = ("random", "scratch")
OPTION = "prior.weights"
ORIGINAL_ADM_DIGESTS = {
    "81d535743156ec6be34d8668e6920da94f0614074d7793a16c8fa9e306237faa",
    "a37c32fffd316cd494cf3f35b339936debdc1576dad13fe57c42399a5dbc78b1",
}


def build(description: Mapping[str, Any]) -> Prior:
    """An untrained prior from plain data: its `kind`, `architecture` and `schedule`."""
    kind, architecture, schedule = (description[k] for k in ("kind", "architecture", "schedule"))
    prior: Prior
    if kind == "adm":
        adm = ADMUNet(**architecture)
        prior = NoisePrior(adm, training_rhos(schedule), adm.multiple)
    elif kind == "compact":
        compact = CompactUNet(**architecture)
        prior = PreconditionedPrior(compact, compact.multiple)
    elif kind == "diffusers":
        prior = build_diffusers(architecture, schedule, **description["tiling"])
    elif kind == "turbo":
        prior = TurboPrior(cast(NetworkPrior, build(description["base"])), **architecture)
    else:
        raise RestoreError(f"This version has no prior of kind {kind!r}. Upgrade subspace-restore.")
    prior.description, prior.family = dict(description), kind
    return prior


def load_adm(
    architecture: Mapping[str, Any],
    weights: str | None = None,
    source: Mapping[str, Any] | None = None,
    schedule: str = "linear",
    scales: Sequence[int] = (1,),
) -> Prior:
    description = {"kind": "adm", "architecture": dict(architecture), "schedule": schedule}
    if weights in UNTRAINED:
        return _untrained(description, weights, scales)
    path = locate(weights, Source(**source) if source else None, OPTION)
    prior = _trained(description, path, scales)
    if prior.digest in ORIGINAL_ADM_DIGESTS and len(prior.scales) > 1:
        log.warning("%s is the original ADM file, which was trained at full size only.", path)
    return prior


def load_checkpoint(weights: str | Path | None, scales: Sequence[int] | None = None) -> Prior:
    """A `prior.safetensors`. Its own scales apply unless `scales` is given."""
    path = locate(weights, None, OPTION)
    header = read_header(path)
    description = {k: v for k, v in header.items() if k not in ("format", "scales", "notes")}
    return _trained(description, path, header["scales"] if scales is None else scales)


def load_compact(
    weights: str | None = None,
    scales: Sequence[int] | None = None,
    architecture: Mapping[str, Any] | None = None,
) -> Prior:
    """The prior that ships in the package. `architecture` shapes an untrained one."""
    if weights not in UNTRAINED:
        return load_checkpoint(weights or COMPACT_WEIGHTS, scales)
    architecture = architecture or read_header(COMPACT_WEIGHTS)["architecture"]
    description = {"kind": "compact", "architecture": dict(architecture), "schedule": "continuous"}
    return _untrained(description, weights, scales or (1, 2, 4))


def load_turbo(weights: str | None = None, scales: Sequence[int] | None = None) -> TurboPrior:
    """The weights of `subdaps_turbo`: those in the package, or a `turbo.safetensors`."""
    prior = load_checkpoint(weights or TURBO_WEIGHTS, scales)
    if not isinstance(prior, TurboPrior):
        raise RestoreError(
            f"{weights} is a plain prior. Make subdaps_turbo's weights from it with "
            f"`python -m train recipe=turbo prior=checkpoint prior.weights={weights}`."
        )
    return prior


def unroll(base: Prior, architecture: Mapping[str, Any]) -> TurboPrior:
    """`base`, with untrained additions that leave its calls as they are."""
    if not isinstance(base, NetworkPrior):
        raise RestoreError("Only ADM, compact and diffusers pixel priors can be trained.")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        prior = TurboPrior(base, **architecture)
    prior.family, prior.digest = "turbo", base.digest
    prior.description = {
        "kind": "turbo",
        "architecture": dict(architecture),
        "schedule": "learned",
        "base": base.description,
    }
    return prior


def load_diffusers(
    model: str | None = None,
    weights: str | None = None,
    scales: Sequence[int] = (1,),
    tile: int | None = None,
    overlap: int = 0,
) -> Prior:
    """A diffusers pipeline by hub id or folder; `weights` names another in place of `model`."""
    name = model if weights in (None, *UNTRAINED) else weights
    require(name, f"Name a diffusers model: {OPTION}=HUB_ID or {OPTION}=FOLDER.")
    architecture, schedule, path = read_model(find_model(str(name)))
    tiling = {"tile": tile, "overlap": overlap}
    description = {
        "kind": "diffusers",
        "architecture": architecture,
        "schedule": schedule,
        "tiling": tiling,
    }
    if weights in UNTRAINED:
        return _untrained(description, weights, scales)
    return _trained(description, path, scales)


def _trained(description: Mapping[str, Any], path: Path, scales: Sequence[int]) -> Prior:
    state = read_weights(path)
    with hollow():
        prior = build(description)
    if description["kind"] == "diffusers":
        state = current_names(state)
    load_strictly(prior.trainable_network(), state, path, f"this {prior.family} network")
    return _finished(prior, weights_digest(path), scales)


def _untrained(description: Mapping[str, Any], weights: str | None, scales: Sequence[int]) -> Prior:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        prior = build(description)
        if weights == "random":
            for parameter in prior.parameters():
                if not parameter.any():
                    torch.nn.init.normal_(parameter, std=0.01)
    return _finished(prior, "random", scales)


def _finished(prior: Prior, digest: str, scales: Sequence[int]) -> Prior:
    require(
        are_scales(scales),
        f"prior.scales must list 1 and other powers of two, such as [1,2,4]; it is {scales}.",
    )
    prior.digest, prior.scales = digest, tuple(sorted(set(scales)))
    return prior.eval().requires_grad_(False)
