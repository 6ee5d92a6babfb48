"""From a method in a recipe to what carries it out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from safetensors.torch import load_file

from tolmach.ml.attacks.agents.attacker import Attacker, AttackerPerturber
from tolmach.ml.attacks.agents.optimizer import within
from tolmach.ml.attacks.agents.rephraser import Rephraser
from tolmach.ml.attacks.agents.saving import AGENT, KNOWN
from tolmach.ml.attacks.agents.settings import ActorCritic
from tolmach.ml.attacks.compatibility import read_agent_method
from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient
from tolmach.ml.attacks.gradient import GradientPerturber
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.noise import NoisePerturber
from tolmach.ml.attacks.perturbation import Perturber
from tolmach.ml.attacks.settings import GradientSearch, Noise, RandomSubstitution
from tolmach.ml.attacks.substitution import RandomPerturber
from tolmach.ml.attacks.vocabulary import SubwordVocabulary
from tolmach.ml.data.batches.split import VOCABULARY_PAIRS
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.nn.network import TextNetwork, autoregressive
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint


def sampled_sources(corpus: Corpus, heartbeat: Callable[[], None]) -> Iterator[str]:
    for n, example in enumerate(corpus):
        heartbeat()
        if n % (len(corpus) // VOCABULARY_PAIRS + 1) == 0:
            yield example.source


@dataclass(frozen=True)
class PerturberFactory:
    """What the methods need to know of a model."""

    network: TextNetwork
    pieces: SubwordVocabulary
    language: str  # of its sources
    source_texts: Callable[[], Iterable[str]]  # whose tokens may stand in for each other
    heartbeat: Callable[[], None]
    known: frozenset[int] = frozenset()  # further such tokens

    @cached_property
    def near(self) -> NearVocabulary:
        seen = self.pieces.seen_in(self.source_texts()) | self.known
        return NearVocabulary.of(self.network.source_embedding_matrix(), self.pieces, seen)

    def perturber(self, method: Noise | RandomSubstitution | GradientSearch | Attacker) -> Perturber:
        match method:
            case Noise():
                return NoisePerturber(method, self.pieces.tokenizer, self.language)
            case RandomSubstitution():
                return RandomPerturber(method, self.near)
            case GradientSearch():
                return self.gradient(method)
            case Attacker():
                return AttackerPerturber(method, self.near)

    def gradient(self, method: GradientSearch) -> GradientPerturber:
        return GradientPerturber(method, EmbeddingGradient(autoregressive(self.network)), self.near, self.heartbeat)

    def with_agent(
        self, stored: Checkpoint, victim: ModelCheckpoint
    ) -> tuple["PerturberFactory", Attacker | Rephraser]:
        """One that an earlier job has trained, perhaps on another version of the model. It brings its words along."""
        method, rows = read_agent_method(stored, victim), self.network.source_embedding_matrix()
        tensors = load_file(stored.verified(WEIGHTS))
        toolkit, weights = replace(self, known=frozenset(tensors[KNOWN].tolist())), within(AGENT, tensors)
        if isinstance(method, ActorCritic):
            return toolkit, Attacker.stored(method, weights).to(rows.device)
        rephraser = Rephraser(method, rows.size(1))
        rephraser.load_state_dict(weights)
        return toolkit, rephraser.to(rows.device).eval()
