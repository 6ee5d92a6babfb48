import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

import tolmach as public
from tests.support import processes, toys
from tests.support.needs import eventually
from tests.support.servers import free_port
from tests.support.service import ROOT, TOLMACH, tolmach
from tolmach.cli.run_folder import _earlier_job
from tolmach.ml.core.events import Saved
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint


@pytest.fixture
def arguments(phrasebook, tmp_path):
    folder = shutil.copytree(phrasebook["train"][0].parent, tmp_path / "data")

    def write(recipe, out):
        data = {field: str(folder / name) for field, name in recipe["data"].items()}
        data |= {"source_language": "de", "target_language": "en"}
        (path := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe | {"data": data}))
        return "run", path, "--out", tmp_path / out

    return write


@pytest.mark.slow
def test_a_recipe_runs_on_files_and_its_model_loads_in_process(arguments, tmp_path):
    recipe, best = toys.recipe("local", max_updates=150), tmp_path / "first" / "best"
    shutil.copy(tmp_path / "data" / "val.de", tmp_path / "data" / "val.en.2")
    assert tolmach(*arguments(recipe, "first")).stdout == f"{best}\n"
    assert Checkpoint(best).metadata().signatures["bleu"].startswith("nrefs:2")
    translator = public.load_translator(best)
    (translation,) = translator.translate("Heute sieht der kleine Hund die alte Katze.", n_best=2)
    assert (translation["text"], len(translation["alternatives"])) == ("Today the small dog sees the old cat.", 1)
    with pytest.raises(public.TolmachError, match="Did you mean 'beam_size'"):
        translator.translate("Hund", beamsize=1)

    assert "Add --resume" in tolmach(*arguments(recipe, "first")).stderr
    assert "is not empty" in tolmach(*arguments(recipe, "data"), "--resume").stderr
    assert "another recipe" in tolmach(*arguments(toys.brief("local"), "first"), "--resume").stderr
    (tmp_path / "data" / "val.en.2").unlink()
    assert "corpora have changed" in tolmach(*arguments(recipe, "first"), "--resume").stderr

    test = {"kind": "evaluate", "models": [str(best.parent)], "data": {"test": str(tmp_path / "data" / "test")}}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(test | {"glossary": str(tmp_path / "terms.csv")}))
    assert "path of a file" in tolmach("run", tmp_path / "test.yaml", "--out", tmp_path / "scored").stderr
    (tmp_path / "terms.csv").write_text("en;de\r\ndog;Hund\r\n", encoding="utf-8-sig")
    scored = json.loads(tolmach("run", tmp_path / "test.yaml", "--out", tmp_path / "scored", "--json").stdout)
    assert scored["systems"][0]["scores"]["bleu"]["score"] > 80
    assert (scored["glossary"]["name"], scored["systems"][0]["terms"]["share"]) == ("terms.csv", 1)

    attack = {"kind": "attack", "model": str(best.parent), "data": test["data"], "search": {"beam_size": 1}}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(attack | {"method": "random"}))
    assert "BLEU went from" in tolmach("run", tmp_path / "test.yaml", "--out", tmp_path / "attacked").stderr
    assert (_earlier_job(tmp_path / "attacked").artifacts / "examples.jsonl").read_text().count("\n") == 200

    borrowing = {"data": {"train": "val"}, "tokenizer": {"reuse": str(best)}, "decoding": {"max_length_ratio": 0.1}}
    assert tolmach(*arguments(toys.brief("second", max_updates=1) | borrowing, "second")).returncode == 0
    assert (tmp_path / "second/best/tokenizer.model").read_bytes() == (best / "tokenizer.model").read_bytes()
    (translation,) = public.load_translator(tmp_path / "second" / "best").translate("Hund", raw=True)
    assert "length bound" in translation["warnings"][0]


@pytest.mark.slow
def test_a_tuning_replays_the_files_of_its_base_unless_they_have_changed(arguments, tmp_path):
    assert tolmach(*arguments(toys.brief("base"), "base")).returncode == 0
    recipe = {"kind": "tune", "name": "m", "base": str(tmp_path / "base"), "data": {"train": "test"}}
    recipe |= {"training": {"max_updates": 1}, "resources": {"device": "cpu"}}
    done = tolmach(*arguments(recipe, "replaying"), "--json")
    assert json.loads(done.stdout)["base"]["replayed"] == [{"corpus": str(tmp_path / "data" / "train"), "pairs": 200}]
    assert "It has trained on 200 of the 200 validation pairs" in " ".join(done.stderr.split())
    assert "On the base's validation data" in " ".join(done.stderr.split())

    changed = tmp_path / "data" / "train.en"
    changed.write_text(changed.read_text().replace("dog", "hound"))
    done = tolmach(*arguments(recipe, "interpolating"), "--json")
    assert "is missing or has changed" in " ".join(done.stderr.split())
    assert json.loads(done.stdout)["base"].items() >= {"replayed": [], "interpolation": 0.5}.items()


def test_a_missing_file_is_named_and_the_folder_stays_usable(arguments, tmp_path):
    done = tolmach(*arguments(toys.brief("m") | {"data": {"train": "train", "valid": "dev"}}, "out"))
    assert done.returncode == 1
    assert "dev.de nor" in done.stderr
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.slow
def test_two_processes_stop_on_ctrl_c_and_go_on_under_the_users_own_torchrun(arguments, tmp_path, runner):
    recipe, out = toys.recipe("m", max_updates=100, batch_tokens=100, checkpoint_every=10), tmp_path / "out"
    command = [TOLMACH, *arguments(recipe | {"resources": {"device": "cpu", "processes": 2}}, "out"), "--resume"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        eventually(lambda: any(out.glob("attempt-1/checkpoints/step-*")))
        everyone = processes.family(first.pid)
        for rank in processes.ranks(everyone):
            rank.suspend()
        assert "Another `tolmach run` is at work" in tolmach(*command[1:]).stderr
        first.send_signal(signal.SIGINT)
        for rank in processes.ranks(everyone):
            processes.thaw_once_told_to_stop(rank)
        assert "Stopped early" in first.communicate()[1]
    assert (len(everyone), any(map(processes.is_alive, everyone))) == (3, False)

    place = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    torchrun = [sys.executable, "-m", "tests.support.torchrun", *place, "--no-python"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    printed = subprocess.run(
        [*torchrun, *command], cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True
    ).stdout
    assert printed.decode() == f"{out / 'best'}\n"
    unbroken = runner(recipe | {"training": recipe["training"] | {"accumulation": 2}}).all(Saved)
    assert Checkpoint(out / "best").manifest.sha256[WEIGHTS] == [s for s in unbroken if s.best][-1].weights_sha256
    assert "from update 0" not in (out / "attempt-2" / "log.txt").read_text()
    assert len(list(out.glob("attempt-*/checkpoints/*"))) == 3 + unbroken[-1].averaged  # of ten: 50, 90 and 100
