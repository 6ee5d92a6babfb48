"""Toy victims with a known weak spot. They read the phrasebook, and know each sentence's translation by heart."""

import threading
from dataclasses import dataclass
from functools import cache

import torch

from tests.support import toys
from tests.support.toys import learn_subwords
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.attacks.agents.environment import Environment, Rewards, TrainingPair
from tolmach.ml.attacks.agents.loop import AgentLoop
from tolmach.ml.attacks.agents.progress import AgentProgress
from tolmach.ml.attacks.evaluator import similarity
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.vocabulary import SubwordVocabulary
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.families.transformer.settings import TransformerSettings
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup

EXAMPLES = [Example(line, *pair) for line, pair in enumerate(pairs(300), 1)]


@cache
def pieces():
    return SubwordVocabulary(learn_subwords((text for pair in pairs(300) for text in pair), 800))


def token(word):
    (only, _end) = pieces().tokenizer.encode(word)
    return only


def network(width=16):
    torch.manual_seed(0)
    settings = TransformerSettings(**toys.MODEL | {"width": width}).filled()
    return Transformer(settings, len(pieces().stems)).eval().requires_grad_(False)


def near(model):
    return NearVocabulary.of(
        model.source_embedding_matrix(), pieces(), pieces().seen_in(example.source for example in EXAMPLES)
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
        found = []
        for text, shift in zip(texts, shifts, strict=True):
            ids = pieces().tokenizer.encode(text)
            found.append(str(self.of_shift(ids, torch.zeros(len(ids), 1) if shift is None else shift)))
        return found


def environment(victim, method, examples=EXAMPLES):
    own = [TrainingPair(e, pieces().segment(e.source), pieces().tokenizer.encode(e.target)) for e in examples]
    quality = (lambda output, _: float(output)) if isinstance(victim, Toy) else similarity("bleu")
    return Environment(victim, near(victim.network), own, Rewards(method), quality)


def recipe(method, **training):
    fields = {"method": method, "data": {"train": "a", "test": "b"}, "training": training}
    return RECIPE.validate_python({"kind": "attack", "model": "toy", **fields})


class _NoSaver:
    step = float("inf")

    def due(self, progress):
        return False

    def save(self, progress):
        pass


def train(learner_class, victim, attack, examples=EXAMPLES):
    """The learner, its progress and its events."""
    world, progress, events = environment(victim, attack.method, examples), AgentProgress(), []
    torch.manual_seed(0)
    learner = learner_class(attack.method, world, ProcessGroup())
    loop = AgentLoop(learner, world, attack, attack.method.discriminator, _NoSaver(), events.append, ProcessGroup())
    assert loop.run(progress, Clock(ProcessGroup(), threading.Event(), 0))
    return learner, progress, events
