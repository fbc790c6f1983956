import json

import numpy as np
import pytest
import torch
from helpers import TINY_COMPACT, command, config, face, preset, randn, rms
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from eval.bench.costs import call_cost
from restore.errors import RestoreError
from restore.jobs.datasets import Dataset
from restore.maths.tiling import run_tiled
from restore.priors import load_adm, load_checkpoint, load_compact, load_diffusers, save_prior
from restore.priors.loading import COMPACT_WEIGHTS
from restore.schedule import training_rhos

TINY_ADM = {"width": 32, "multipliers": [1, 2], "blocks": 1, "attention": [2]}


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    torch.manual_seed(0)
    blocks = {
        "down_block_types": ["DownBlock2D", "AttnDownBlock2D"],
        "up_block_types": ["AttnUpBlock2D", "UpBlock2D"],
    }
    unet = UNet2DModel(block_out_channels=[8, 16], norm_num_groups=4, layers_per_block=1, **blocks)
    made = DDPMPipeline(unet, DDPMScheduler(beta_schedule="scaled_linear"))
    made.save_pretrained(folder := tmp_path_factory.mktemp("pipeline"))
    return made, str(folder)


def test_the_compact_prior_keeps_its_budget_and_denoises():
    prior, clean = load_compact(), face(96)
    assert COMPACT_WEIGHTS.stat().st_size < 12e6
    assert call_cost(prior, (1, 3, 256, 256), False).flops < 38e9
    for rho, most in ((0.02, 0.018), (0.2, 0.08), (1.0, 0.2), (157.0, 0.7)):
        assert (
            rms(prior(clean + rho * randn(*clean.shape).float(), torch.tensor([rho])).image, clean)
            < most
        )


@pytest.mark.parametrize("kind", ["compact", "adm"])
@given(height=st.integers(1, 20), width=st.integers(1, 20))
def test_any_size_works_and_a_shared_level_changes_nothing(kind, height, width):
    prior = (
        load_adm(TINY_ADM, "random")
        if kind == "adm"
        else load_compact("random", None, TINY_COMPACT)
    )
    x = randn(2, 3, height, width).float()
    shared, each = prior(x, torch.tensor([0.3])).image, prior(x, torch.tensor([0.3, 0.3])).image
    assert shared.shape == x.shape
    assert rms(shared, each) < 1e-5


@pytest.mark.parametrize(
    ("schedule", "ends"),
    [("linear", (0.010001, 3.4430, 157.41)), ("cosine", (0.006425, 1.0156, 20291))],
)
def test_noise_levels_map_to_their_timesteps(schedule, ends):
    rhos = training_rhos(schedule)
    np.testing.assert_allclose(rhos[[0, 500, 999]], ends, rtol=1e-4)
    prior = load_adm(TINY_ADM, "random", schedule=schedule)
    np.testing.assert_allclose(
        prior.timestep(torch.tensor(rhos).float()), np.arange(1000), atol=1e-3
    )


def test_a_diffusers_model_predicts_what_its_scheduler_does(pipeline, tmp_path):
    made, folder = pipeline
    x, bar = randn(1, 3, 8, 8).float(), made.scheduler.alphas_cumprod[400]
    with torch.no_grad():
        expected = (x - (1 - bar).sqrt() * made.unet(x, 400).sample) / bar.sqrt()
    prior = load_diffusers(weights=folder)
    save_prior(prior, tmp_path / "prior.safetensors")
    for each in (prior, load_checkpoint(tmp_path / "prior.safetensors")):
        assert rms(each(x / bar.sqrt(), (1 / bar - 1).sqrt()[None]).image, expected) < 1e-4


def test_a_diffusers_model_fine_tunes(pipeline, photos, tmp_path):
    from train.run import train

    data = ["dataset=folder", f"dataset.root={photos}", "crop=16", "min_crop=4", "previews=false"]
    model = ["prior=diffusers", f"prior.weights={pipeline[1]}", "prior.tile=8", "prior.overlap=2"]
    tuned = load_checkpoint(
        train(config("train", *data, *model, "trainer.max_steps=2", f"output_dir={tmp_path}/o"))
    )
    assert (
        1e-5
        < rms(tuned.trainable_network().conv_in.weight, pipeline[0].unet.conv_in.weight.detach())
        < 1e-3
    )


@given(height=st.integers(1, 40), width=st.integers(1, 40), overlap=st.integers(0, 7))
def test_tiles_blend_to_the_whole(height, width, overlap):
    x, t = randn(2, 3, height, width).float(), torch.tensor([2.0, 3.0])
    tiled = run_tiled(lambda tiles, times: tiles * times[:, None, None, None], x, t, 16, overlap)
    assert rms(tiled, x * t[:, None, None, None]) < 1e-5


def test_a_mismatched_checkpoint_is_named(tmp_path):
    torch.save(load_adm(TINY_ADM, "random").network.state_dict(), tmp_path / "other.pt")
    with pytest.raises(
        RestoreError, match=r"other\.pt is not a checkpoint.*missing.*another shape"
    ):
        preset("prior", "ffhq", weights=str(tmp_path / "other.pt"))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"weight": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(RestoreError, match="other than tensors"):
        load_adm(TINY_ADM, str(tmp_path / "trap.pt"))
    assert not (tmp_path / "sprung").exists()


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    save_file(
        {"w": torch.ones(1)},
        tmp_path / "prior.safetensors",
        {"subspace_restore": json.dumps({"format": 2})},
    )
    with pytest.raises(RestoreError, match="Upgrade"):
        load_checkpoint(tmp_path / "prior.safetensors")


def test_an_unreachable_hub_gets_one_message(tmp_path):
    places = {"HF_HOME": str(tmp_path), "TORCH_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    status, output = command("eval", "prior=ffhq", "dataset.size=32", cwd=tmp_path, **places)
    assert status == 1
    assert output.splitlines()[-1].startswith("error: Could not download diffusion_ffhq_10m.pt")
    assert "prior.weights=PATH" in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("name", "test", "train"),
    [
        ("ffhq", ["00000.png", "00999.png"], ["01000/01000.png", "69999.png"]),
        ("div2k", ["0801.png", "0900.png"], ["0001.png", "0800.png"]),
        (
            "imagenet",
            ["ILSVRC2012_val_00049000.JPEG", "ILSVRC2012_val_00000001.JPEG"],
            ["n01/n01440764_18.JPEG"],
        ),
    ],
)
def test_splits_go_by_file_name(tmp_path, name, test, train):
    for file in (*test, *train, "cover.png"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    dataset = Dataset(name, str(tmp_path))
    assert dataset.files("test") == [tmp_path / file for file in test]
    assert dataset.files("train") == [tmp_path / file for file in train]
