"""The Hugging Face Hub, as a cache that is laid by hand and as a server on the loopback."""

import hashlib
import json
import pickle
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import onnx
import pytest
from huggingface_hub import constants
from support.checkpoints import SIZE, write_tiny_resnet
from support.onnx_models import make_model, node

from clarinet import InputError, ModelError, Session, hub, tools
from clarinet.models import ImageClassifier

OLD, NEW = "a" * 40, "b" * 40


def files_of_a_model(folder, weight):
    """One that multiplies by `weight`, which it keeps in a file of its own."""
    folder.mkdir()
    constants = {"w": np.float32([weight])}
    model = make_model([node("Mul", ["x", "w"], ["y"])], {"x": [1]}, constants=constants)
    options = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    onnx.save(model, folder / "model.onnx", **options)
    return {f"onnx/{path.name}": path.read_bytes() for path in folder.iterdir()}


def weight_of(model):
    session = model if isinstance(model, Session) else Session(model, device="reference")
    return session(np.float32([1])).item()


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def lay(cache, commit, files, ref="main", shared=()):
    """As huggingface_hub does. The `shared` files are in the store of all repositories."""
    repository = cache / "models--owner--name"
    for name, content in files.items():
        digest = hashlib.sha256(content).hexdigest()
        blob = stored = repository / "blobs" / digest
        if name in shared:
            link(blob, stored := cache / "blobs" / digest[:2] / digest)
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_bytes(content)
        link(repository / "snapshots" / commit / name, blob)
    (repository / "refs" / ref).parent.mkdir(parents=True, exist_ok=True)
    (repository / "refs" / ref).write_text(commit)
    return repository / "snapshots" / commit


@pytest.fixture
def commits(tmp_path):
    return {OLD: files_of_a_model(tmp_path / "old", 2), NEW: files_of_a_model(tmp_path / "new", 3)}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


@pytest.fixture
def connect(cache, monkeypatch):
    def to(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    return to


@pytest.fixture
def server(connect, commits):
    refs = {"main": NEW, "v1": OLD, "refs/pr/7": OLD, "old/branch": OLD, OLD: OLD, NEW: NEW}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            repository, _, rest = self.path.partition("/resolve/")
            revision, _, name = rest.partition("/")
            commit = refs.get(unquote(revision))
            content = commits.get(commit, {}).get(name, b"")
            found = {"Repo": repository == "/owner/name", "Revision": commit, "Entry": content}
            lacking = next((what for what, x in found.items() if not x), None)
            self.send_response(404 if lacking else 200)
            if lacking:
                self.send_header("X-Error-Code", f"{lacking}NotFound")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        connect(running.server_port)
        yield
        running.shutdown()


@pytest.mark.parametrize(
    "shared", [[], ["onnx/weights"], ["onnx/model.onnx"], ["onnx/model.onnx", "onnx/weights"]]
)
def test_a_model_opens_by_its_path_in_the_cache(cache, commits, shared, tmp_path, monkeypatch):
    folder = lay(cache, OLD, commits[OLD], shared=shared) / "onnx"
    link(tmp_path / "linked", folder)
    monkeypatch.chdir(folder)
    for path in (folder / "model.onnx", tmp_path / "linked" / "model.onnx", "model.onnx"):
        assert weight_of(path) == 2


@pytest.mark.parametrize("elsewhere", ["old/weights", "cache/token", "blobs/ab/abcd"])
def test_a_link_out_of_the_cache_is_refused(cache, commits, elsewhere, tmp_path):
    folder = lay(cache, OLD, commits[OLD], shared=commits[OLD]) / "onnx"
    (tmp_path / elsewhere).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / elsewhere).write_bytes(commits[OLD]["onnx/weights"])
    link(folder / "weights", tmp_path / elsewhere)
    with pytest.raises(ModelError, match="leads outside"):
        weight_of(folder / "model.onnx")


def test_a_model_outside_the_cache_cannot_link_into_it(cache, commits, tmp_path):
    folder = lay(cache, OLD, commits[OLD], shared=commits[OLD]) / "onnx"
    link(tmp_path / "old" / "weights", folder / "weights")
    with pytest.raises(ModelError, match="leads outside"):
        weight_of(tmp_path / "old" / "model.onnx")


@pytest.mark.parametrize("revision", ["v1", OLD, "refs/pr/7", "old%2Fbranch"])
def test_a_revision_is_downloaded_and_then_found_offline(server, revision, monkeypatch):
    for is_offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
        assert weight_of("hf://owner/name/onnx/model.onnx") == 3
        assert weight_of(f"hf://owner/name@{revision}/onnx/model.onnx") == 2


def test_weights_come_from_the_models_commit_though_the_branch_has_moved(server, cache, commits):
    lay(cache, OLD, {"onnx/model.onnx": commits[OLD]["onnx/model.onnx"]})
    assert weight_of("hf://owner/name/onnx/model.onnx") == 2


def test_a_copy_of_a_session_keeps_to_its_commit(cache, commits):
    lay(cache, OLD, commits[OLD])
    pickled = pickle.dumps(Session("hf://owner/name/onnx/model.onnx", device="reference"))
    lay(cache, NEW, commits[NEW])
    assert weight_of(pickle.loads(pickled)) == 2


def test_a_folder_of_results_knows_its_commit(cache, commits, tmp_path, monkeypatch):
    def run():
        return tools.run_folder(address, "in", "out", device="reference")

    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    np.save("in/x.npy", np.float32([1]))
    address, marker = "hf://owner/name/onnx/model.onnx", Path("out/.clarinet-job.json")
    lay(cache, OLD, commits[OLD])
    assert run().done == 1
    lay(cache, NEW, commits[NEW])
    with pytest.raises(InputError, match="another model"):
        run()
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"model": address}))
    assert run().already_done == 1  # As version 0.1.0 wrote it.


@pytest.mark.parametrize(
    "name", ["owner/name@v1", "hf://owner/name@v1", "hf://owner/name@v1/small"]
)
def test_a_classifier_takes_a_revision(server, commits, name, tmp_path):
    (folder := tmp_path / "resnet").mkdir()
    write_tiny_resnet(folder)
    prefix = "small/" * name.endswith("small")
    commits[OLD] = {prefix + path.name: path.read_bytes() for path in folder.iterdir()}
    photo = np.zeros((SIZE, SIZE, 3), np.uint8)
    found, expected = (ImageClassifier(x, device="reference") for x in (name, folder))
    assert found.classify(photo) == expected.classify(photo)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("owner/other/model.onnx", "no such repository"),
        ("owner/name@v9/onnx/model.onnx", "no such revision"),
        ("owner/name/model.onnx", "no such file"),
        ("owner/name@/model.onnx", "does not have the form"),
        ("owner/name@v1", "does not have the form"),
    ],
)
def test_what_the_hub_lacks_is_named_and_is_not_being_offline(server, address, message):
    with pytest.raises(ModelError, match=message) as caught:
        weight_of(f"hf://{address}")
    assert not isinstance(caught.value, hub.OfflineError)


def test_being_offline(connect):
    with pytest.raises(hub.OfflineError, match="HF_HUB_OFFLINE"):
        hub.download("owner/name", "model.onnx")
    with socket.socket() as silent:  # Bound but not listening, so connections are refused.
        silent.bind(("127.0.0.1", 0))
        connect(silent.getsockname()[1])
        with pytest.raises(hub.OfflineError, match="no network connection"):
            hub.download("owner/name", "model.onnx")
