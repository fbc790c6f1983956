"""Downloads, from a server on this machine that can cut a file or refuse it."""

import hashlib
import io
import json
import shutil
import socket
import sys
import threading
import zipfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import safetensors.torch
import torch
from helpers import face
from hypothesis import given
from hypothesis import strategies as st

from restore.errors import RestoreError
from restore.files.downloads import Source, fetch
from restore.files.hub import wanted_weights
from restore.files.integrity import is_whole
from restore.files.weights import read_weights
from restore.jobs.datasets import Dataset
from restore.priors import load_diffusers

COMMIT = "c" * 40
STATE = {"weight": torch.arange(300.0)}
QUOTA = b'<p class="uc-error-subcaption">Too many users have downloaded this file recently.</p>'


def saved(state=STATE, **options):
    torch.save(state, stream := io.BytesIO(), **options)
    return stream.getvalue()


FORMATS = {
    "new.pt": saved(),
    "old.pt": saved(_use_new_zipfile_serialization=False),
    "w.safetensors": safetensors.torch.save(STATE),
}


class Handler(BaseHTTPRequestHandler):
    """Serves `files` by name, and as the hub's repository me/model."""

    def do_HEAD(self):
        files, path = self.server.files, urlsplit(self.path).path
        name = path.split("/", 5)[5] if "/resolve/" in path else path[1:]
        body, headers = files.get(name), {"X-Repo-Commit": COMMIT}
        if "/tree/" in path:
            entries = [{"type": "file", "path": n, "size": len(files[n]), "oid": n} for n in files]
            body = json.dumps(entries).encode()
        elif path.startswith("/api/models/"):
            siblings = [{"rfilename": n, "size": len(files[n])} for n in files]
            body = json.dumps({"id": "me/model", "sha": COMMIT, "siblings": siblings}).encode()
        if body is None or self.server.down:
            return self.send_error(404)
        if self.server.page:
            body, headers["Content-Type"] = self.server.page, "text/html"
        else:
            headers |= {"Content-Type": "application/zip", "Content-Disposition": "attachment"}
        headers["ETag"] = f'"{hashlib.sha1(body).hexdigest()}"'
        if self.server.announces:
            headers["Content-Length"] = len(body)
        self.send_response(200)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.server.sent.append(name)
            self.wfile.write(body[: len(body) // 2] if name in self.server.cut else body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def server(empty_cache, monkeypatch):
    def only_here(host, *arguments, look_up=socket.getaddrinfo, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_here)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        vars(made).update(
            files=dict(FORMATS), sent=[], cut=[], announces=True, page=b"", down=False
        )
        made.address = f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    from huggingface_hub import constants, file_download, hf_api

    template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
    for module in (constants, file_download):
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setattr(constants, "ENDPOINT", server.address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(hf_api.api, "endpoint", server.address)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    return server


@pytest.fixture
def drive(server, monkeypatch):
    import gdown
    import requests

    def request(session, method, url, send=requests.Session.request, **options):
        return send(session, method, f"{server.address}/{url.split('id=')[1]}", **options)

    listing = [SimpleNamespace(id=name, path=f"models/{name}") for name in FORMATS]
    monkeypatch.setattr(requests.Session, "request", request)
    monkeypatch.setattr(gdown, "download", partial(gdown.download, use_cookies=False))
    monkeypatch.setattr(gdown, "download_folder", lambda **_: listing)
    return server


def source(server, name, **fields):
    return Source(name, 1, url=f"{server.address}/{name}", **fields)


def test_downloads_are_checked_and_cached(server, empty_cache):
    known = source(server, "w.pt", sha256=hashlib.sha256(b"whole").hexdigest()[:8])
    with pytest.raises(RestoreError, match=r"Could not download w\.pt .*404.*, or give up"):
        fetch(known, "give up")
    server.files["w.pt"] = b"wh"
    with pytest.raises(RestoreError, match="damaged"):
        fetch(known, "")
    assert not list(empty_cache.iterdir())
    server.files["w.pt"] = b"whole"
    fetch(known, "")
    server.down = True
    assert fetch(known, "").read_bytes() == b"whole"


@pytest.mark.parametrize("announces", [True, False])
@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_download_is_refused_and_a_repeat_recovers(server, name, announces, empty_cache):
    server.cut, server.announces = [name], announces
    with pytest.raises(RestoreError, match=r"(incomplete|cut short).*Run the command again"):
        fetch(source(server, name), "")
    assert not list(empty_cache.iterdir())
    server.cut = []
    assert fetch(source(server, name), "").read_bytes() == FORMATS[name]


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_copy_is_replaced_and_kept_until_then(server, name):
    path = fetch(source(server, name), "")
    path.write_bytes(FORMATS[name][:-9])
    server.down = True
    with pytest.raises(RestoreError, match="Could not download"):
        fetch(source(server, name), "")
    assert path.read_bytes() == FORMATS[name][:-9]
    server.down = False
    assert fetch(source(server, name), "").read_bytes() == FORMATS[name]


@given(name=st.sampled_from([*FORMATS]), share=st.floats(0, 1, exclude_max=True))
def test_no_cut_passes_for_whole(name, share, tmp_path_factory):
    path = tmp_path_factory.mktemp("cut") / name
    path.write_bytes(FORMATS[name][: int(share * len(FORMATS[name]))])
    assert not is_whole(path)


def test_ranks_share_one_download(server):
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(lambda _: fetch(source(server, "new.pt"), ""), range(8)))
    assert (len(paths), server.sent) == (1, ["new.pt"])


def test_a_web_page_is_not_taken_for_the_file(server):
    server.page = QUOTA
    with pytest.raises(RestoreError, match="web page"):
        fetch(source(server, "new.pt"), "")


def test_drives_quota_is_quoted_and_a_repeat_recovers(drive, empty_cache):
    wanted, drive.page = Source("old.pt", 1, drive_folder="folder"), QUOTA
    with pytest.raises(RestoreError, match=r"Too many users have downloaded.*again later"):
        fetch(wanted, "")
    drive.page = b""
    assert fetch(wanted, "") == empty_cache / "folder" / "old.pt"  # Apart from its namesake.
    assert fetch(wanted, "").read_bytes() == FORMATS["old.pt"]


def test_a_damaged_hub_file_is_replaced(hub):
    wanted = Source("new.pt", 1, hub="me/model")
    fetch(wanted, "").write_bytes(b"")
    assert fetch(wanted, "").read_bytes() == FORMATS["new.pt"]


@pytest.mark.parametrize("safe", [False, True])
@pytest.mark.parametrize("shard", ["10GB", "20KB"])
def test_a_hub_model_loads_in_any_layout_after_a_cut(hub, tmp_path, safe, shard):
    from diffusers import DDPMScheduler, UNet2DModel

    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    unet = UNet2DModel(block_out_channels=[8], norm_num_groups=4, layers_per_block=1, **blocks)
    unet.save_pretrained(
        folder := tmp_path / "model", safe_serialization=safe, max_shard_size=shard
    )
    DDPMScheduler().save_pretrained(folder)
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    hub.cut = [name for name in hub.files if not name.endswith(".json")][-1:]
    assert (len(hub.files) > 4) == (shard == "20KB")

    with pytest.raises(RestoreError, match=r"could not be downloaded|damaged"):
        load_diffusers("me/model")
    hub.cut = []
    for hub.down in (False, True):
        network = load_diffusers("me/model").network
        assert network(face(8), torch.ones(1)).allclose(unet(face(8), 1).sample, atol=1e-5)


def test_only_the_weights_that_will_be_read_are_downloaded():
    wanted = ["unet/diffusion_pytorch_model.safetensors", "text_encoder/pytorch_model.bin"]
    others = ["unet/diffusion_pytorch_model.bin", "unet/diffusion_pytorch_model.fp16.safetensors"]
    others += ["v1-5-pruned.safetensors", "text_encoder_3/model-00001-of-00002.safetensors"]
    assert wanted_weights(wanted + others) == wanted


def test_a_checkpoint_from_before_torch_1_6_is_read(tmp_path):
    state = {"state": STATE, "trainer": Namespace(epoch=3)}
    (tmp_path / "old.ckpt").write_bytes(saved(state, _use_new_zipfile_serialization=False))
    found = read_weights(tmp_path / "old.ckpt", inert_objects=True)
    assert found["state"]["weight"].equal(STATE["weight"])
    assert not isinstance(found["trainer"], Namespace)


def test_an_old_checkpoint_keeps_its_types_and_views(tmp_path):
    grid = torch.arange(24.0).view(4, 6)
    state = {"grid": grid, "view": grid.T[1:, ::2], "parameter": torch.nn.Parameter(grid / 7)}
    state |= {"none": torch.zeros(0, 3), "count": torch.tensor(5), "flags": grid > 9}
    state |= {str(kind): grid.to(kind) for kind in (torch.half, torch.bfloat16, torch.double)}
    (tmp_path / "old.pt").write_bytes(saved(state, _use_new_zipfile_serialization=False))
    torch.testing.assert_close(read_weights(tmp_path / "old.pt"), state, rtol=0, atol=0)


@pytest.mark.parametrize("old", [False, True])
def test_a_checkpoints_code_never_runs(tmp_path, old):
    class Maker:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "made"))

    path = tmp_path / "a.pt"
    path.write_bytes(saved(STATE | {"extra": Maker()}, _use_new_zipfile_serialization=not old))
    with pytest.raises(RestoreError, match="something other than tensors"):
        read_weights(path)
    assert read_weights(path, inert_objects=True)["weight"].equal(STATE["weight"])
    assert not (tmp_path / "made").exists()


def test_div2k_is_downloaded_after_a_cut(server, monkeypatch):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("DIV2K_valid_HR/0801.png", "")
    server.files["DIV2K_valid_HR.zip"], server.cut = stream.getvalue(), ["DIV2K_valid_HR.zip"]
    monkeypatch.setattr("restore.jobs.datasets.DIV2K_URL", server.address)
    with pytest.raises(RestoreError, match="Run the command again"):
        Dataset("div2k").files("test")
    server.cut = []
    assert [path.name for path in Dataset("div2k").files("test")] == ["0801.png"]


def test_a_sweeps_files_are_fetched_once_and_the_rest_is_listed(server, tmp_path, monkeypatch):
    from eval import fetch as command

    (folder := tmp_path / "mine" / "prior").mkdir(parents=True)
    (folder / "served.yaml").write_text(
        f"{{defaults: [ffhq, _self_], source: {{hub: null, file: new.pt, url: '{server.address}/new.pt'}}}}"
    )
    sweep = ["prior=served,subspace", "dataset=demo,ffhq", "metrics=basic", "--config-dir=mine"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setattr("sys.argv", ["fetch", "-m", *sweep, "hydra/launcher=submitit_slurm"])
    with pytest.raises(SystemExit) as stop:
        command.main()
    missing = [line.split(":")[0] for line in str(stop.value).splitlines()[1:]]
    members = [f"- prior subspace ({member})" for member in ("full", "half", "quarter")]
    assert sorted(missing) == ["- data set ffhq", *members]
    assert server.sent == ["new.pt"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "mine"]
