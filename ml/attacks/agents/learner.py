"""What each turn of the training loop means for an agent: an update of its own, or a step of its discriminator.

The two learn in turns. A round of the discriminator's steps comes first, and again after every few of the agent's
updates. The discriminator's score at the end of a round is its trust, by which the agent weighs its loss.
"""

import logging
import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import torch
from pydantic import Field
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from tolmach.ml.attacks.agents.environment import Environment, TrainingPair
from tolmach.ml.attacks.agents.settings import AgentTraining, DiscriminatorSettings
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Measured, Progressed, Report
from tolmach.ml.training.checkpoints.checkpoint import TRAINER, WEIGHTS, Checkpoint, CheckpointMetadata
from tolmach.ml.training.checkpoints.trainer_state import with_prefix, without_prefix
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.loop import Learner
from tolmach.ml.training.monitor import UPDATES_PER_POINT
from tolmach.ml.training.progress import RunProgress

STEPS_PER_TEST = 10  # of the discriminator, within a round
BATCHES_PER_TEST = 5
# An agent that edits nothing also keeps the discriminator at chance. To have fooled it, it must edit this share of
# the sentences.
_MIN_EDITED_SHARE = 0.25
# In a checkpoint's file of weights: the prefix of the agent's own, and the name of its near vocabulary's tokens.
_AGENT, _KNOWN_TOKENS = "agent", "known_tokens"

log = logging.getLogger(__name__)


class Stateful(Protocol):
    """Anything whose state is a set of named tensors, such as a module."""

    def state_dict(self) -> Mapping[str, Tensor]:
        """Return the tensors by their names."""

    def load_state_dict(self, tensors: Mapping[str, Tensor], /) -> Any:
        """Restore what `state_dict` has returned."""


@dataclass(frozen=True)
class DiscriminatorScores:
    """How the discriminator does on fresh sentences, which the agent edits as it would once trained."""

    score: float  # the accuracy on text, or the contrast ratio on embeddings. Chance is 0.5.
    accuracy: float
    edit_rate: float  # the share of the tokens that the agent has edited
    edited_share: float  # the share of the sentences


class AgentTrainer(Protocol):
    """A method of reinforcement learning, with the agent and the discriminator that it trains."""

    @property
    def agent(self) -> nn.Module:
        """The network that is needed to use the agent once it is trained."""

    @property
    def stateful_parts(self) -> Mapping[str, Stateful]:
        """All that is needed to go on training, by the names under which checkpoints store it."""

    def train_agent(self, pairs: list[TrainingPair], trust: float, random: Random) -> dict[str, float]:
        """Play an episode on each pair, and learn from that. Return a value for each of the agent's curves."""

    def train_discriminator(self, pairs: list[TrainingPair], random: Random) -> None:
        """Take one step of the discriminator, on these sources as they are and as the agent edits them."""

    def test_discriminator(self, pairs: list[TrainingPair], random: Random) -> DiscriminatorScores:
        """Return how well the discriminator detects the agent's edits of these sources."""


class AgentProgress(RunProgress):
    """The progress of an agent's training, whose `step` counts only the agent's updates. Checkpoints store it."""

    rounds: int = 0  # that the discriminator has finished
    round_step: int = 0  # within the round that is under way
    trust: float = 0.5  # the discriminator's score after its last round
    fooled_rounds: int = 0  # in a row
    unreported: list[dict[str, float]] = Field(default_factory=list)  # of each update since the curves' last point
    reward: float = 0.0  # at that point

    def round_due(self, settings: DiscriminatorSettings) -> bool:
        """Return whether the next step is the discriminator's.

        No round comes near the end. It would teach the agent's favourite edits, and leave no time to find others.
        """
        if self.step < self.rounds * settings.every:
            return False
        if self.step == 0:
            return True
        updates_left = round(self.step / self.fraction) - self.step
        return updates_left >= settings.every

    def record_round(self, scores: DiscriminatorScores, settings: DiscriminatorSettings) -> None:
        """Count a finished round. The run has converged once the discriminator has been fooled in enough of them."""
        self.rounds += 1
        self.round_step = 0
        self.trust = scores.score
        was_fooled = scores.score < settings.converged_bound and scores.edited_share >= _MIN_EDITED_SHARE
        self.fooled_rounds = self.fooled_rounds + 1 if was_fooled else 0
        if self.fooled_rounds >= settings.patience:
            self.stop_reason = "converged"
            self.fraction = 1.0

    def record_update(self, seconds: float, budget: AgentTraining) -> None:
        """Count an update of the agent that has ended at `seconds`, and see how much of the budget is spent."""
        self.step += 1
        self.seconds = seconds
        spent_by_limit = {}
        if budget.max_updates:
            spent_by_limit["max_updates"] = self.step / budget.max_updates
        if budget.max_minutes:
            spent_by_limit["max_minutes"] = seconds / 60 / budget.max_minutes
        self.spend_budget(spent_by_limit)


class AgentBatch(NamedTuple):
    """The pairs of one turn of the loop, and the generator for all its further random choices."""

    pairs: list[TrainingPair]
    random: Random


@dataclass(frozen=True)
class AgentLearner(Learner[AgentProgress, AgentBatch]):
    """The `Learner` of an agent and its discriminator. Each process plays its own episodes."""

    trainer: AgentTrainer
    environment: Environment
    settings: AgentTraining
    discriminator_settings: DiscriminatorSettings
    seed: int
    process_group: ProcessGroup
    report: Report

    progress_class = AgentProgress

    def batches(self, progress: AgentProgress) -> Generator[AgentBatch]:
        while True:
            # All chance is tied to the point in the run, so a resumed run is like an unbroken one.
            is_round = progress.round_due(self.discriminator_settings)
            point = ("round", progress.rounds, progress.round_step) if is_round else ("update", progress.step)
            random = Random(str((self.seed, self.process_group.rank, *point)))
            torch.manual_seed(random.getrandbits(63))
            yield AgentBatch(self._sample(random), random)

    def update(self, batch: AgentBatch, progress: AgentProgress, clock: Clock) -> None:
        if progress.round_due(self.discriminator_settings):
            self._update_discriminator(batch, progress)
        else:
            self._update_agent(batch, progress, clock)

    def validation_due(self, progress: AgentProgress) -> bool:
        # Rewards against different discriminators cannot be compared, so only the last checkpoint gets a score.
        return progress.stop_reason is not None

    def validate(self, progress: AgentProgress, clock: Clock) -> CheckpointMetadata:
        return CheckpointMetadata(step=progress.step, metric="reward", score=progress.reward)

    def checkpoint_due(self, progress: AgentProgress) -> bool:
        return progress.checkpoint_due(self.settings.checkpoint_every, self.settings.checkpoint_minutes)

    def save_state(self, folder: Path, step: int) -> None:
        weights = self.trainer.agent.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise _divergence_error(step)
        known_tokens = torch.tensor(sorted(self.environment.near_vocabulary.neighbours))
        _write_tensors(with_prefix(_AGENT, weights) | {_KNOWN_TOKENS: known_tokens}, folder / WEIGHTS)
        state: dict[str, Tensor] = {}
        for name, part in self.trainer.stateful_parts.items():
            state |= with_prefix(name, part.state_dict())
        _write_tensors(state, folder / TRAINER)

    def load_state(self, checkpoint: Checkpoint) -> None:
        state = load_file(checkpoint.verified(TRAINER))
        for name, part in self.trainer.stateful_parts.items():
            part.load_state_dict(without_prefix(name, state))

    def _update_agent(self, batch: AgentBatch, progress: AgentProgress, clock: Clock) -> None:
        local_values = self.trainer.train_agent(batch.pairs, progress.trust, batch.random)
        values = _means(self.process_group.gather(local_values))
        if not all(map(math.isfinite, values.values())):
            raise _divergence_error(progress.step + 1)
        progress.unreported.append(values)
        progress.record_update(clock.tick(), self.settings)
        if progress.stop_reason or progress.step % UPDATES_PER_POINT == 0:
            point = _means(progress.unreported)
            progress.unreported = []
            progress.reward = point["reward"]
            self._report_point("train", progress.step, point | {"minutes": progress.seconds / 60})
        self.report(Progressed(step=progress.step, fraction=progress.fraction, eta_seconds=progress.eta_seconds()))

    def _update_discriminator(self, batch: AgentBatch, progress: AgentProgress) -> None:
        """Take one step of a round. The round ends once the discriminator is good enough, or has had all its steps."""
        settings = self.discriminator_settings
        self.trainer.train_discriminator(batch.pairs, batch.random)
        self.environment.victim.heartbeat()
        progress.round_step += 1
        is_last_step = progress.round_step == settings.max_steps
        if not is_last_step and progress.round_step % STEPS_PER_TEST != 0:
            return
        scores = self._test_discriminator(batch.random)
        if is_last_step or scores.score > settings.bound:
            point = {
                "accuracy": scores.accuracy,
                "trust": scores.score,
                "edit_rate": scores.edit_rate,
                "steps": progress.round_step,
            }
            self._report_point("discriminator", progress.step, point)
            progress.record_round(scores, settings)

    def _test_discriminator(self, random: Random) -> DiscriminatorScores:
        """Return the discriminator's mean scores on a few fresh batches in every process."""
        local_tests = [self.trainer.test_discriminator(self._sample(random), random) for _ in range(BATCHES_PER_TEST)]
        all_tests = [asdict(test) for tests in self.process_group.gather(local_tests) for test in tests]
        return DiscriminatorScores(**_means(all_tests))

    def _sample(self, random: Random) -> list[TrainingPair]:
        return self.environment.sample(resolved_value(self.settings.batch_sentences), random)

    def _report_point(self, prefix: str, step: int, point: dict[str, float]) -> None:
        log.info("Update %d, %s: %s", step, prefix, ", ".join(f"{name} {value:.3g}" for name, value in point.items()))
        self.report(Measured(step=step, values={f"{prefix}/{name}": value for name, value in point.items()}))


def read_agent_weights(checkpoint: Checkpoint) -> tuple[dict[str, Tensor], frozenset[int]]:
    """Return the weights of the agent in a checkpoint, and the tokens of the near vocabulary that it learned with."""
    tensors = load_file(checkpoint.verified(WEIGHTS))
    return without_prefix(_AGENT, tensors), frozenset(tensors[_KNOWN_TOKENS].tolist())


def _write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    # Copies, because on a GPU a GRU's weights share one buffer.
    save_file({name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}, path)


def _means(points: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(point[name] for point in points) for name in points[0]}


def _divergence_error(update: int) -> InputError:
    return InputError(f"The agent's training diverged at update {update:,}. Lower method.learning_rate.")
