"""An agent and its discriminator, trained in turns. Every process of a team runs this, and takes the same turns."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from random import Random
from statistics import fmean

import torch

from tolmach.ml.attacks.agents.environment import Environment, TrainingPair
from tolmach.ml.attacks.agents.learner import AgentTrainer, DiscriminatorScores
from tolmach.ml.attacks.agents.progress import AgentProgress
from tolmach.ml.attacks.agents.saving import AgentSaver, diverged
from tolmach.ml.attacks.agents.settings import DiscriminatorSettings
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Measured, Progressed, Report
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.monitor import UPDATES_PER_POINT

STEPS_PER_TEST, TEST_BATCHES = 10, 5  # of the discriminator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AgentLoop:
    learner: AgentTrainer
    environment: Environment
    recipe: AttackRecipe
    rounds: DiscriminatorSettings
    saver: AgentSaver
    report: Report
    process_group: ProcessGroup

    def run(self, progress: AgentProgress, clock: Clock) -> bool:
        """Train to the end, and return True, or until a stop. Either way, the last update is in a checkpoint."""
        while not progress.stop_reason and not clock.must_stop():
            if progress.round_due(self.rounds):
                self._discriminate(progress)
            else:
                self._update(progress, clock)
            if progress.stop_reason or self.saver.due(progress):
                self.saver.save(progress)
        if progress.step > self.saver.step:
            self.saver.save(progress)
        return progress.stop_reason is not None

    def _update(self, progress: AgentProgress, clock: Clock) -> None:
        random = self._seeded("update", progress.step)
        point = _means(self.process_group.gather(self.learner.learn(self._batch(random), progress.trust, random)))
        if not all(map(math.isfinite, point.values())):
            raise diverged(progress.step + 1)
        progress.unreported.append(point)
        progress.end_update(clock.tick(), self.recipe.training)
        if progress.stop_reason or progress.step % UPDATES_PER_POINT == 0:
            point, progress.unreported = _means(progress.unreported), []
            progress.reward = point["reward"]
            self._tell("train", progress.step, point | {"minutes": progress.seconds / 60})
        left = progress.seconds * (1 - progress.fraction) / progress.fraction
        self.report(Progressed(step=progress.step, fraction=progress.fraction, eta_seconds=left))

    def _discriminate(self, progress: AgentProgress) -> None:
        """One step of a round."""
        random = self._seeded("round", progress.rounds, progress.round_step)
        self.learner.train_discriminator(self._batch(random), random)
        self.environment.victim.heartbeat()
        progress.round_step += 1
        last = progress.round_step == self.rounds.max_steps
        if last or progress.round_step % STEPS_PER_TEST == 0:
            mine = [asdict(self.learner.test_discriminator(self._batch(random), random)) for _ in range(TEST_BATCHES)]
            detection = DiscriminatorScores(
                **_means([test for tests in self.process_group.gather(mine) for test in tests])
            )
            if last or detection.score > self.rounds.bound:
                point = {"accuracy": detection.accuracy, "trust": detection.score, "edit_rate": detection.edit_rate}
                self._tell("discriminator", progress.step, point | {"steps": progress.round_step})
                progress.end_round(detection, self.rounds)

    def _seeded(self, *moment: object) -> Random:
        """Chance is tied to the moment, so a resumed run is like an unbroken one."""
        random = Random(str((self.recipe.seed, self.process_group.rank, *moment)))
        torch.manual_seed(random.getrandbits(63))
        return random

    def _batch(self, random: Random) -> list[TrainingPair]:
        return self.environment.sample(resolved_value(self.recipe.training.batch_sentences), random)

    def _tell(self, prefix: str, step: int, point: dict[str, float]) -> None:
        log.info("Update %d, %s: %s", step, prefix, ", ".join(f"{name} {value:.3g}" for name, value in point.items()))
        self.report(Measured(step=step, values={f"{prefix}/{name}": value for name, value in point.items()}))


def _means(points: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(point[name] for point in points) for name in points[0]}
