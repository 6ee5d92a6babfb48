"""Steering a beam search towards a glossary's terms, and away from forbidden ones.

This is dynamic beam allocation (Post and Vilar, 2018). A hypothesis that has paid for an unlikely term would lose its
place to those that have not. So hypotheses are sorted into banks by how far they have come with their terms, and the
banks share the beam. The model thus chooses where a term goes and in which form, and its scores stay as they are.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor

from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.inference.guides import Guide, TokenIds

_MAX_COST = 40.0  # of a term, in nats. A model that finds one less likely than that has lost its way after it.
_REWARD = 10.0  # in nats, for a whole term. A hypothesis that is within one ranks in its bank with a share of that.
_FREE_TOKENS = 4  # of the model's own choice that are tried after each hypothesis


@dataclass(eq=False)
class _Node:
    """A beginning of some of a term's spellings."""

    children: dict[int, "_Node"] = field(default_factory=dict)
    share: float = 0  # of the shortest spelling that begins so; 1 at its end


def _trie(spellings: Iterable[TokenIds]) -> _Node:
    """Return the root of the tree that has each spelling as a path."""
    root = _Node()
    for spelling in spellings:
        node = root
        for depth, token in enumerate(spelling, 1):
            node = node.children.setdefault(token, _Node())
            node.share = max(node.share, depth / len(spelling))
    return root


class _Progress(NamedTuple):
    """How far a hypothesis has come with each distinct term of its sentence."""

    missing: tuple[int, ...]  # how often it has yet to write each
    nodes: tuple[_Node, ...]  # what it has just written of each; the root if nothing

    @property
    def share(self) -> float:
        """How much it has written of the term that it is within, or 0."""
        return max((node.share for node in self.nodes), default=0)


class _Hypothesis(NamedTuple):
    """A beam, or one of its continuations."""

    log_prob: float
    progress: _Progress
    parent: int = 0
    token: int = 0


class _BeamAllocation:
    """Shares out the beam of one sentence that has terms."""

    def __init__(self, terms: Sequence[tuple[TokenIds, ...]], beam_size: int) -> None:
        counts = Counter(terms)
        self._roots = tuple(map(_trie, counts))
        self._beam_size = beam_size
        self._num_terms = len(terms)
        self._most_finished = 0  # terms of any hypothesis that has ended
        self.beams: list[_Hypothesis | None] = [_Hypothesis(0, _Progress(tuple(counts.values()), self._roots))]
        self._chosen: dict[tuple[int, int], _Hypothesis] = {}

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Follow the search to its new beams. A place that holds no hypothesis becomes None."""
        self.beams = [self._chosen.get(choice) for choice in zip(parents, tokens, strict=True)]

    def term_tokens(self, beam: _Hypothesis) -> set[int]:
        """Return the tokens that would begin or continue a term that a beam lacks."""
        tokens = set[int]()
        for root, missing, node in zip(self._roots, *beam.progress, strict=True):
            if missing:
                tokens.update(root.children, node.children)
        return tokens

    def choose(self, options: dict[int, dict[int, float]]) -> Iterable[tuple[int, int]]:
        """Return the continuations that go on, as (beam, token). `options` has each beam's log-probabilities."""
        most_met = max([self._most_finished, *(self._num_met(beam) for beam in self.beams if beam)])
        candidates = [
            candidate
            for parent, beam in enumerate(self.beams)
            if beam
            for candidate in self._continuations(parent, beam, options[parent], most_met)
        ]
        chosen = self._allocate(candidates) if candidates else []
        ended = (self._num_met(hypothesis) for hypothesis in chosen if hypothesis.token == EOS)
        self._most_finished = max([self._most_finished, *ended])
        self._chosen = {(hypothesis.parent, hypothesis.token): hypothesis for hypothesis in chosen}
        return self._chosen

    def _continuations(
        self, parent: int, beam: _Hypothesis, log_probs: dict[int, float], most_met: int
    ) -> Iterator[_Hypothesis]:
        """Yield a beam's continuations. It may not end while another has more terms.

        A sentence that the model takes for complete either ends or is dropped, so that no term is tacked on to it.
        """
        is_complete = max(log_probs, key=log_probs.__getitem__) == EOS
        may_end = self._num_met(beam) == most_met
        for token, log_prob in log_probs.items():
            is_allowed = may_end if token == EOS else not (is_complete and any(beam.progress.missing))
            if is_allowed and log_prob > -math.inf:
                yield _Hypothesis(beam.log_prob + log_prob, self._after(beam.progress, token), parent, token)

    def _after(self, progress: _Progress, token: int) -> _Progress:
        """Return the progress after one more token. A term that is broken off counts for nothing."""
        missing, nodes = list(progress.missing), list(self._roots)
        for n, (root, node) in enumerate(zip(self._roots, progress.nodes, strict=True)):
            if missing[n] and (following := node.children.get(token) or root.children.get(token)):
                if following.share == 1:
                    missing[n] -= 1
                else:
                    nodes[n] = following
        return _Progress(tuple(missing), tuple(nodes))

    def _allocate(self, candidates: list[_Hypothesis]) -> list[_Hypothesis]:
        """Return the likeliest candidate, then the best of each bank, and so on until the beam is full."""
        likeliest = max(candidates, key=lambda candidate: candidate.log_prob)
        banks = defaultdict[tuple[int, bool], list[_Hypothesis]](list)
        for candidate in sorted(candidates, key=self._merit, reverse=True):
            num_met, is_within_term = self._num_met(candidate), candidate.progress.share > 0
            num_ahead = max(num_met + is_within_term - self._num_met(likeliest), 1)
            if likeliest.log_prob - candidate.log_prob <= _MAX_COST * num_ahead:
                banks[num_met, is_within_term].append(candidate)
        in_turns = (candidate for turn in zip_longest(*banks.values()) for candidate in turn)
        return [likeliest, *(other for other in in_turns if other and other is not likeliest)][: self._beam_size]

    def _merit(self, hypothesis: _Hypothesis) -> float:
        return hypothesis.log_prob + _REWARD * (self._num_met(hypothesis) + hypothesis.progress.share)

    def _num_met(self, hypothesis: _Hypothesis) -> int:
        return self._num_terms - sum(hypothesis.progress.missing)


class _Bans:
    """Keeps the beams of one sentence from completing a forbidden spelling."""

    def __init__(self, spellings: Iterable[TokenIds]) -> None:
        self._last_tokens = defaultdict[TokenIds, list[int]](list)  # by the tokens before them
        for spelling in spellings:
            self._last_tokens[spelling[:-1]].append(spelling[-1])
        self._longest = max(map(len, self._last_tokens))
        self._histories: list[TokenIds] = [()]  # each beam's latest tokens

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Follow the search to its new beams."""
        self._histories = [
            (*self._histories[parent], token)[-self._longest - 1 :]
            for parent, token in zip(parents, tokens, strict=True)
        ]

    def banned(self) -> Iterator[tuple[int, int]]:
        """Yield what must not come next, as (beam, token)."""
        for beam, history in enumerate(self._histories):
            for start in range(len(history) + 1):
                yield from ((beam, token) for token in self._last_tokens.get(history[start:], ()))


class TermConstraints:
    """Narrows each step of a beam search to the continuations that serve the terms of a batch's guides.

    Call `restrict` before each step's choice, and `select` after it. A sentence without terms is left alone.
    """

    def __init__(self, guides: Sequence[Guide], beam_size: int) -> None:
        self._allocations = [_BeamAllocation(guide.terms, beam_size) if guide.terms else None for guide in guides]
        self._bans = [_Bans(guide.forbidden) if guide.forbidden else None for guide in guides]
        self._parents: list[list[int]] | None = None

    def restrict(self, log_probs: Tensor, tokens: Tensor) -> None:
        """Set to -inf, in place, the log-probability of each continuation that is not to go on.

        `log_probs` is [sentences, beams, vocabulary], and `tokens` is each beam's last, [sentences, beams].
        """
        if not (any(self._allocations) or any(self._bans)):
            return
        if self._parents is not None:
            rows = zip(self._allocations, self._bans, self._parents, tokens.tolist(), strict=True)
            for allocation, bans, parents, last_tokens in rows:
                for follower in (allocation, bans):
                    if follower:
                        follower.advance(parents, last_tokens)
        banned = [(row, *choice) for row, bans in enumerate(self._bans) if bans for choice in bans.banned()]
        log_probs[_indices(banned, log_probs.device)] = -torch.inf
        if any(self._allocations):
            self._allocate(log_probs)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        """Keep these sentences, [kept], whose new beams continue `parents`, [kept, beams]."""
        kept = sentences.tolist()
        self._allocations = [self._allocations[row] for row in kept]
        self._bans = [self._bans[row] for row in kept]
        self._parents = parents.tolist()

    def _allocate(self, log_probs: Tensor) -> None:
        """Leave each sentence with terms only the continuations that its banks have room for."""
        allocations = {row: allocation for row, allocation in enumerate(self._allocations) if allocation}
        free_tokens = log_probs.topk(min(_FREE_TOKENS, log_probs.size(2))).indices.tolist()
        choices = [
            (row, parent, token)
            for row, allocation in allocations.items()
            for parent, beam in enumerate(allocation.beams)
            if beam
            for token in (*free_tokens[row][parent], *allocation.term_tokens(beam))
        ]
        options = {row: defaultdict[int, dict[int, float]](dict) for row in allocations}
        values = log_probs[_indices(choices, log_probs.device)].tolist()
        for (row, parent, token), log_prob in zip(choices, values, strict=True):
            options[row][parent][token] = log_prob

        chosen = [
            (row, *choice) for row, allocation in allocations.items() for choice in allocation.choose(options[row])
        ]
        indices = _indices(chosen, log_probs.device)
        kept = log_probs[indices]
        log_probs[list(allocations)] = -torch.inf
        log_probs[indices] = kept


def _indices(choices: Sequence[tuple[int, int, int]], device: torch.device) -> tuple[Tensor, ...]:
    """Return (sentence, beam, token) triples as an index into a step's log-probabilities."""
    return torch.tensor(choices, dtype=torch.long, device=device).view(-1, 3).unbind(1)
