"""The metrics that need networks, with seeded weights in the published files' formats."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import config, randn
from scipy import linalg
from skimage import data

from eval.metrics import fid, perceptual
from eval.metrics.fidelity import psnr
from eval.run import evaluate
from restore.errors import RestoreError


@pytest.fixture(autouse=True)
def forget_networks():
    yield
    perceptual.load_lpips.cache_clear()
    fid.load_inception.cache_clear()


def test_identical_images_get_a_finite_psnr():
    assert psnr(data.astronaut(), data.astronaut()) == 100


def test_frechet_distance_is_the_textbooks():
    a, b = randn(60, 8), 0.3 + randn(50, 8, seed=1) @ randn(8, 8, seed=2)
    ca, cb = np.cov(a.T), np.cov(b.T)
    expected = float((a.mean(0) - b.mean(0)).square().sum()) + np.trace(
        ca + cb - 2 * linalg.sqrtm(ca @ cb).real
    )
    assert fid.frechet_distance(a, b) == pytest.approx(expected)
    few = randn(3, 2048)
    assert fid.frechet_distance(few, few + 0.5) == pytest.approx(0.25 * 2048)
    with pytest.raises(RestoreError, match="two images"):
        fid.frechet_distance(few[:1], few)


@pytest.mark.parametrize("backbone", ["alex", "vgg"])
def test_lpips_is_the_packages_with_the_same_backbone(backbone, tmp_path, monkeypatch):
    import lpips

    with warnings.catch_warnings(action="ignore"):
        official = lpips.LPIPS(net=backbone, pnet_rand=True, verbose=False)
    state = {
        "features." + key.split(".", 1)[1]: value
        for key, value in official.net.state_dict().items()
    }
    torch.save(state | {"classifier.1.bias": torch.zeros(1)}, tmp_path / "backbone.pth")
    monkeypatch.setattr("restore.jobs.perceptual.fetch", lambda *_, **__: tmp_path / "backbone.pth")
    pair = data.astronaut()[:64, 200:264], data.astronaut()[3:67, 200:264]
    expected = official(*(lpips.im2tensor(pixels) for pixels in pair)).item()
    assert perceptual.lpips_distance(backbone, *pair, torch.device("cpu")) == pytest.approx(
        expected, rel=1e-4
    )


def test_fid_runs_through_eval_and_carries_its_sample_count(
    photos, tmp_path, empty_cache, monkeypatch
):
    from pytorch_fid import inception

    with monkeypatch.context() as patch:
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: {})
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
        network = inception.fid_inception_v3()
    for parameter in network.parameters():
        if parameter.ndim == 4:
            torch.nn.init.kaiming_normal_(parameter, generator=torch.Generator().manual_seed(0))
    empty_cache.mkdir(parents=True)
    torch.save(network.state_dict(), empty_cache / fid.WEIGHTS)
    monkeypatch.setattr(fid, "SOURCE", replace(fid.SOURCE, url="file:///absent", sha256=""))

    line = [
        "dataset=folder",
        f"dataset.root={photos}",
        "dataset.size=32",
        "task=denoising",
        "sampler.steps=3",
    ]
    summary = evaluate(
        config(
            "eval", *line, "dataset.limit=2", "metrics.names=[psnr,fid]", f"output_dir={tmp_path}/o"
        )
    )
    assert summary["fid_samples"] == 2
    assert summary["metrics"]["fid"] > 0
