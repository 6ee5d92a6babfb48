"""A greedy search for the edits that hurt most, guided by the gradient (Michel et al., 2019). It sees the reference.

Each round makes one edit in each sentence. The gradient estimates how much every allowed edit would raise the
adversarial loss, the most promising edits are tried on the model, and the one that raises it most is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient
from tolmach.ml.attacks.neighbours import NearVocabulary
from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.attacks.settings import GradientSearch
from tolmach.ml.attacks.vocabulary import TokenizedSentence
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.tokenizer import IdPair

_SENTENCES_PER_BATCH = 16


@dataclass(frozen=True)
class _EditedPair:
    """A pair under attack. Its source is tokenised afresh after each edit, so the model is asked about real text."""

    source: TokenizedSentence
    target: list[int]
    edited_spans: tuple[tuple[int, int], ...] = ()  # in the source's text
    queries: int = 0

    @property
    def ids(self) -> IdPair:
        return self.source.ids, self.target

    def open_positions(self) -> list[int]:
        """Return the positions of the editable tokens that overlap no earlier edit."""
        return [position for position, span in self.source.spans.items() if not self._overlaps_edit(*span)]

    def _overlaps_edit(self, start: int, end: int) -> bool:
        return any(edit_start < end and start < edit_end for edit_start, edit_end in self.edited_spans)


class _Edit(NamedTuple):
    """One token's replacement. Edits sort by their gain."""

    gain: float  # the rise of the adversarial loss, to first order
    position: int
    spelling: str


class GradientPerturber:
    """A `Perturber` that makes the edits to which the model's own gradient points."""

    def __init__(
        self,
        settings: GradientSearch,
        embedding_gradient: EmbeddingGradient,
        near_vocabulary: NearVocabulary,
        heartbeat: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._embedding_gradient = embedding_gradient
        self._neighbours = near_vocabulary.neighbours
        self._subwords = near_vocabulary.subwords
        self._heartbeat = heartbeat
        self._is_editable = torch.tensor([bool(spelling) for spelling in self._subwords.spellings])  # [vocabulary]
        self._starts_word = torch.tensor(self._subwords.starts_word)  # [vocabulary]

    def __call__(self, examples: Sequence[Example], seed: int) -> list[Perturbed]:
        return self.perturb_by_budget(examples)[-1]

    def perturb_by_budget(self, examples: Sequence[Example]) -> list[list[Perturbed]]:
        """Return the sources after no edit, after one, and so on up to `max_edits`. One search finds them all."""
        by_budget: list[list[Perturbed]] = [[] for _ in range(self._settings.max_edits + 1)]
        embeddings = self._embedding_gradient.source_embeddings()
        for start in range(0, len(examples), _SENTENCES_PER_BATCH):
            pairs = [self._unedited(example) for example in examples[start : start + _SENTENCES_PER_BATCH]]
            for budget, perturbed in enumerate(by_budget):
                if budget > 0:
                    pairs = self._edit_each_once(pairs, embeddings)
                perturbed += [Perturbed(pair.source.text, len(pair.edited_spans), pair.queries) for pair in pairs]
                self._heartbeat()
        return by_budget

    def _unedited(self, example: Example) -> _EditedPair:
        tokenizer = self._subwords.tokenizer
        target = tokenizer.encode_target(example.target)[: tokenizer.max_output_tokens]
        return _EditedPair(self._subwords.tokenize(example.source), target)

    def _edit_each_once(self, pairs: list[_EditedPair], embeddings: Tensor) -> list[_EditedPair]:
        """Return the pairs, each with its most harmful next edit. One that has no token left to edit stays as it is."""
        editable = [n for n, pair in enumerate(pairs) if pair.open_positions()]
        gradients = self._embedding_gradient.gradients([pairs[n].ids for n in editable])
        shortlists = [
            self._shortlist(pairs[n], gradient, embeddings) for n, gradient in zip(editable, gradients, strict=True)
        ]
        # A shortlist of one needs no trial. All the others are tried on the model in one call.
        to_verify = [candidate.ids for shortlist in shortlists if len(shortlist) > 1 for candidate in shortlist]
        all_losses = iter(self._embedding_gradient.losses(to_verify))
        edited = list(pairs)
        for n, shortlist in zip(editable, shortlists, strict=True):
            queries = pairs[n].queries + 1  # for the gradient
            if len(shortlist) > 1:
                losses = list(islice(all_losses, len(shortlist)))
                best = shortlist[losses.index(max(losses))]
                queries += len(shortlist)
            else:
                best = shortlist[0] if shortlist else pairs[n]
            edited[n] = replace(best, queries=queries)
        return edited

    def _shortlist(self, pair: _EditedPair, gradient: Tensor, embeddings: Tensor) -> list[_EditedPair]:
        """Return the pair with each of its `verify` most promising edits, unless that makes the source too long."""
        edits = sorted(self._allowed_edits(pair, gradient, embeddings), reverse=True)[: self._settings.verify]
        candidates = [self._apply(edit, pair) for edit in edits]
        max_length = self._subwords.tokenizer.max_source_tokens
        return [candidate for candidate in candidates if len(candidate.source.ids) <= max_length]

    def _allowed_edits(self, pair: _EditedPair, gradient: Tensor, embeddings: Tensor) -> Iterator[_Edit]:
        """Yield the edits that the constraint allows, with their gains under the gradient, [source, width]."""
        if self._settings.direction == "sign":
            gradient = gradient.sign()
        elif self._settings.direction == "unit":
            gradient = nn.functional.normalize(gradient)
        positions = pair.open_positions()
        tokens = [pair.source.ids[position] for position in positions]
        replacements = self._replacements(tokens, gradient[positions], embeddings)
        for position, token, (spellings, vectors) in zip(positions, tokens, replacements, strict=True):
            differences = vectors - embeddings[token]  # [replacements, width]
            if self._settings.per_distance:
                differences = nn.functional.normalize(differences)
            gains = differences @ gradient[position]  # [replacements]
            for gain, spelling in zip(gains.tolist(), spellings, strict=True):
                yield _Edit(gain, position, spelling)
        self._heartbeat()

    def _replacements(self, tokens: list[int], gradients: Tensor, embeddings: Tensor) -> list[tuple[list[str], Tensor]]:
        """Return, for each token, the spellings that may replace it and their embeddings, [replacements, width]."""
        if self._settings.constraint == "typos":
            return [self._typos(token, embeddings) for token in tokens]
        if self._settings.constraint == "neighbours":
            replacements = [self._neighbours.get(token, []) for token in tokens]
        else:
            replacements = self._best_of_vocabulary(tokens, gradients, embeddings)
        return [([self._subwords.spellings[token] for token in ids], embeddings[ids]) for ids in replacements]

    def _typos(self, token: int, embeddings: Tensor) -> tuple[list[str], Tensor]:
        """Return a token's typos with an embedding for each: the mean of the subwords that it falls into."""
        tokenizer = self._subwords.tokenizer
        typos = self._subwords.typos(token)
        subword_ids = [tokenizer.encode(typo)[tokenizer.prefix_length : -1] for typo in typos]
        return typos, torch.stack([embeddings[ids].mean(0) for ids in subword_ids])

    def _best_of_vocabulary(self, tokens: list[int], gradients: Tensor, embeddings: Tensor) -> list[list[int]]:
        """Return each token's `verify` most promising replacements among all tokens.

        Products are expanded so that no difference of embeddings is formed, which could take a gigabyte for a token.
        """
        gains = gradients @ embeddings.T - (gradients * embeddings[tokens]).sum(1, keepdim=True)  # [tokens, vocabulary]
        if self._settings.per_distance:
            squares = embeddings.norm(dim=1).square()
            squared_distances = squares[tokens, None] + squares - 2 * embeddings[tokens] @ embeddings.T
            gains /= squared_distances.clamp(min=1e-12).sqrt()
        allowed = self._is_editable & (self._starts_word == self._starts_word[tokens, None])
        allowed[range(len(tokens)), tokens] = False
        best = gains.cpu().masked_fill(~allowed, -torch.inf).topk(min(self._settings.verify, len(embeddings)))
        return [ids[top_gains.isfinite()].tolist() for top_gains, ids in zip(best.values, best.indices, strict=True)]

    def _apply(self, edit: _Edit, pair: _EditedPair) -> _EditedPair:
        """Return the pair with the edit made, and with the spans of earlier edits moved to their new places."""
        start, end = pair.source.spans[edit.position]
        growth = len(edit.spelling) - (end - start)
        earlier = [(a + growth, b + growth) if a >= end else (a, b) for a, b in pair.edited_spans]
        source = self._subwords.tokenize(pair.source.with_edits({edit.position: edit.spelling}))
        return _EditedPair(source, pair.target, (*earlier, (start, start + len(edit.spelling))))
