"""Toy victims with a known weak spot. They read the phrasebook, and know each sentence's translation by heart."""

from dataclasses import dataclass
from functools import cache

import torch

from tests.support import toys
from tests.support.toys import learn_subwords
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.attacks.agents.environment import Environment, Rewards, TrainingPair
from tolmach.ml.attacks.agents.learner import AgentLearner, AgentProgress
from tolmach.ml.attacks.evaluator import similarity
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.vocabulary import EditableVocabulary
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.families.transformer.settings import TransformerSettings
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.loop import run_training

EXAMPLES = [Example(line, *pair) for line, pair in enumerate(pairs(300), 1)]


@cache
def subwords():
    return EditableVocabulary(learn_subwords((text for pair in pairs(300) for text in pair), 800))


def token(word):
    (only, _end) = subwords().tokenizer.encode(word)
    return only


def network(width=16):
    torch.manual_seed(0)
    settings = TransformerSettings(**toys.MODEL | {"width": width}).filled()
    return Transformer(settings, len(subwords().spellings)).eval().requires_grad_(False)


def near(model):
    return NearVocabulary.build(
        model.source_embedding_matrix(),
        subwords(),
        subwords().editable_tokens_in(example.source for example in EXAMPLES),
    )


@dataclass
class Toy:
    """Its output says how good it is, from 0 to 1, and `environment` takes that for its BLEU."""

    network: Transformer
    of_text: object = None
    of_shift: object = None

    def heartbeat(self):
        pass

    def translate(self, texts, clean=()):
        return [str(self.of_text(text)) for text in texts]

    def translate_shifted(self, texts, shifts):
        outputs = []
        for text, shift in zip(texts, shifts, strict=True):
            ids = subwords().tokenizer.encode(text)
            outputs.append(str(self.of_shift(ids, torch.zeros(len(ids), 1) if shift is None else shift)))
        return outputs


def environment(victim, method, examples=EXAMPLES):
    training_pairs = [
        TrainingPair(example, subwords().tokenize(example.source), subwords().tokenizer.encode(example.target))
        for example in examples
    ]
    quality = (lambda output, _: float(output)) if isinstance(victim, Toy) else similarity("bleu")
    return Environment(victim, near(victim.network), training_pairs, Rewards(method), quality)


def recipe(method, **training):
    fields = {"method": method, "data": {"train": "a", "test": "b"}, "training": training}
    return RECIPE.validate_python({"kind": "attack", "model": "toy", **fields})


class _NoSaver:
    process_group = ProcessGroup()

    def save(self, learner, progress, metadata=None):
        progress.saved = progress.now()


def train(trainer_class, victim, attack, examples=EXAMPLES):
    """Train an agent by an attack's recipe, and return its trainer, its progress and its events."""
    world, progress, events = environment(victim, attack.method, examples), AgentProgress(), []
    torch.manual_seed(0)
    trainer = trainer_class(attack.method, world, ProcessGroup())
    rounds = attack.method.discriminator
    learner = AgentLearner(trainer, world, attack.training, rounds, attack.seed, ProcessGroup(), events.append)
    assert run_training(learner, _NoSaver(), progress)
    return trainer, progress, events
