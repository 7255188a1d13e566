"""Hub ids, against a small hub of our own on the loopback interface."""

import io
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from minillm.errors import MinillmError
from minillm.formats import download, hub_errors
from minillm.formats.hub import locate
from minillm.models.opening import open_checkpoint
from tests.formats.mock_hub import REPO, point_at

SHARD = "model-00002-of-00003.safetensors"
pytestmark = pytest.mark.usefixtures("hub")


def assert_refused(model, message):
    with pytest.raises(MinillmError, match=message) as refusal:
        open_checkpoint(model)
    assert "\n" not in str(refusal.value)


def test_downloads_only_what_is_needed(hub, capsys):
    needed = dict(hub.files)
    extras = ["pytorch_model.bin", "consolidated.safetensors", "onnx/config.json", "own.py"]
    hub.files |= {name: name.encode() for name in extras}
    folder = locate(REPO)
    assert sorted(hub.sent) == sorted(needed)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == needed
    assert capsys.readouterr() == ("", "Downloading owner/model (0.3 MB)\n")


def assert_full_bar(printed):
    last = printed.rpartition("Downloading owner/model")[2]
    done, total = next(word for word in last.split() if "/" in word).rstrip(",").split("/")
    assert done == total and total.endswith("kB")


def test_terminal_gets_a_bar_that_fills(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    locate(REPO)
    assert_full_bar(sys.stderr.getvalue())


def test_downloaded_model_opens_in_a_new_process_with_no_request(hub):
    folder = locate(REPO)
    hub.requests.clear()
    script = f"from minillm.formats.hub import locate; print(locate({REPO!r}).name)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr, hub.requests) == (folder.name, "", [])


def test_a_local_model_needs_no_http_library(checkpoints):
    script = (
        "import sys; from minillm.models.opening import open_checkpoint;"
        "open_checkpoint(sys.argv[1]); print('huggingface_hub' in sys.modules)"
    )
    command = [sys.executable, "-c", script, checkpoints / "gpt2"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "False"


def test_tokenizer_alone_and_then_the_weights(hub):
    folder = locate(REPO, weights=False)
    assert "chat_template.jinja" in hub.sent and not list(folder.glob("*.safetensors"))
    assert open_checkpoint(REPO).path == folder
    assert len(hub.sent) == len(set(hub.sent))


def test_half_downloaded_snapshot_resumes(hub):
    hub.failures[f"GET {SHARD}"] = (403, {})
    assert_refused(REPO, "HTTP 403")
    hub.failures.clear()
    hub.sent.clear()
    assert open_checkpoint(REPO).config.family == "mistral"
    assert hub.sent == [SHARD, "model-00003-of-00003.safetensors"]


def test_damaged_file_in_the_cache_is_fixed_as_the_message_says(hub):
    file = (locate(REPO) / SHARD).resolve()
    file.write_bytes(hub.files[SHARD][:-1])
    with pytest.raises(MinillmError) as refusal:
        open_checkpoint(REPO)
    assert str(refusal.value).startswith(f"{file} is cut off")
    file.unlink()
    assert open_checkpoint(REPO).config.family == "mistral"


def test_gguf_file_of_a_repository(hub):
    hub.files = {"q8 é.gguf": b"eight", "small/q4.gguf": b"four"}
    assert locate(f"{REPO}:q8 é.gguf").read_bytes() == b"eight"
    assert locate(f"{REPO}:small/q4.gguf").read_bytes() == b"four"
    hub.requests.clear()
    assert locate(f"{REPO}:q8 é.gguf").read_bytes() == b"eight"
    assert hub.requests == []
    assert_refused(f"{REPO}:q5.gguf", "no file 'q5.gguf'. It has 'q8 é.gguf', 'small/q4.gguf'")
    assert_refused(REPO, "OWNER/REPO:FILE.*small/q4.gguf")


@pytest.mark.parametrize(
    ("alias", "repo"), [("gpt2", "openai-community/gpt2"), ("distilgpt2", "distilbert/distilgpt2")]
)
def test_alias_shares_the_cache_with_the_full_id(hub, alias, repo):
    hub.repo = repo
    assert locate(alias) == locate(repo)


def test_unsupported_model_is_refused_before_its_weights_come(hub):
    hub.files["config.json"] = b'{"model_type": "mamba"}'
    assert_refused(REPO, '"mamba"')
    assert hub.sent == ["config.json"]


def test_pickle_is_never_downloaded(hub):
    hub.files = {"config.json": b"{}", "pytorch_model.bin": b""}
    assert_refused(REPO, "only as a pickle")
    assert hub.sent == []


@pytest.mark.parametrize(
    ("failures", "message"),
    [
        ({"HEAD config.json": (401, {"X-Error-Code": "GatedRepo"})}, "gated. Accept its terms"),
        ({"info": (401, {"X-Error-Code": "RepoNotFound"})}, "folder owner/model, and no such"),
        ({"info": (503, {})}, "HTTP 503.*later"),
        ({"info": (429, {})}, "HTTP 429.*later"),
    ],
)
def test_hub_refuses(hub, failures, message):
    hub.failures = failures
    assert_refused(REPO, message)
    assert len(hub.requests) == len(set(hub.requests))  # no rounds of trying again


@pytest.mark.parametrize("listens", [False, True], ids=["no connection", "no answer"])
def test_no_network_on_first_use(monkeypatch, listens):
    monkeypatch.setattr(download, "FIRST_ANSWER_SECONDS", 0.1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        point_at(monkeypatch, silent.getsockname()[1])
        assert_refused(REPO, "cannot be reached.*Check the network")


def test_a_stalled_request_is_reported_and_given_up(hub, monkeypatch, caplog):
    monkeypatch.setattr(hub_errors, "STALL_SECONDS", 0.01)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.5)
    hub.stalled.add(f"HEAD {SHARD}")
    assert_refused(REPO, "cannot be reached.*Timeout")
    assert "Still waiting for the Hugging Face hub" in caplog.text
    assert sum(request.endswith(SHARD) for request in hub.requests) == 1


def test_an_unknown_error_is_not_blamed_on_the_network(hub):
    hub.failures["info"] = (200, {}, b"<html>Sign in to this hotel's network</html>")
    assert_refused(REPO, "Downloading owner/model failed with JSONDecodeError")


def test_a_repository_whose_name_ends_in_gguf(hub):
    hub.repo, hub.files = "owner/model.gguf", {"q8.gguf": b"eight"}
    assert locate("owner/model.gguf:q8.gguf").read_bytes() == b"eight"
    assert_refused("owner/model.gguf", "OWNER/REPO:FILE.*q8.gguf")


@pytest.mark.parametrize("name", ["own.safetensors.index.json", "own.safetensors"])
def test_the_config_names_the_weights(hub, checkpoints, name):
    source = checkpoints / ("mistral" if "index" in name else "llama")
    hub.files = {path.name: path.read_bytes() for path in source.iterdir()}
    hub.files[name] = hub.files.pop(name.replace("own", "model"))
    hub.files["model.safetensors"] = b"not the weights"
    config = json.loads(hub.files["config.json"]) | {"transformers_weights": name}
    hub.files["config.json"] = json.dumps(config).encode()
    assert open_checkpoint(REPO).config == open_checkpoint(source).config
    assert name in hub.sent and "model.safetensors" not in hub.sent


def test_offline_mode(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_refused(REPO, "HF_HUB_OFFLINE is set")
    assert hub.requests == []


def test_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "cache").write_text("a file in the way", encoding="utf-8")
    assert_refused(REPO, "Cannot save owner/model.*HF_HOME")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("", "does not name a model"),
        (None, "does not name a model"),
        ("llama", "no file or folder llama.*hub id"),
        ("./owner/model", "no file or folder"),
        (Path(REPO), "no file or folder"),
        ("models/absent.gguf", "no file or folder"),
        (f"https://huggingface.co/{REPO}/tree/main", f"web address: {REPO}$"),
        (f"hf.co/{REPO}/resolve/main/a.gguf?download=true", f"web address: {REPO}:a.gguf$"),
        ("a" * 5000, "no file or folder"),
        (f"{REPO}:Q4_K_M", "comes a .gguf file"),
        (f"{REPO}:../other.gguf", "comes a .gguf file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_hub_id_never_reaches_the_hub(hub, model, message):
    Path("models").mkdir()
    assert_refused(model, message)
    assert hub.requests == []


def test_what_is_on_disk_wins(hub):
    Path(REPO).mkdir(parents=True)
    for name in ("config.json", "blob", "notes.txt"):
        Path(REPO, name).write_bytes(b"GGUF" if name == "blob" else b"")
    assert locate(REPO) == locate(f"{REPO}/config.json") == Path(REPO)
    assert locate(f"{REPO}/blob") == Path(REPO, "blob")
    assert_refused(f"{REPO}/notes.txt", "give its folder")
    Path(REPO, "only.gguf").touch()
    assert locate(REPO) == Path(REPO, "only.gguf")
    assert hub.requests == []
