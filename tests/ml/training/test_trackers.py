import json
import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support import toys
from tolmach.ml.core.events import Measured

OFFLINE = {"reporting": {"wandb": {"mode": "offline", "project": "trial"}}}


def curves(run):
    points = {}
    for event in run.all(Measured):
        for name, value in event.values.items():
            points.setdefault(name, []).append((event.step, pytest.approx(value)))
    return points


def test_tensorboard_reads_every_curve(runner):
    run = runner(toys.recipe("m", max_updates=20))
    board = EventAccumulator(str(run.plan.folder / "artifacts" / "tensorboard")).Reload()
    read = {name: [(point.step, point.value) for point in board.Scalars(name)] for name in board.Tags()["scalars"]}
    assert read == curves(run)
    assert {"train/loss", "valid/bleu"} < read.keys()


def wandb_records(path):
    """The file is a LevelDB log: 7 bytes of header, then blocks of 32 KiB, in which a record may be cut in parts."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, parts = path.read_bytes(), 7, b""
    while place < len(data):
        if (left := -place % 32768) and left < 7:
            place += left
            continue
        end = place + 7 + int.from_bytes(data[place + 4 : place + 6], "little")
        parts, whole, place = parts + data[place + 7 : end], data[place + 6] in {1, 4}, end
        if whole:
            yield Record.FromString(parts)
            parts = b""


def test_weights_and_biases_gets_the_recipe_and_the_curves_but_no_text(runner, tmp_path, monkeypatch, request):
    import wandb

    request.addfinalizer(wandb.teardown)
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    run = runner(toys.recipe("m", max_updates=20) | OFFLINE)
    assert run.result["updates"] == 20
    (file,) = run.plan.folder.glob(f"wandb/offline-run-*/run-{run.plan.job_id}.wandb")
    records = list(wandb_records(file))
    rows = [{i.key or i.nested_key[0]: json.loads(i.value_json) for i in r.history.item} for r in records]
    for name in ("train/loss", "valid/bleu"):
        assert [(row["update"], row[name]) for row in rows if name in row] == curves(run)[name]
    assert "trial" in {record.run.project for record in records}
    assert "training" in {item.key for record in records for item in record.config.update}
    assert b"Hund" not in file.read_bytes()


def test_without_the_extra_the_error_names_the_install_command_but_a_job_under_way_goes_on(runner, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert "pip install '.[wandb]'" in runner(toys.brief("m") | OFFLINE).events[-1].error
    assert runner(toys.brief("m") | OFFLINE, after=runner(toys.brief("m"))).result["updates"] == 3
