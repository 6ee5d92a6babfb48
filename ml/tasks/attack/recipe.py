"""The recipe that attacks a model."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from tolmach.ml.attacks.agents.settings import ActorCritic, AgentMethod, AgentTraining
from tolmach.ml.attacks.settings import ReplayedAttack, Suite, TextMethod, TrainedAttacker
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import CorpusReference, Integer, ModelReference, Name, Settings, by_kind
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.table import SimilarityMetricName, TextMetricName
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, ResourceSettings

# Every way to attack a model.
Method = Suite | TextMethod | AgentMethod | ReplayedAttack


class AttackData(Settings):
    """The sentences of the attack."""

    test: CorpusReference
    """The corpus to attack, in either direction."""
    train: CorpusReference | None = None
    """The corpus on which an agent learns, for the methods that train one."""
    vocabulary: list[CorpusReference] = Field([], max_length=1000)
    """Further corpora whose tokens may stand in for others, beside those that the model has trained on."""


class AttackRecipe(JobRecipe):
    """Find how much a model's translations suffer from small changes to their sources."""

    kind: Literal["attack"]
    name: Name = "attack"
    """The job's name in the list of jobs."""
    model: ModelReference
    """The model to attack: `news`, `news:3` or `news@ID`."""
    method: Annotated[Method, by_kind(*get_args(Method))] = Suite()
    """How the sources are changed."""
    data: AttackData
    training: AgentTraining = AgentTraining()
    metrics: list[TextMetricName] = Field([], max_length=20)
    """Further metrics to score the clean and the attacked outputs by, beside BLEU and chrF."""
    similarity: SimilarityMetricName = "chrf"
    """The metric that compares single sentences, for `relative_decrease` and `success_rate`."""
    bleu_tokenizer: BleuTokenizer | None = None
    """The sacreBLEU tokenizer with which BLEU finds words. Automatic: from the target language."""
    search: SearchOptions = SearchOptions()
    seed: Integer = Field(1, ge=0, lt=2**32)
    """The seed of every random choice."""
    resources: ResourceSettings = ResourceSettings()

    @model_validator(mode="after")
    def _suits_method(self) -> Self:
        kind = self.method.kind
        learns = isinstance(self.method, AgentMethod)
        if self.search.judge:
            raise field_error(
                "An attack is on one model, so its search has no judge. Use another method of 'parallel'."
            )
        if learns and not self.data.train:
            raise field_error(f"The method {kind} learns, so it needs data.train.")
        if learns and self.data.train == self.data.test:
            raise field_error("An agent is tested on sentences that it has not seen. Give data.train another corpus.")
        if not learns and self.training != AgentTraining():
            raise field_error(f"The method {kind} does not learn. Leave 'training' out.")
        if self.resources.processes * self.resources.nodes > 1 and not isinstance(self.method, ActorCritic):
            raise field_error(f"The method {kind} has one process. Only actor_critic can use several.")
        return self

    def inputs(self) -> Iterator[JobInput]:
        yield JobInput("model", "model", self.model)
        yield JobInput("corpus", "data.test", self.data.test)
        if self.data.train:
            yield JobInput("corpus", "data.train", self.data.train)
        for index, name in enumerate(self.data.vocabulary):
            yield JobInput("corpus", f"data.vocabulary.{index}", name)
        yield from method_inputs(self.method, "method")


def method_inputs(method: Method | None, path: str, for_children: bool = False) -> Iterator[JobInput]:
    """Yield the earlier attack whose agent or sentences the method at this path reuses, if it reuses any."""
    if isinstance(method, TrainedAttacker | ReplayedAttack):
        yield JobInput("job", f"{path}.job", method.job, for_children=for_children)
