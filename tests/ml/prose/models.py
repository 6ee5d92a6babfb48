"""Stand-ins for a model, behind the real tokenizer and all that wraps it."""

from functools import cache
from random import Random

import numpy as np

from tests.support.subwords import learn_subwords
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.search.options import Candidate
from tolmach.ml.serving.prose.alignment import token_words
from tolmach.ml.serving.prose.glossary import Glossary
from tolmach.ml.serving.prose.options import TextOptions
from tolmach.ml.serving.prose.stand_ins import StandIns
from tolmach.ml.serving.prose.translating import ProseTranslator
from tolmach.ml.serving.translator import Translator
from tolmach.ml.text.symbols import CARRIERS, EOS


@cache
def tokenizer():
    return learn_subwords((text for pair in pairs(300) for text in pair), 700)


class Scripted:
    """`write` gives the hypotheses of a source, the best first. Attention is on words of the same first letter."""

    name = "scripted"

    def __init__(self, write=lambda source: [source], carries=False, limit=128, language="en"):
        self.write, self.read, self.searches = write, [], 0
        self.stand_ins = StandIns(tokenizer(), carries)
        self.prose = ProseTranslator(Translator(self, tokenizer(), 2), self.stand_ins, self.attention, language, limit)

    def __call__(self, *texts, glossary=None, **options):
        return self.prose.translate(texts, TextOptions(**options), glossary and Glossary(glossary.items()))

    def text(self, text, **options):
        return self(text, **options)[0].text

    def search(self, sources, bounds, options):
        self.searches += 1
        self.read += (texts := list(map(self.stand_ins.decode, sources)))
        return [[Candidate(self.ids(own), -0.1 * n) for n, own in enumerate(self.write(text), 1)] for text in texts]

    def ids(self, output):
        return output if isinstance(output, list) else self.stand_ins.encode(output)

    def attention(self, pairs):
        for n, (source, target) in enumerate(pairs):
            ours, theirs = (self.initials(ids) for ids in (target, source))
            weights = np.array([[a == b for b in theirs] for a in ours], np.float32) + 0.01
            yield n, (weights / weights.sum(axis=1, keepdims=True))[None]

    def initials(self, ids):
        words = self.stand_ins.decode(ids).replace(".", " .").split()
        return [
            words[row.argmax()][0].lower() if row.any() else "" for row in token_words(ids, words, tokenizer().pieces)
        ]


class Wild(Scripted):
    """Writes anything: bytes, carriers, stand-ins, tags and placeholders of its own, or nothing."""

    BITS = (
        "X1",
        "X2",
        "X9",
        "%s",
        "{name}",
        "<b>",
        "</i>",
        "&",
        "&amp;",
        "]]>",
        "😀",
        "\x01",
        "\ufffc",
        " ",
        ".",
        "%",
        "{",
    )

    def __init__(self, seed, carries):
        super().__init__(self.anything, carries, limit=40)
        self.random = Random(seed)

    def anything(self, _source):
        random, allowed = self.random, [n for n in range(len(tokenizer())) if n not in tokenizer().banned_ids]
        draws = [lambda: [random.choice(allowed)], lambda: [random.choice(CARRIERS)]]
        draws.append(lambda: tokenizer().encode(random.choice(self.BITS))[random.randrange(2) : -1])
        outputs = ([token for _ in range(random.randrange(12)) for token in random.choice(draws)()] for _ in range(3))
        return [[*ids, EOS] if random.random() < 0.9 or not ids else ids for ids in outputs]

    def attention(self, pairs):
        generator = np.random.default_rng(self.random.randrange(1000))
        for n, (source, target) in enumerate(pairs):
            yield n, generator.dirichlet([0.3] * len(source), (2, len(target))).astype(np.float32)
