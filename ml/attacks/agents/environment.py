"""The environment in which both agents learn, and its rewards.

An episode visits the tokens of one source from left to right. After each action, a discriminator says how plausible
the source still is. The episode ends early if that is too little: the agent is caught. Otherwise the victim translates
the changed source, and the change in BLEU gives a final reward. Plausibility and BLEU both go from 0 to 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from tolmach.ml.attacks.agents.settings import ActorCritic, AgentMethod
from tolmach.ml.attacks.evaluator import Similarity
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.attacks.vocabulary import TokenizedSentence
from tolmach.ml.data.corpora.corpus import Example

Rows = list[int]  # the indices of some of a batch's sentences


@dataclass(frozen=True)
class TrainingPair:
    """An example that an agent learns on, with both sides tokenised."""

    example: Example
    source: TokenizedSentence
    target: list[int]


class Rollout(Protocol):
    """An agent on its way through a batch of sentences, which keeps the changes made so far."""

    positions: list[list[int]]  # for each sentence, the positions of the tokens that it visits

    def act(self, rows: Rows, step: int) -> Rows:
        """Take an action on token number `step` of each of these sentences. Return those that have changed."""


@dataclass
class Episode:
    """What an agent has earned on one sentence."""

    rewards: list[float] = field(default_factory=list)  # one for each step that it lived
    caught: bool = False
    achievement: float = 0.0  # see `Rewards.achievement`


@dataclass(frozen=True)
class Rewards:
    """What an agent earns, whether it replaces tokens or shifts embeddings, and whether it attacks or improves."""

    method: AgentMethod

    def is_caught(self, plausibility: float) -> bool:
        """Return whether the discriminator doubts the source so much that the episode ends."""
        return plausibility < self.method.discriminator.caught_below

    def step_reward(self, plausibility: float, edited: bool) -> float:
        """Return the reward of one step: a penalty if the agent is caught, and otherwise a reward for surviving."""
        method = self.method
        if self.is_caught(plausibility):
            return -1.0 if isinstance(method, ActorCritic) else -method.final_reward * (1 - plausibility)
        edit_cost = method.edit_cost if edited and isinstance(method, ActorCritic) else 0
        return method.survival_reward * plausibility - edit_cost

    def achievement(self, clean_bleu: float, bleu: float) -> float:
        """Return how far BLEU has moved towards the goal, from -1 to 1. `final_reward` multiplies this."""
        if self.method.goal == "improve" and not isinstance(self.method, ActorCritic):
            return bleu - clean_bleu
        relative_decrease = max((clean_bleu - bleu) / clean_bleu, -1.0) if clean_bleu else 0.0
        return relative_decrease if self.method.goal == "attack" else -relative_decrease


@dataclass(frozen=True)
class Environment:
    """The victim, the sentences to practise on, and the rules of the game."""

    victim: Victim
    near_vocabulary: NearVocabulary
    pairs: Sequence[TrainingPair]
    rewards: Rewards
    sentence_bleu: Similarity

    def sample(self, count: int, random: Random) -> list[TrainingPair]:
        """Draw pairs with replacement, so that the data has no end and a checkpoint needs no place in it."""
        return random.choices(self.pairs, k=count)

    def play(
        self,
        pairs: Sequence[TrainingPair],
        rollout: Rollout,
        plausibility: Callable[[Rows], list[float]],
        translate: Callable[[Rows], tuple[list[str], list[str]]],
    ) -> list[Episode]:
        """Play an episode on each pair, and return what each has earned.

        `plausibility` asks the discriminator about some sentences as the rollout now has them. `translate` returns
        their translations before the rollout and after it, and is called once, for all that were changed and survived.
        """
        episodes = [Episode() for _ in pairs]
        plausibilities: dict[int, float] = {}
        edited: set[int] = set()
        for step in range(max(map(len, rollout.positions))):
            live = [row for row in _rows_with_step(rollout, step) if not episodes[row].caught]
            if not live:
                break
            changed = rollout.act(live, step)
            edited.update(changed)
            # A sentence that has not changed keeps its plausibility.
            if to_judge := live if step == 0 else changed:
                plausibilities.update(zip(to_judge, plausibility(to_judge), strict=True))
            self.victim.heartbeat()
            for row in live:
                episodes[row].rewards.append(self.rewards.step_reward(plausibilities[row], row in changed))
                episodes[row].caught = self.rewards.is_caught(plausibilities[row])

        survivors = [row for row in sorted(edited) if not episodes[row].caught]
        clean_outputs, attacked_outputs = translate(survivors)
        for row, clean_output, attacked_output in zip(survivors, clean_outputs, attacked_outputs, strict=True):
            episode, references = episodes[row], pairs[row].example.references
            clean_bleu = self.sentence_bleu(clean_output, references)
            episode.achievement = self.rewards.achievement(clean_bleu, self.sentence_bleu(attacked_output, references))
            episode.rewards[-1] += self.rewards.method.final_reward * episode.achievement
        return episodes


def roll_out(rollout: Rollout) -> None:
    """Let the agent act on every token, with no discriminator to stop it and no rewards."""
    for step in range(max(map(len, rollout.positions), default=0)):
        rollout.act(_rows_with_step(rollout, step), step)


def episode_statistics(episodes: Sequence[Episode]) -> dict[str, float]:
    """Return the mean reward, the survivors' mean achievement and the share that was caught, for the curves."""
    survivors = [episode for episode in episodes if not episode.caught]
    return {
        "reward": sum(sum(episode.rewards) for episode in episodes) / len(episodes),
        # The reward for surviving grows with the length and can hide the achievement, so that has its own curve.
        "achievement": sum(episode.achievement for episode in survivors) / max(len(survivors), 1),
        "caught": 1 - len(survivors) / len(episodes),
    }


def _rows_with_step(rollout: Rollout, step: int) -> Rows:
    """Return the sentences that are long enough to have this step."""
    return [row for row, positions in enumerate(rollout.positions) if step < len(positions)]
