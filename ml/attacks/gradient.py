"""First-order search for the edits that hurt most (Michel et al., 2019). It sees the reference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.attacks.pieces import Segmented
from tolmach.ml.attacks.slope import Slope
from tolmach.ml.attacks.typos import typos_of
from tolmach.ml.corpora.stored import Example
from tolmach.ml.recipes.attack_methods import GradientSearch

_BATCH = 16  # sentences between signs of life


@dataclass(frozen=True)
class _Draft:
    """A sentence under attack. It is tokenised afresh after each edit, so the model is asked about real text."""

    sentence: Segmented
    target: list[int]
    edited: tuple[tuple[int, int], ...] = ()  # spans of its text
    queries: int = 0

    def open_places(self) -> list[int]:
        spans = self.sentence.spans.items()
        return [place for place, (a, b) in spans if all(b <= start or end <= a for start, end in self.edited)]


class GradientPerturber:
    def __init__(self, settings: GradientSearch, slope: Slope, near: NearVocabulary, pulse: Callable[[], None]) -> None:
        self._settings, self._slope, self._near, self._pieces, self._pulse = settings, slope, near, near.pieces, pulse
        tokens = [token for token, stem in enumerate(self._pieces.stems) if stem]
        self._by_marker = {
            marker: [token for token in tokens if self._pieces.starts_word[token] == marker] for marker in (True, False)
        }

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        return self.by_budget(examples)[-1]

    def by_budget(self, examples: Sequence[Example]) -> list[list[Perturbed]]:
        """The examples after no edit, after one, and so on."""
        found: list[list[Perturbed]] = [[] for _ in range(self._settings.max_edits + 1)]
        rows = self._slope.rows()
        for start in range(0, len(examples), _BATCH):
            drafts = [self._first_draft(example) for example in examples[start : start + _BATCH]]
            for budget, so_far in enumerate(found):
                drafts = self._edit_each(drafts, rows) if budget else drafts
                so_far += [Perturbed(draft.sentence.text, len(draft.edited), draft.queries) for draft in drafts]
                self._pulse()
        return found

    def _first_draft(self, example: Example) -> _Draft:
        tokenizer = self._pieces.tokenizer
        target = tokenizer.encode_target(example.target)[: tokenizer.max_output_tokens]
        return _Draft(self._pieces.segment(example.source), target)

    def _edit_each(self, drafts: list[_Draft], rows: Tensor) -> list[_Draft]:
        editable = [n for n, draft in enumerate(drafts) if draft.open_places()]
        gradients = self._slope.gradients([(drafts[n].sentence.ids, drafts[n].target) for n in editable])
        options = {n: self._most_promising(drafts[n], g, rows) for n, g in zip(editable, gradients, strict=True)}
        in_doubt = [(d.sentence.ids, d.target) for some in options.values() if len(some) > 1 for d in some]
        values = iter(self._slope.values(in_doubt))
        edited = list(drafts)
        for n, some in options.items():
            checked = list(islice(values, len(some))) if len(some) > 1 else []
            best = some[checked.index(max(checked))] if checked else next(iter(some), drafts[n])
            edited[n] = replace(best, queries=drafts[n].queries + 1 + len(checked))
        return edited

    def _most_promising(self, draft: _Draft, gradient: Tensor, rows: Tensor) -> list[_Draft]:
        ranked = sorted(self._promises(draft, gradient, rows), reverse=True)[: self._settings.verify]
        edited = (self._with_edit(draft, place, stem) for _, place, stem in ranked)
        return [draft for draft in edited if len(draft.sentence.ids) <= self._pieces.tokenizer.max_source_tokens]

    def _promises(self, draft: _Draft, gradient: Tensor, rows: Tensor) -> Iterator[tuple[float, int, str]]:
        """To first order, how much J rises with the best few edits at each place."""
        if self._settings.direction != "raw":
            gradient = gradient.sign() if self._settings.direction == "sign" else nn.functional.normalize(gradient)
        for place in draft.open_places():
            stems, vectors = self._allowed(token := draft.sentence.ids[place], rows)
            moves = vectors - rows[token]  # [allowed, width]
            gains = (nn.functional.normalize(moves) if self._settings.per_distance else moves) @ gradient[place]
            best = gains.topk(min(self._settings.verify, len(stems)))
            yield from ((gain, place, stems[n]) for gain, n in zip(*map(Tensor.tolist, best), strict=True))

    def _allowed(self, token: int, rows: Tensor) -> tuple[list[str], Tensor]:
        """What the token may become, and an embedding for each: [allowed, width]."""
        pieces = self._pieces
        if self._settings.constraint == "typos":  # one falls into several pieces, whose mean stands for it
            typos, first = typos_of(token, pieces), pieces.tokenizer.prefix_length
            return typos, torch.stack([rows[pieces.tokenizer.encode(typo)[first:-1]].mean(0) for typo in typos])
        if self._settings.constraint == "neighbours":
            others = self._near.neighbours.get(token, [])
        else:
            others = [other for other in self._by_marker[pieces.starts_word[token]] if other != token]
        return [pieces.stems[other] for other in others], rows[others]

    def _with_edit(self, draft: _Draft, place: int, stem: str) -> _Draft:
        start, end = draft.sentence.spans[place]
        growth = len(stem) - (end - start)
        earlier = [(a + growth, b + growth) if a >= end else (a, b) for a, b in draft.edited]
        sentence = self._pieces.segment(draft.sentence.rewritten({place: stem}))
        return _Draft(sentence, draft.target, (*earlier, (start, start + len(stem))))
