"""Stand-ins for a model, behind the real tokenizer and the whole pipeline."""

import string
from functools import cache
from random import Random

import numpy as np

from tests.support.toys import learn_subwords
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory import Entry
from tolmach.ml.data.tokenizers.special_ids import EOS, LEARNED_PLACEHOLDERS
from tolmach.ml.inference.options import TokenHypothesis
from tolmach.ml.inference.translator import Translator
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.output.alignment import token_word_matrix
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.sentences.alphabet import Alphabet
from tolmach.ml.translation.sentences.placeholders import PlaceholderTokens

READABLE = f"{string.ascii_letters}{string.digits}{string.punctuation}äöüÄÖÜßé€£„“”你好世界猫。！"


@cache
def tokenizer():
    return learn_subwords([*(text for pair in pairs(300) for text in pair), " ".join(READABLE)], 700)


class KeepsCase:
    """A truecaser that changes nothing."""

    only_case = None

    def truecase(self, words):
        return list(words), "usual"

    def recase(self, words, case, source):
        return list(words)


class Scripted:
    """A model whose outputs a test dictates.

    `write` gives the hypotheses of a source, the best first. Attention is on words of the same first letter.

    `read` gathers what the model was given. `reserved` says whether it has reserved placeholder tokens, or reads names
    such as X1.
    """

    name = "scripted"

    def __init__(
        self, write=lambda source: [source], reserved=False, limit=128, source="en", target="de", truecaser=None
    ):
        self.write, self.read, self.searches = write, [], 0
        self.placeholders = PlaceholderTokens(tokenizer(), reserved)
        self.pipeline = Pipeline(
            Translator(self, tokenizer(), 2),
            LanguagePair(source=source, target=target),
            self.placeholders,
            Alphabet(tokenizer()),
            truecaser or KeepsCase(),
            self.attention,
            limit,
        )

    def __call__(self, *texts, glossary=None, syntax=None, memory=None, **options):
        """`memory` maps sources to targets, or is a list of entries with the oldest first."""
        if memory is not None:
            memory = IndexedMemory(Entry(*entry) for entry in (memory.items() if isinstance(memory, dict) else memory))
        glossary, syntaxes = glossary and Glossary(glossary.items()), [syntax] * len(texts) if syntax else ()
        return self.pipeline.translate(texts, TextOptions(**options), glossary, syntaxes=syntaxes, memory=memory)

    def text(self, text, **options):
        return self(text, **options)[0].text

    def search(self, sources, bounds, options, guides=()):
        self.searches += 1
        texts = list(map(self.placeholders.decode, sources))
        self.read += texts
        return [
            [TokenHypothesis(self.ids(output), -0.1 * n) for n, output in enumerate(self.write(text), 1)]
            for text in texts
        ]

    def ids(self, output):
        return output if isinstance(output, list) else self.placeholders.encode(output)

    def attention(self, pairs):
        for n, (source, target) in enumerate(pairs):
            target_initials, source_initials = (self.initials(ids) for ids in (target, source))
            weights = np.array([[a == b for b in source_initials] for a in target_initials], np.float32) + 0.01
            yield n, (weights / weights.sum(axis=1, keepdims=True))[None]

    def initials(self, ids):
        words = self.placeholders.decode(ids).replace(".", " .").split()
        return [
            words[row.argmax()][0].lower() if row.any() else ""
            for row in token_word_matrix(ids, words, tokenizer().pieces)
        ]


def shouting(**settings):
    """Return a model that translates into capitals, so that a test sees what was translated and what was copied."""
    return Scripted(lambda source: [source.upper()], **settings)


class Wild(Scripted):
    """A model that writes anything: bytes, placeholder tokens, numbers, tags and syntax of its own, or nothing."""

    BITS = (
        *("X1", "X2", "X9", "%s", "%", "% d", "{name}", "{", "}", "'", "#", "\\", "$", "7", "42", "1."),
        *("<b>", "</i>", "<", ">", "&", "&amp;", "]]>", '"', "*", "**", "_", "`", "[", "](", ")", "|", "-", "!", "~"),
        *("😀", "\x01", "\ufffc", " ", " ", "."),
    )

    def __init__(self, seed, reserved, **settings):
        super().__init__(self.anything, reserved, limit=40, **settings)
        self.random = Random(seed)

    def anything(self, _source):
        random, allowed = self.random, [n for n in range(len(tokenizer())) if n not in tokenizer().banned_ids]
        draws = [lambda: [random.choice(allowed)], lambda: [random.choice(LEARNED_PLACEHOLDERS)]]
        draws.append(lambda: tokenizer().encode(random.choice(self.BITS))[random.randrange(2) : -1])
        outputs = ([token for _ in range(random.randrange(12)) for token in random.choice(draws)()] for _ in range(3))
        return [[*ids, EOS] if random.random() < 0.9 or not ids else ids for ids in outputs]

    def attention(self, pairs):
        generator = np.random.default_rng(self.random.randrange(1000))
        for n, (source, target) in enumerate(pairs):
            yield n, generator.dirichlet([0.3] * len(source), (2, len(target))).astype(np.float32)
