"""Training data without the pairs that cleaning drops, and the report of those."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.batches.split import Part, Split, Subset
from tolmach.ml.data.corpora.cleaning import Verdict, judge
from tolmach.ml.data.corpora.cleaning_settings import CleaningSettings
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.overlap import source_key
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

LISTED_EXAMPLES = 5
_SHOWN_CHARACTERS = 300
_MOST_ADDED_TOKENS = 32  # to a text's bytes: its end, a tag, or a pretrained model's prefix


class CleanSplit(Split):
    """Each corpus is judged by itself, so one that is listed twice counts twice."""

    def __init__(
        self,
        parts: Sequence[Part],
        valid: Sequence[Subset],
        held_out_pairs: int,
        seed: int,
        heartbeat: Callable[[], None],
        settings: CleaningSettings,
    ) -> None:
        super().__init__(parts, valid, held_out_pairs, seed, heartbeat)
        self._warnings: list[str] = []
        self._verdicts = np.zeros(self.train_size, np.uint8)
        if settings.enabled:
            self._judge(settings)
        self.dropped = int(np.count_nonzero(self._verdicts))
        self.train_size -= self.dropped
        every_rule_held = settings.enabled and not self._warnings  # a warning tells of one that was set aside
        self._has_no_overlap = every_rule_held and settings.overlap and not self.validates_on_training_pairs

    def count_learned(self, direction: LanguagePair, examples: Sequence[Example]) -> int:
        """Return how many of these validation examples have a source that the run also trains on."""
        if self._has_no_overlap:
            return 0
        keys = [source_key(example) for example in examples]
        learned = self.learned_keys(set(keys), direction)
        return sum(key in learned for key in keys)

    def _judge(self, settings: CleaningSettings) -> None:
        done = 0
        for number, examples in groupby(super().train(), key=lambda pair: pair[0]):
            part = self.parts[number]
            valid = [] if self.validates_on_training_pairs else self.valid_for(part)
            found = judge(part.name, (pair[1] for pair in examples), part.corpus.languages, valid, settings)
            if found.verdicts.all():
                rules = ", ".join(Verdict(verdict).rule for verdict in np.unique(found.verdicts))
                raise InputError(
                    f"Cleaning leaves no pair of {part.name!r} (rules: {rules}). Lower data.cleaning.max_share, "
                    "or turn those rules off."
                )
            self._verdicts[done : (done := done + len(found.verdicts))] = found.verdicts
            self._warnings += [warning for warning in found.warnings if warning not in self._warnings]

    def _judged(self) -> Iterator[tuple[tuple[int, Example], int]]:
        return zip(super().train(), self._verdicts.tobytes(), strict=True)

    def train(self) -> Iterator[tuple[int, Example]]:
        return (pair for pair, verdict in self._judged() if not verdict)

    def report(self, tokenizer: Tokenizer, max_length: int, encoded_pairs: int) -> dict[str, Any]:
        """Of the pairs that are left, encoding has kept `encoded_pairs` and found the others too long."""
        max_length = min(max_length, tokenizer.max_source_tokens)
        counts = Counter(dict(enumerate(np.bincount(self._verdicts).tolist())))
        counts[Verdict.TOO_LONG] = self.train_size - encoded_pairs
        examples: dict[int, list[dict[str, Any]]] = {verdict: [] for verdict in Verdict if verdict}

        def too_long(example: Example, part: Part) -> bool:
            if max(len(example.given.encode()), len(example.target.encode())) + _MOST_ADDED_TOKENS <= max_length:
                return False
            return max(map(len, part.encode(example, tokenizer))) > max_length

        for (number, example), verdict in self._judged() if encoded_pairs < len(self._verdicts) else ():
            part = self.parts[number]
            wanted = len(examples[Verdict.TOO_LONG]) < min(counts[Verdict.TOO_LONG], LISTED_EXAMPLES)
            if (verdict > Verdict.TOO_LONG or (wanted and not verdict)) and too_long(example, part):
                if verdict:
                    counts.update({verdict: -1, Verdict.TOO_LONG: 1})
                verdict = Verdict.TOO_LONG
            if verdict and len(examples[verdict]) < LISTED_EXAMPLES:
                texts = {"source": _shortened(example.given), "target": _shortened(example.target)}
                examples[verdict].append({"corpus": part.name, "line": example.line, **texts})
        return {
            "pairs": len(self._verdicts),
            "kept": encoded_pairs,
            "rules": {Verdict(own).rule: {"dropped": counts[own], "examples": examples[own]} for own in examples},
            "warnings": self._warnings,
        }


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
