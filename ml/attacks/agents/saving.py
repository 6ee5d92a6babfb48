"""An agent's checkpoints. They are laid out like a model's, and hold the tokenizer of the model it learned on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from tolmach.ml.attacks.agents.learner import AgentTrainer
from tolmach.ml.attacks.agents.optimizer import nested, within
from tolmach.ml.attacks.agents.progress import AgentProgress
from tolmach.ml.core.errors import InputError
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.training.checkpoints.checkpoint import (
    PROGRESS,
    TRAINER,
    WEIGHTS,
    Checkpoint,
    CheckpointMetadata,
    new_checkpoint,
)
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.distributed.process_group import ProcessGroup

AGENT, KNOWN = "agent", "known_tokens"  # within the file of weights


@dataclass
class AgentSaver:
    learner: AgentTrainer
    checkpoint_manager: CheckpointManager  # only the leader's holds anything
    recipe: AttackRecipe
    victim: ModelCheckpoint
    known: Sequence[int]  # the tokens of its near vocabulary
    process_group: ProcessGroup
    step: int = 0  # of the last checkpoint
    seconds: float = 0.0

    def due(self, progress: AgentProgress) -> bool:
        settings = self.recipe.training
        by_updates = bool(settings.checkpoint_every and progress.step % settings.checkpoint_every == 0)
        by_time = progress.seconds - self.seconds >= 60 * settings.checkpoint_minutes
        return progress.step > self.step and (by_updates or by_time)

    def save(self, progress: AgentProgress) -> None:
        self.step, self.seconds = progress.step, progress.seconds
        self.process_group.run_on_main(lambda: self._store(progress))

    def restore(self, path: str) -> AgentProgress:
        checkpoint = Checkpoint(self.checkpoint_manager.folder / path)
        tensors = load_file(checkpoint.verified(TRAINER))
        for name, part in self.learner.parts.items():
            part.load_state_dict(within(name, tensors))
        progress = AgentProgress.model_validate_json(checkpoint.verified(PROGRESS).read_bytes())
        self.step, self.seconds = progress.step, progress.seconds
        return progress

    def _store(self, progress: AgentProgress) -> None:
        weights = self.learner.agent.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise diverged(progress.step)
        # Rewards against different discriminators cannot be compared, so only the last is scored, and is the best.
        metadata = CheckpointMetadata(step=progress.step)
        if progress.stop_reason:
            metadata = CheckpointMetadata(step=progress.step, metric="reward", score=progress.reward)
        path, tokenizer = self.checkpoint_manager.new_path(metadata), self.victim.tokenizer()
        languages, parts = self.victim.manifest.languages, self.learner.parts.items()
        with new_checkpoint(
            self.checkpoint_manager.folder / path, self.recipe, tokenizer, languages, metadata
        ) as draft:
            _write(nested(AGENT, weights) | {KNOWN: torch.tensor(self.known)}, draft / WEIGHTS)
            _write({k: v for name, part in parts for k, v in nested(name, part.state_dict()).items()}, draft / TRAINER)
            (draft / PROGRESS).write_text(progress.model_dump_json(indent=2))
        self.checkpoint_manager.add(path)


def diverged(step: int) -> InputError:
    return InputError(f"The agent's training diverged at update {step:,}. Lower method.learning_rate.")


def _write(tensors: Mapping[str, Tensor], path: Path) -> None:
    # Copies, because on a GPU a GRU's weights share one buffer.
    save_file({name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}, path)
