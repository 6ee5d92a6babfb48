import json
import shutil

import pytest

from tests.support import toys
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import EventLog, Failed, Measured, Saved
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.training import learner


@pytest.fixture(scope="module")
def original(runner):
    return runner(toys.brief("m")).checkpoint()


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "moved")


def test_a_checkpoint_is_self_contained(folder):
    names = {
        "model.safetensors",
        "tokenizer.model",
        "config.json",
        "recipe.json",
        "standing.json",
        "truecasing.json",
        "trainer.safetensors",
        "progress.json",
    }
    assert {path.name for path in folder.iterdir()} == names | {"manifest.json"}
    assert ModelCheckpoint(folder).manifest.sha256.keys() == names
    assert load_network(ModelCheckpoint(folder)).shape.width == 64


def test_a_changed_byte_is_noticed(folder):
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match=r"damaged: model\.safetensors"):
        load_network(ModelCheckpoint(folder))


def test_a_newer_format_is_refused(folder):
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer release"):
        ModelCheckpoint(folder)


def test_a_save_that_fails_halfway_leaves_nothing(runner, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(learner, "save_trainer", full_disk)
    run = runner(toys.brief("m"))
    assert "The disk is full" in run.events[-1].error
    assert run.all(Saved) == list((run.plan.folder / "checkpoints").iterdir()) == []


def test_an_event_is_read_once_and_only_when_whole(tmp_path):
    writer, reader = EventLog(tmp_path), EventLog(tmp_path)
    writer.append(Measured(step=1, values={"loss": float("nan")}))
    line = Failed(error="ü\u2028").model_dump_json().encode() + b"\n"
    with (tmp_path / "events.jsonl").open("ab", buffering=0) as file:
        file.write(line[:-6])
        assert [event.values for event in reader.read_new()] == [{"loss": None}]
        file.write(line[-6:])
    assert (reader.read_new(), reader.read_new()) == ([Failed(error="ü\u2028")], [])
