import shutil
from types import SimpleNamespace

import pytest

from tests.support import toys
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Pruned, Saved
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.tasks.train.recipe import TrainRecipe
from tolmach.ml.training.checkpoints.checkpoint import (
    MANIFEST,
    PROGRESS,
    TRAINER,
    WEIGHTS,
    CheckpointMetadata,
    new_checkpoint,
)
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.settings import CheckpointSettings


class ManagedRun:
    """A checkpoint manager, with a worker that deletes what it reports as pruned."""

    def __init__(self, folder, metric="bleu", **settings):
        self.folder, self.metric, self.step, self.best = folder, metric, 0, None
        self.settings = CheckpointSettings(**settings)
        self.restart()

    def restart(self):
        self.checkpoint_manager = CheckpointManager(self.folder, self.settings, self.obey)
        return self.checkpoint_manager.reopen([f"checkpoints/step-{step}" for step in range(1, self.step + 1)])

    def obey(self, event):
        if isinstance(event, Saved) and event.best:
            self.best = event.path
        elif isinstance(event, Pruned):
            self.best = event.best
            for path in event.dropped:
                shutil.rmtree(self.folder / path, ignore_errors=True)

    def save(self, *scores):
        for score in scores:
            self.step += 1
            metadata = CheckpointMetadata(step=self.step, metric=self.metric, score=score)
            path, languages = self.checkpoint_manager.new_path(metadata), LanguagePair(source="de", target="en")
            contents = TrainRecipe.model_validate(toys.recipe("m")), SimpleNamespace(model=b""), languages, metadata
            with new_checkpoint(self.folder / path, *contents) as draft:
                for name in (WEIGHTS, TRAINER, PROGRESS):
                    (draft / name).write_text(name)
            self.checkpoint_manager.add(path)

    def path(self, step):
        return self.folder / f"checkpoints/step-{step}"

    def steps(self):
        return [step for step in range(1, self.step + 1) if self.path(step).exists()]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("metric", "kept", "best"), [("bleu", [1, 3, 4, 6], 4), ("ter", [2, 3, 5, 6], 5)])
def test_the_best_three_and_the_newest_stay(tmp_path, metric, kept, best, restart):
    run = ManagedRun(tmp_path, metric, keep_last=1)
    for score in (5, 3, 4, 6, 1, None):
        run.save(score)
        if restart:
            assert run.restart() == f"checkpoints/step-{run.step}"
    assert (run.steps(), run.best) == (kept, f"checkpoints/step-{best}")


def test_on_a_tie_the_newer_wins(tmp_path):
    run = ManagedRun(tmp_path, keep_last=1, keep_best=1)
    run.save(5, 5, 1)
    assert (run.steps(), run.best) == ([2, 3], "checkpoints/step-2")


def test_the_next_best_takes_the_place_of_one_deleted_by_hand(tmp_path):
    run = ManagedRun(tmp_path, keep_last=1, keep_best=2)
    run.save(9, 5)
    shutil.rmtree(run.path(1))
    run.save(4, 1)
    assert (run.steps(), run.best) == ([2, 3, 4], "checkpoints/step-2")


@pytest.mark.parametrize("name", [WEIGHTS, TRAINER, PROGRESS, MANIFEST, "standing.json", "tokenizer.model"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, name):
    run = ManagedRun(tmp_path)
    run.save(1, None, 9)
    (run.path(3) / name).write_text("?")
    assert run.restart() == "checkpoints/step-2"
    assert (run.steps(), run.best) == ([1, 2], "checkpoints/step-1")


def test_an_old_best_needs_no_trainer_to_stay(tmp_path):
    run = ManagedRun(tmp_path)
    run.save(9, 1)
    (run.path(1) / TRAINER).unlink()
    assert (run.restart(), run.best) == ("checkpoints/step-2", "checkpoints/step-1")


def test_a_model_that_can_be_served_but_not_trained_on_is_left_alone(tmp_path):
    run = ManagedRun(tmp_path)
    run.save(9)
    (run.path(1) / TRAINER).unlink()
    with pytest.raises(InputError, match="step-1 can still be served"):
        run.restart()
    assert run.steps() == [1]


def test_a_newer_format_is_not_taken_for_damage(tmp_path):
    run = ManagedRun(tmp_path)
    run.save(1)
    (run.path(1) / MANIFEST).write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer release"):
        run.restart()
    assert run.steps() == [1]
