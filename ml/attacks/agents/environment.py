"""The one environment. An episode visits a sentence's tokens from left to right, until its end or until caught."""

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


@dataclass(frozen=True)
class Rewards:
    """A plausibility is how sure the discriminator is that a source is real. It and BLEU go from 0 to 1."""

    method: AgentMethod

    def is_caught(self, plausibility: float) -> bool:
        return plausibility < self.method.discriminator.caught_below

    def of_step(self, plausibility: float, edited: bool) -> float:
        method = self.method
        if self.is_caught(plausibility):
            return -1.0 if isinstance(method, ActorCritic) else -method.final_reward * (1 - plausibility)
        cost = method.edit_cost if edited and isinstance(method, ActorCritic) else 0
        return method.survival_reward * plausibility - cost

    def achievement(self, clean_bleu: float, bleu: float) -> float:
        """The last step earns `final_reward` times this. It is negative for the opposite of the goal."""
        if self.method.goal == "improve" and not isinstance(self.method, ActorCritic):
            return bleu - clean_bleu
        decrease = max((clean_bleu - bleu) / clean_bleu, -1.0) if clean_bleu else 0.0
        return decrease if self.method.goal == "attack" else -decrease


Rows = list[int]  # sentences of a batch


@dataclass(frozen=True)
class TrainingPair:
    example: Example
    source: TokenizedSentence
    target: list[int]


class Rollout(Protocol):
    """An agent on its way through a batch of sentences."""

    places: list[list[int]]  # the positions that it visits in each

    def act(self, rows: Rows, step: int) -> Rows:
        """Returns those that it has changed."""


@dataclass
class Episode:
    rewards: list[float] = field(default_factory=list)  # one for each step that it lived
    caught: bool = False
    achievement: float = 0.0


@dataclass(frozen=True)
class Environment:
    victim: Victim
    near: NearVocabulary
    pairs: Sequence[TrainingPair]
    rewards: Rewards
    bleu: Similarity

    def sample(self, count: int, random: Random) -> list[TrainingPair]:
        """With replacement, so that there is no place in the data to keep, and no end of it."""
        return random.choices(self.pairs, k=count)

    def play(
        self,
        pairs: Sequence[TrainingPair],
        walk: Rollout,
        plausibility: Callable[[Rows], list[float]],
        translations: Callable[[Rows], tuple[list[str], list[str]]],
    ) -> list[Episode]:
        """`translations` are those before the walk and after it. They are asked for once, of all changed survivors."""
        episodes = [Episode() for _ in pairs]
        judged: dict[int, float] = {}
        edited: set[int] = set()
        for step in range(max(map(len, walk.places))):
            if not (
                live := [n for n, places in enumerate(walk.places) if step < len(places) and not episodes[n].caught]
            ):
                break
            edited.update(changed := walk.act(live, step))
            if due := changed if step else live:
                judged.update(zip(due, plausibility(due), strict=True))
            self.victim.heartbeat()
            for n in live:
                episodes[n].rewards.append(self.rewards.of_step(judged[n], n in changed))
                episodes[n].caught = self.rewards.is_caught(judged[n])
        survivors = [n for n in sorted(edited) if not episodes[n].caught]
        for n, *outputs in zip(survivors, *translations(survivors), strict=True):
            before, after = (self.bleu(output, pairs[n].example.references) for output in outputs)
            episodes[n].achievement = self.rewards.achievement(before, after)
            episodes[n].rewards[-1] += self.rewards.method.final_reward * episodes[n].achievement
        return episodes


def roll_out(walk: Rollout) -> None:
    for step in range(max(map(len, walk.places), default=0)):
        walk.act([n for n, places in enumerate(walk.places) if step < len(places)], step)


def curves(episodes: Sequence[Episode]) -> dict[str, float]:
    """The reward for surviving grows with the length and can hide the achievement, so that has its own curve."""
    survivors = [episode for episode in episodes if not episode.caught]
    return {
        "reward": sum(sum(episode.rewards) for episode in episodes) / len(episodes),
        "achievement": sum(episode.achievement for episode in survivors) / max(len(survivors), 1),
        "caught": 1 - len(survivors) / len(episodes),
    }
