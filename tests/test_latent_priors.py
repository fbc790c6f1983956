"""Latent priors and the ensemble, from saved models of the real classes with random weights."""

import json

import diffusers
import pytest
import torch
from helpers import config, face, preset, randn, rms
from safetensors.torch import save_file

from eval.run import evaluate
from restore.errors import RestoreError, UnsupportedError
from restore.networks.adm import ADMUNet
from restore.operators.latent import LatentOperatorFile
from restore.priors import load_adm, load_compact
from restore.priors.ensemble import Ensemble
from restore.priors.latent import load_compact_latent, load_ldm, load_pipeline
from train.run import train

CODER = {
    "block_out_channels": [8, 16],
    "norm_num_groups": 4,
    "down_block_types": ["DownEncoderBlock2D"] * 2,
    "up_block_types": ["UpDecoderBlock2D"] * 2,
}
UNET = {"block_out_channels": [8, 16], "norm_num_groups": 4, "layers_per_block": 1}


def parts(kind):
    if kind == "ldm":
        blocks = {"down_block_types": ["DownBlock2D"] * 2, "up_block_types": ["UpBlock2D"] * 2}
        unet = diffusers.UNet2DModel(**UNET, **blocks)
        return {
            "vqvae": diffusers.VQModel(**CODER),
            "unet": unet,
            "scheduler": diffusers.DDIMScheduler(),
        }
    if kind == "sd":
        blocks = {
            "down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"],
            "up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"],
        }
        unet = diffusers.UNet2DConditionModel(
            **UNET, **blocks, cross_attention_dim=8, attention_head_dim=2
        )
        scheduler = diffusers.DDIMScheduler(
            beta_schedule="scaled_linear",
            prediction_type="v_prediction",
            steps_offset=1,
            clip_sample=False,
        )
        return {"vae": diffusers.AutoencoderKL(**CODER), "unet": unet, "scheduler": scheduler}
    sizes = {"joint_attention_dim": 16, "caption_projection_dim": 8, "pooled_projection_dim": 8}
    transformer = diffusers.SD3Transformer2DModel(16, 2, 4, 1, 4, 2, **sizes, out_channels=4)
    vae = diffusers.AutoencoderKL(**CODER, scaling_factor=1.5, shift_factor=0.06)
    return {
        "vae": vae,
        "transformer": transformer,
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(),
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """For each kind: its folder, its embeddings file and its parts."""
    torch.manual_seed(0)
    found = {}
    for kind in ("ldm", "sd", "sd3"):
        folder, made = tmp_path_factory.mktemp(kind), parts(kind)
        for name, part in made.items():
            part.save_pretrained(folder / name)
        text = (
            {"tokens": torch.randn(2, 3, 16), "pooled": torch.randn(2, 8)}
            if kind == "sd3"
            else {"tokens": torch.randn(2, 3, 8)}
        )
        save_file(text, folder / "text.safetensors")
        found[kind] = folder, text, made
    return found


def load(saved, kind, **options):
    folder = saved[kind][0]
    return load_pipeline(str(folder), embeddings=str(folder / "text.safetensors"), **options)


@torch.no_grad()
def test_stable_diffusion_scales_its_codes_and_guides(saved):
    (_, text, made), prior = saved["sd"], load(saved, "sd", guidance=3.0)
    assert (
        rms(prior.encode(face(16)), 0.18215 * made["vae"].encode(face(16)).latent_dist.mean) < 1e-6
    )
    z, bar = randn(1, 4, 8, 8).float(), made["scheduler"].alphas_cumprod[400]
    prompted, empty = (made["unet"](z, 400, tokens[None]).sample for tokens in text["tokens"])
    made["scheduler"].set_timesteps(10)
    expected = made["scheduler"].step(empty + 3 * (prompted - empty), 400, z).pred_original_sample
    assert rms(prior(z / bar.sqrt(), (1 / bar - 1).sqrt()[None]).image, expected) < 1e-4
    assert prior.evaluations == 2


@torch.no_grad()
def test_sd3_shifts_its_codes_and_takes_a_flow_time(saved):
    (_, text, made), prior = saved["sd3"], load(saved, "sd3")
    z, s = randn(1, 4, 8, 8).float(), 0.8
    assert rms(prior.decode(z), made["vae"].decode(z / 1.5 + 0.06).sample) < 1e-6
    velocity = made["transformer"](
        z, text["tokens"][:1], text["pooled"][:1], torch.tensor([800.0])
    ).sample
    assert rms(prior(z / (1 - s), torch.tensor([s / (1 - s)])).image, z - s * velocity) < 1e-4


@pytest.mark.parametrize("safe", [False, True])
def test_a_pipelines_weights_may_be_shards_of_either_kind(saved, tmp_path, safe):
    for name, part in saved["ldm"][2].items():
        part.save_pretrained(tmp_path / name, safe_serialization=safe, max_shard_size="50KB")
    z, rho = randn(1, 3, 8, 8).float(), torch.tensor([0.5])
    assert len(list((tmp_path / "unet").iterdir())) > 3
    assert rms(load_pipeline(str(tmp_path))(z, rho).image, load(saved, "ldm")(z, rho).image) < 1e-6


def test_a_vq_autoencoder_is_unscaled_and_passes_gradients(saved):
    prior = load(saved, "ldm", zoom=2)
    codes = prior.encode(face(16)).requires_grad_()
    assert (prior.scaling, codes.shape) == (1, (1, 3, 16, 16))
    assert rms(torch.autograd.grad(prior.decode(codes).square().sum(), codes)[0]) > 0


@pytest.mark.parametrize(
    ("sampler", "kind", "settings"),
    [
        (
            "resample",
            "ldm",
            "sampler.steps=16 sampler.pixel_iterations=2 sampler.latent_iterations=2",
        ),
        ("latent_daps", "ldm", "sampler.steps=2 sampler.inner_steps=2"),
        ("latent_daps", "sd", "sampler.steps=2 sampler.inner_steps=2"),
        ("p2l", "sd", "sampler.steps=2 sampler.project_every=2"),
        ("flowdps", "sd3", "sampler.steps=2 sampler.rate=0.1"),
        ("silo", "sd", "sampler.steps=2"),
    ],
)
def test_each_sampler_runs_through_eval(
    saved, photos, tmp_path, monkeypatch, sampler, kind, settings
):
    monkeypatch.chdir(tmp_path)
    folder = saved[kind][0]
    common = [
        "dataset=folder",
        f"dataset.root={photos}",
        "dataset.size=14",
        "task=gaussian_blur",
        "operator.side=5",
    ]
    common += [
        "prior=latent_diffusers",
        f"prior.weights={folder}",
        f"prior.embeddings={folder}/text.safetensors",
    ]
    if sampler == "silo":
        train(config("silo", *common, "trainer.max_steps=2", "batch_size=2"))
        with pytest.raises(RestoreError, match=r"other settings \(std\)"):
            evaluate(config("eval", *common, "sampler=silo", "operator.std=1"))
    line = [
        *common,
        f"sampler={sampler}",
        *settings.split(),
        "trajectory=true",
        "engine.batch_size=2",
    ]
    summary = evaluate(config("eval", *line))
    calls = {
        "resample": 21,
        "latent_daps": 4 if kind == "ldm" else 8,
        "p2l": 4,
        "flowdps": 4,
        "silo": 2,
    }
    assert (summary["images"], summary["network_calls"]) == (3, calls[sampler])


def test_a_linear_operator_network_approaches_the_ideal_one(photos, tmp_path):
    line = [
        "dataset=folder",
        f"dataset.root={photos}",
        "dataset.size=64",
        "crop=24",
        "operator.side=5",
        "operator.cutoff=0",
    ]
    path = train(
        config(
            "silo", *line, "trainer.max_steps=200", "optimizer.lr=1e-3", f"output_dir={tmp_path}/o"
        )
    )
    from helpers import make_draw

    blur = preset("operator", "gaussian_blur", side=5, cutoff=0)(
        make_draw((48, 48), dtype=torch.float32)
    )
    prior, image = load_compact_latent(), face(48)
    ideal = prior.encode(blur(image))
    assert rms(LatentOperatorFile(path).load()(prior.encode(image), None), ideal) < 0.15 * rms(
        ideal
    )


def test_a_prompt_is_encoded_by_the_pipelines_own_text_model(saved, tmp_path):
    import transformers

    words = {"<|startoftext|>": 0, "<|endoftext|>": 1, "a</w>": 2, "b</w>": 3}
    (tmp_path / "vocab.json").write_text(json.dumps(words))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(tmp_path, model_max_length=5)
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "projection_dim": 4,
    }
    clip = transformers.CLIPTextConfig(vocab_size=4, bos_token_id=0, eos_token_id=1, **sizes)
    encoder = transformers.CLIPTextModel(clip).eval()
    unused = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    diffusers.StableDiffusionPipeline(
        **saved["sd"][2], text_encoder=encoder, tokenizer=tokenizer, **unused
    ).save_pretrained(tmp_path / "sd")
    with torch.no_grad():
        expected = encoder(torch.tensor([[0, 3, 2, 1, 1]]))[0]
    assert rms(load_pipeline(str(tmp_path / "sd"), prompt="b a").embedding, expected) < 1e-6

    projecting = transformers.CLIPTextModelWithProjection(clip)
    pair = {
        "text_encoder": projecting,
        "text_encoder_2": projecting,
        "tokenizer": tokenizer,
        "tokenizer_2": tokenizer,
    }
    diffusers.StableDiffusion3Pipeline(
        **saved["sd3"][2], **pair, text_encoder_3=None, tokenizer_3=None
    ).save_pretrained(tmp_path / "sd3")
    flow = load_pipeline(str(tmp_path / "sd3"), prompt="b a")
    assert (flow.embedding.shape[2], flow.pooled.shape) == (16, (2, 8))
    assert rms(flow.embedding, flow.empty) > 0


def test_what_is_missing_is_named(saved, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("restore.priors.latent.pipelines.find_spec", lambda name: None)
    with pytest.raises(RestoreError, match=r"pip install.*\[latent\]"):
        load_pipeline(str(saved["sd"][0]))
    line = ["dataset=folder", f"dataset.root={photos}", "dataset.size=16"]
    with pytest.raises(RestoreError, match="Train it: python -m train --config-name silo"):
        evaluate(config("eval", *line, "sampler=silo"))
    with pytest.raises(UnsupportedError, match="needs a pixel prior"):
        evaluate(config("eval", *line, "prior=sd15"))
    with pytest.raises(RestoreError, match="cannot be downloaded by itself"):
        evaluate(config("eval", *line, "prior=subspace"))


def test_the_original_ldm_has_the_published_size():
    from restore.config.options import read_option

    with torch.device("meta"):
        network = ADMUNet(**read_option("prior", "ldm_ffhq")["network"], ldm=True)
    assert sum(p.numel() for p in network.parameters()) == 274_056_163


def test_an_ldm_file_must_hold_a_vq_autoencoder(tmp_path):
    torch.save({"state_dict": {}, "callbacks": {json.JSONDecoder: {}}}, tmp_path / "model.ckpt")
    with pytest.raises(RestoreError, match=r"not the model\.ckpt of an LDM"):
        load_ldm({}, {}, {}, str(tmp_path / "model.ckpt"))


def test_an_ensemble_asks_each_member_at_its_own_size():
    cosine = load_adm(
        {"width": 32, "multipliers": [1], "blocks": 1, "attention": [], "heads": 1},
        "random",
        schedule="cosine",
    )
    ensemble = Ensemble(full := load_compact(), quarter=cosine)
    assert (ensemble.scales, ensemble.at_scale(1), ensemble.at_scale(4)) == ((1, 4), full, cosine)
    members = config("eval", "prior=ensemble", "prior@prior.half=compact")["prior"]
    assert [members[key]["name"] for key in ("full", "half", "quarter")] == [
        "compact",
        "compact",
        "cifar10",
    ]
