"""Our networks against the originals' outputs, through the real checkpoint loaders."""

import numpy as np
import pytest
import torch
from helpers import FIXTURES, make_draw, preset, randn, rms

from restore.config.options import read_option
from restore.errors import RestoreError
from restore.networks.adm import ADMUNet
from restore.networks.group_norm import group_norm
from restore.operators import nonlinear_blur
from restore.priors.subspace import FOURIER_KEY, load_ncsnpp
from restore.schedule import rho_at

EXPECTED = np.load(FIXTURES / "networks.npz")
slow = pytest.mark.slow


def manifest(key):
    lines = (FIXTURES / f"{key}.tsv").read_text().splitlines()
    return {name: tuple(map(int, shape.split(","))) for name, shape in map(str.split, lines)}


def save_seeded_checkpoint(key, path, gain=1.0):
    rng, state = np.random.default_rng(0), {}
    for name, shape in manifest(key).items():
        values = torch.from_numpy(rng.standard_normal(shape, dtype=np.float32))
        if len(shape) > 1:
            state[name] = values * (gain / np.prod(shape[1:]) ** 0.5)
        else:
            state[name] = 0.1 * values + name.endswith("weight")
    torch.save(state, path)
    return str(path)


PRIORS = {
    "adm_ffhq256": "ffhq_multires",
    "adm_imagenet256": "imagenet_multires",
    "adm_imagenet128": "imagenet128",
    "adm_imagenet64": "imagenet64",
}


@pytest.mark.parametrize("key", PRIORS)
def test_adm_has_the_published_tensors(key):
    with torch.device("meta"):
        network = ADMUNet(**read_option("prior", PRIORS[key])["architecture"])
    assert {k: tuple(v.shape) for k, v in network.state_dict().items()} == manifest(key)


@pytest.mark.parametrize(
    "key", ["adm_ffhq256", *(pytest.param(k, marks=slow) for k in [*PRIORS][1:])]
)
def test_adm_matches_the_original(key, tmp_path):
    prior = preset("prior", PRIORS[key], weights=save_seeded_checkpoint(key, tmp_path / "adm.pt"))
    (tmp_path / "adm.pt").unlink()
    prior.network.label = 7
    x = torch.from_numpy(np.random.default_rng(1).standard_normal((1, 3, 64, 64), dtype=np.float32))
    output = prior.network(x, torch.tensor([321.0]))
    np.testing.assert_allclose(output[0, :, ::4, ::4], EXPECTED[key], atol=1e-4)

    if key == "adm_ffhq256":
        rho = rho_at(322)
        image, variance = prior(
            x.repeat(2, 1, 1, 1) * (1 + rho**2) ** 0.5, torch.tensor([rho, rho])
        )
        assert rms(image, x * (1 + rho**2) ** 0.5 - rho * output[:, :3]) < 1e-4
        assert rms(variance, output[:, 3:]) < 1e-4
        assert prior(x[..., :33, :50], torch.tensor([rho])).image.shape == (1, 3, 33, 50)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
def test_the_fast_group_norm_has_pytorchs_gradient(dtype, tolerance):
    x, v = (
        2 + randn(2, 96, 3, 2, seed=seed).to(dtype, memory_format=torch.channels_last)
        for seed in (0, 1)
    )
    weight, bias = randn(2, 96, seed=2).to(dtype)
    exact = x.double().requires_grad_()
    expected = torch.nn.functional.group_norm(exact, 32, weight.double(), bias.double())
    found = group_norm(x.requires_grad_(), weight, bias)
    assert "Frozen" in found.grad_fn.name()
    assert rms(found.detach(), expected.detach()) < tolerance
    assert (
        rms(
            torch.autograd.grad(found, x, v)[0], torch.autograd.grad(expected, exact, v.double())[0]
        )
        < 2 * tolerance
    )


def test_ncsnpp_matches_the_original(tmp_path):
    state = torch.load(save_seeded_checkpoint("ncsnpp", tmp_path / "plain.pth"))
    averaged = [tensor for name, tensor in state.items() if name != FOURIER_KEY]
    unused = {name: torch.zeros_like(tensor) for name, tensor in state.items()}
    model = unused | {FOURIER_KEY: state[FOURIER_KEY]}
    torch.save({"model": model, "ema": {"shadow_params": averaged}}, tmp_path / "ncsnpp.pth")

    prior = load_ncsnpp(tmp_path / "ncsnpp.pth", side=32, scale=2, widths=[128, 256])
    image = prior(randn(1, 3, 32, 32).float(), torch.tensor([0.3])).image
    np.testing.assert_allclose(image[0, :, ::4, ::4], EXPECTED["ncsnpp"], atol=1e-4)
    with pytest.raises(RestoreError, match="64 pixels"):
        load_ncsnpp(tmp_path / "ncsnpp.pth", side=64, scale=4, widths=[128, 256])


def test_blur_network_matches_the_original(tmp_path):
    weights = save_seeded_checkpoint("kernel_wizard", tmp_path / "blur.pth", gain=0.7)
    operator = nonlinear_blur(make_draw((256, 256), dtype=torch.float32), weights)
    rng = np.random.default_rng(1)
    image = torch.from_numpy(rng.random((1, 3, 256, 256), dtype=np.float32))
    operator.codes = torch.from_numpy(1.2 * rng.standard_normal((1, 512, 2, 2), dtype=np.float32))
    expected = EXPECTED["kernel_wizard"]
    np.testing.assert_allclose(
        operator.network(image, operator.codes)[0, :, ::16, ::16], expected, atol=1e-5
    )

    small = nonlinear_blur(make_draw((20, 30), dtype=torch.float32), weights)
    x, d = 2 * image[..., :20, :30] - 1, image[..., -20:, -30:]
    value, push, pull = small.linearize(x)
    assert value.shape == x.shape
    assert float((push(d) * x).sum()) == pytest.approx(float((d * pull(x)).sum()), rel=1e-3)
    (tmp_path / "blur.pth").unlink()
