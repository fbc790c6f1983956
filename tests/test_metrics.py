"""The metrics. Those that need networks get seeded weights in the published files' formats."""

import sys
import warnings
from dataclasses import replace
from functools import partial
from importlib import invalidate_caches
from unittest.mock import patch

import numpy as np
import pytest
import torch
from commands import eval_line, main, read, run_eval
from helpers import config, randn, read_records
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import linalg
from skimage import data
from skimage.measure import block_reduce
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from eval.metrics import fid, perceptual
from eval.metrics.fidelity import gaussian_ssim, multiscale_ssim, psnr, ssim
from eval.report.cli import report
from eval.rescore import rescore
from eval.run import evaluate
from restore.errors import RestoreError


@pytest.fixture(autouse=True)
def forget_networks():
    yield
    perceptual.load_lpips.cache_clear()
    fid.load_inception.cache_clear()


def test_identical_images_get_a_finite_psnr():
    assert psnr(data.astronaut(), data.astronaut()) == 100


def noisy_pair(height, width, seed=0):
    truth = data.astronaut()[:height, :width]
    noise = np.random.default_rng(seed).normal(0, 12, truth.shape)
    return truth, (truth + noise).clip(0, 255).astype(np.uint8)


def wangs_ssim(truth, image):
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    return structural_similarity(truth, image, channel_axis=2, data_range=255, **window)


@given(st.integers(11, 40), st.integers(11, 40), st.sampled_from([1, 500, 1 << 18]))
def test_psnr_and_both_ssims_are_scikit_images_however_the_image_is_cut(height, width, strip):
    pair = noisy_pair(height, width)
    with patch("eval.metrics.fidelity.STRIP_PIXELS", strip):
        assert psnr(*pair) == pytest.approx(peak_signal_noise_ratio(*pair), abs=1e-5)
        assert ssim(*pair) == pytest.approx(structural_similarity(*pair, channel_axis=2), abs=1e-10)
        assert gaussian_ssim(*pair) == pytest.approx(wangs_ssim(*pair), abs=1e-10)


def test_the_gaussian_ssim_reduces_a_large_image_first():
    pair = noisy_pair(400, 400)
    halves = (block_reduce(pixels.astype(float), (2, 2, 1), np.mean) for pixels in pair)
    assert gaussian_ssim(*pair) == pytest.approx(wangs_ssim(*halves), abs=1e-10)


def test_ms_ssim_forgives_fine_noise_more_and_states_its_least_size(photos, tmp_path):
    truth, image = noisy_pair(176, 176)
    assert multiscale_ssim(truth, truth) == pytest.approx(1)
    assert gaussian_ssim(truth, image) + 0.1 < multiscale_ssim(truth, image) < 0.99
    with pytest.raises(RestoreError, match="MS-SSIM needs images of at least 176"):
        run_eval(photos, tmp_path / "out", "metrics=structural")


OWN_METRICS = """
names: [psnr, mae, mse]
own:
  mae: {label: "M&E", higher_is_better: false, function: {_target_: my_metric.mae, _partial_: true}}
  mse: {higher_is_better: false, function: {_target_: torchmetrics.MeanSquaredError}}
"""


@pytest.fixture
def with_own(photos, tmp_path, monkeypatch):
    """Runs `eval` with a user's metric that returns the given expression."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "metrics").mkdir()
    (tmp_path / "metrics" / "mine.yaml").write_text(OWN_METRICS)

    def run(output, expression, *more):
        (tmp_path / "my_metric.py").write_text(f"def mae(image, truth):\n    return {expression}\n")
        sys.modules.pop("my_metric", None)
        invalidate_caches()
        line = eval_line(photos, output, "metrics=mine", "dataset.limit=2", *more)
        return main("eval", "--config-dir", tmp_path, *line)

    return run


def test_a_users_metric_scores_the_mean_and_each_draw_apart(with_own, tmp_path):
    assert with_own("out", "(image - truth).abs().mean()", "samples=2") == 0
    out = tmp_path / "out"
    rescore([out], ["ssim_gaussian"])
    records, summary = read_records(out), read(out / "summary.json")
    truth, *images = (
        np.array(Image.open(out / kind / "photo1.png"))
        for kind in ("truth", "restored", "samples/0", "samples/1")
    )
    for scored, image in zip([records["photo1"], *records["photo1"]["draws"]], images, strict=True):
        error = image / 255 - truth / 255
        expected = {"mae": abs(error).mean(), "mse": (error**2).mean()}
        expected |= {"psnr": psnr(truth, image), "ssim_gaussian": wangs_ssim(truth, image)}
        assert scored["metrics"] == pytest.approx(expected, rel=1e-5)
    chosen = [min(r["draws"], key=lambda draw: draw["residual"]) for r in records.values()]
    assert summary["chosen_draw_metrics"]["mae"] == np.mean([d["metrics"]["mae"] for d in chosen])
    assert summary["metrics"]["mae"] < summary["draw_metrics"]["mae"]


def test_an_edited_metric_is_scored_again_and_never_ranked_with_its_old_self(with_own, tmp_path):
    assert with_own("runs/a", "1") == with_own("runs/b", "1", "sampler=dpir") == 0
    made = (tmp_path / "runs/b/restored/photo0.png").stat().st_mtime_ns
    assert with_own("runs/b", "2", "sampler=dpir") == 0
    assert (tmp_path / "runs/b/restored/photo0.png").stat().st_mtime_ns == made
    assert (report([tmp_path / "runs"]) / "table.md").read_text().count(r"M\&E (") == 2
    rescore([tmp_path / "runs"], ["mae"], folders=[tmp_path])
    assert read(tmp_path / "runs/a/summary.json")["metrics"]["mae"] == 2


@pytest.mark.parametrize(
    ("expression", "message"), [("image", "return one number"), ("float('nan')", "gave nan")]
)
def test_a_faulty_metric_is_named_and_costs_no_restoration(with_own, tmp_path, expression, message):
    assert message in with_own("out", expression)
    assert len(read_records(tmp_path / "out")) == 2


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

    with warnings.catch_warnings(action="ignore"), monkeypatch.context() as trusting:
        trusting.setattr(torch, "load", partial(torch.load, weights_only=False))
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

    with monkeypatch.context() as stub:
        stub.setattr(inception, "load_state_dict_from_url", lambda *_, **__: {})
        stub.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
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
