"""From a method of attack in a recipe to the `Perturber` that carries it out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tolmach.ml.attacks.agents.attacker import Attacker, AttackerPerturber
from tolmach.ml.attacks.agents.learner import read_agent_weights
from tolmach.ml.attacks.agents.rephraser import Rephraser
from tolmach.ml.attacks.agents.settings import ActorCritic
from tolmach.ml.attacks.compatibility import read_agent_method
from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient
from tolmach.ml.attacks.gradient import GradientPerturber
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.noise import NoisePerturber
from tolmach.ml.attacks.perturbation import Perturber
from tolmach.ml.attacks.settings import GradientSearch, Noise, RandomSubstitution
from tolmach.ml.attacks.substitution import RandomPerturber
from tolmach.ml.attacks.vocabulary import EditableVocabulary
from tolmach.ml.data.batches.split import VOCABULARY_PAIRS
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.nn.network import TextNetwork, autoregressive
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint


@dataclass(frozen=True)
class PerturberFactory:
    """Makes the perturbers for one model. They share a near vocabulary, which is built when one first needs it."""

    network: TextNetwork
    subwords: EditableVocabulary
    language: str  # of the model's sources
    source_texts: Callable[[], Iterable[str]]  # whose tokens may replace each other
    heartbeat: Callable[[], None]
    agent_tokens: frozenset[int] = frozenset()  # further such tokens, which a trained agent has learned with

    @cached_property
    def near_vocabulary(self) -> NearVocabulary:
        """The neighbours of each source token, by the network's embeddings as they are on first use."""
        tokens = self.subwords.editable_tokens_in(self.source_texts()) | self.agent_tokens
        return NearVocabulary.build(self.network.source_embedding_matrix(), self.subwords, tokens)

    def perturber(self, method: Noise | RandomSubstitution | GradientSearch | Attacker) -> Perturber:
        """Return the perturber for a method's settings, or for a trained attacker."""
        match method:
            case Noise():
                return NoisePerturber(method, self.subwords.tokenizer, self.language)
            case RandomSubstitution():
                return RandomPerturber(method, self.near_vocabulary)
            case GradientSearch():
                return self.gradient_perturber(method)
            case Attacker():
                return AttackerPerturber(method, self.near_vocabulary)

    def gradient_perturber(self, method: GradientSearch) -> GradientPerturber:
        """Return the gradient search, which can also give its results for each smaller number of edits."""
        embedding_gradient = EmbeddingGradient(autoregressive(self.network))
        return GradientPerturber(method, embedding_gradient, self.near_vocabulary, self.heartbeat)

    def with_agent(
        self, stored: Checkpoint, victim: ModelCheckpoint
    ) -> tuple["PerturberFactory", Attacker | Rephraser]:
        """Load the agent that an earlier job has trained, perhaps on another version of the victim.

        Return a factory whose near vocabulary also has the tokens that the agent has learned with, and the agent.
        """
        method = read_agent_method(stored, victim)
        weights, agent_tokens = read_agent_weights(stored)
        embeddings = self.network.source_embedding_matrix()
        agent: Attacker | Rephraser
        if isinstance(method, ActorCritic):
            agent = Attacker.from_weights(method, weights)
        else:
            agent = Rephraser(method, model_width=embeddings.size(1))
            agent.load_state_dict(weights)
        return replace(self, agent_tokens=agent_tokens), agent.to(embeddings.device).eval()


def sampled_sources(corpus: Corpus, heartbeat: Callable[[], None]) -> Iterator[str]:
    """Yield evenly spaced sources of a corpus, at most as many as a vocabulary is learned from."""
    stride = len(corpus) // VOCABULARY_PAIRS + 1
    for n, example in enumerate(corpus):
        heartbeat()
        if n % stride == 0:
            yield example.source
