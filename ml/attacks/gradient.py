"""First-order search for the edits that hurt most (Michel et al., 2019). It sees the reference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.attacks.settings import GradientSearch
from tolmach.ml.attacks.vocabulary import TokenizedSentence, typos_of
from tolmach.ml.data.corpora.corpus import Example

_BATCH = 16  # sentences between signs of life


@dataclass(frozen=True)
class _Draft:
    """A sentence under attack. It is tokenised afresh after each edit, so the model is asked about real text."""

    sentence: TokenizedSentence
    target: list[int]
    edited: tuple[tuple[int, int], ...] = ()  # spans of its text
    queries: int = 0

    def open_places(self) -> list[int]:
        spans = self.sentence.spans.items()
        return [place for place, (a, b) in spans if all(b <= start or end <= a for start, end in self.edited)]


class GradientPerturber:
    def __init__(
        self, settings: GradientSearch, slope: EmbeddingGradient, near: NearVocabulary, heartbeat: Callable[[], None]
    ) -> None:
        self._settings, self._slope, self._near, self._pieces, self._pulse = (
            settings,
            slope,
            near,
            near.pieces,
            heartbeat,
        )
        self._is_text, self._starts_word = (
            torch.tensor(list(map(bool, near.pieces.stems))),
            torch.tensor(near.pieces.starts_word),
        )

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
        """To first order, how much J rises with each edit."""
        if self._settings.direction != "raw":
            gradient = gradient.sign() if self._settings.direction == "sign" else nn.functional.normalize(gradient)
        places = draft.open_places()
        tokens = [draft.sentence.ids[place] for place in places]
        for place, token, (stems, vectors) in zip(
            places, tokens, self._allowed(tokens, gradient[places], rows), strict=True
        ):
            moves = vectors - rows[token]  # [allowed, width]
            gains = (nn.functional.normalize(moves) if self._settings.per_distance else moves) @ gradient[place]
            yield from ((gain, place, stem) for gain, stem in zip(gains.tolist(), stems, strict=True))
        self._pulse()

    def _allowed(self, tokens: list[int], gradients: Tensor, rows: Tensor) -> list[tuple[list[str], Tensor]]:
        """What each token may become, and an embedding for each of those: [allowed, width]."""
        pieces, first = self._pieces, self._pieces.tokenizer.prefix_length
        if self._settings.constraint == "typos":  # one falls into several pieces, whose mean stands for it
            return [
                (typos, torch.stack([rows[pieces.tokenizer.encode(typo)[first:-1]].mean(0) for typo in typos]))
                for typos in (typos_of(token, pieces) for token in tokens)
            ]
        if self._settings.constraint == "neighbours":
            lists = [self._near.neighbours.get(token, []) for token in tokens]
        else:
            lists = self._shortlists(tokens, gradients, rows)
        return [([pieces.stems[other] for other in others], rows[others]) for others in lists]

    def _shortlists(self, tokens: list[int], gradients: Tensor, rows: Tensor) -> list[list[int]]:
        """The best of the whole vocabulary for each token, without a copy of its rows, which can be a gigabyte."""
        gains = gradients @ rows.T - (gradients * rows[tokens]).sum(1, keepdim=True)  # [tokens, vocabulary]
        if self._settings.per_distance:
            squares = rows.norm(dim=1).square()
            gains /= (squares[tokens, None] + squares - 2 * rows[tokens] @ rows.T).clamp(min=1e-12).sqrt()
        allowed = self._is_text & (self._starts_word == self._starts_word[tokens, None])
        allowed[range(len(tokens)), tokens] = False
        best = gains.cpu().masked_fill(~allowed, -torch.inf).topk(min(self._settings.verify, len(rows)))
        return [others[own.isfinite()].tolist() for own, others in zip(*best, strict=True)]

    def _with_edit(self, draft: _Draft, place: int, stem: str) -> _Draft:
        start, end = draft.sentence.spans[place]
        growth = len(stem) - (end - start)
        earlier = [(a + growth, b + growth) if a >= end else (a, b) for a, b in draft.edited]
        sentence = self._pieces.segment(draft.sentence.rewritten({place: stem}))
        return _Draft(sentence, draft.target, (*earlier, (start, start + len(stem))))
