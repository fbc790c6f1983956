"""One way from names to settings, whoever asks."""

import json
from pathlib import Path

import hydra
import numpy as np
import pytest
from helpers import config
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hypothesis import given
from hypothesis import strategies as st

from restore import RestoreError, Restorer
from restore.config.named import Method
from restore.config.options import compose, options
from restore.config.presets import Situation
from restore.files.packaged import CONF
from restore.jobs.identity import by_content
from restore.priors.latent import load_compact_latent

EXAMPLE = Path(__file__).parents[1] / "examples" / "own"
GROUPS = ("sampler", "prior", "task", "dataset", "operator", "noise", "engine", "metrics")


@pytest.mark.parametrize(
    "names",
    [
        {"sampler": "poster/dps_0.3", "prior": "adm_ensemble", "task": "fixed/motion_blur"},
        {"sampler": "silo", "prior": "sd15", "task": "hdr", "dataset": "folder"},
    ],
)
def test_names_give_what_the_command_line_gives(names):
    whole = config("eval", *(f"{group}={name}" for group, name in names.items()))
    situation = Situation.of(whole, "eval")
    expected = situation.resolve(whole)
    for group, name in names.items():
        assert situation.settings(group, name).items() <= expected.items()


def test_every_packaged_table_has_known_keys():
    for group in GROUPS:
        for name in options(group):
            assert '"default"' not in json.dumps(Situation().resolve(compose(group, name)))


@given(st.sets(st.sampled_from(["dps", "compact", "hdr", "ffhq", "adm", "inpainting"])))
def test_a_table_prefers_sampler_then_family_then_task_then_data_set(keys):
    table = {key: key for key in ("default", *keys)}
    expected = next(key for key in ("dps", "compact", "hdr", "ffhq", "default") if key in table)
    assert Situation("dps", "compact", "hdr", "ffhq").resolve({"a": table}) == {"a": expected}


@pytest.mark.parametrize(
    ("table", "meant"),
    [
        ({"default": 1, "inpaintng": 2}, "inpainting"),
        ({"default": 1, "adm": {"default": 1, "fhq": 2}}, "ffhq"),
        ({"defualt": 1, "hdr": 2}, "default"),
    ],
)
def test_a_misspelt_key_in_a_table_is_refused(table, meant):
    with pytest.raises(RestoreError, match=rf"table sampler\.zeta.*Did you mean {meant}\?"):
        Situation(task="hdr").resolve({"sampler": {"zeta": table}})


def test_a_users_task_is_a_known_key(tmp_path):
    (tmp_path / "task").mkdir()
    (tmp_path / "task" / "file.yaml").write_text("name: mine")
    table = {"default": 1, "mine": 2}
    assert Situation(task="hdr", folders=[tmp_path]).resolve(table) == 1
    with pytest.raises(RestoreError, match="key mine"):
        Situation(task="hdr").resolve(table)


def test_a_photos_prior_gets_the_samplers_presets(monkeypatch):
    asked = {}
    monkeypatch.setattr(
        "restore.priors.latent.load_pipeline",
        lambda **settings: asked.update(settings) or load_compact_latent(),
    )
    Restorer("latent_daps", "sd15", "cpu")
    assert (asked["prompt"], asked["guidance"]) == ("a natural looking image", 7.5)


def test_a_sampler_brings_its_usual_prior():
    by_object = Method(Situation().make("sampler", "latent_daps"))
    assert Method("latent_daps").load_prior().latent and by_object.load_prior().latent
    assert not Method("dps").load_prior().latent


def test_photos_take_a_users_sampler(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    noisy = np.random.default_rng(0).normal(0.5, 0.05, (16, 16, 3)).astype("float32")
    restorer = Restorer("plug_and_play", device="cpu", config_dir=EXAMPLE)
    assert restorer(noisy, "denoising", noise=0.05).std() < 0.02
    assert Method("plug_and_play", EXAMPLE).sampler("super_resolution").weight == 0.5


def test_a_host_programs_hydra_is_neither_used_nor_changed(tmp_path, monkeypatch):
    (tmp_path / "sampler").mkdir()
    (tmp_path / "sampler" / "subdps.yaml").write_text("theirs: 1")
    monkeypatch.setitem(ConfigStore.instance().repo, "sampler", {})
    ConfigStore.instance().store("subdps", {"stored": 1}, group="sampler")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        hosts = GlobalHydra.instance().hydra
        assert Situation(folders=[CONF]).make("sampler", "subdps").scales == [4, 2, 1]
        assert GlobalHydra.instance().hydra is hosts
        assert str(hydra.version.getbase()) == "1.2"


def test_an_installed_package_may_be_a_target():
    found = by_content({"_target_": "skimage.util.invert", "_partial_": True})
    assert len(found["code"]) == 16
    assert found["code"] != by_content({"_target_": "PIL.Image.new"})["code"]
