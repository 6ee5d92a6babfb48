"""One output of the model for a sentence, as words, with all that can be seen to be wrong with it."""

from dataclasses import dataclass, field
from itertools import pairwise

from tolmach.ml.inference.options import TokenHypothesis
from tolmach.ml.translation.glossary import TermMatch
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.protection.format_strings import count_unnumbered
from tolmach.ml.translation.results import TranslationFault, WarningCode
from tolmach.ml.translation.sentences.source_sentence import SourceSentence
from tolmach.ml.translation.words import ProtectedSpan, Word

# What each thing that is wrong adds to a penalty. A missing term counts less than harm to the sentence, so that none
# is done for a term's sake.
_BLEMISH, _MISSING_TERM, _HARM, _EMPTY, _UNUSABLE = 1, 2, 20, 40, 100_000
_SWAP_PENALTY = 3  # above a blemish and below any harm, because swapped arguments can still be put right


@dataclass
class CheckedHypothesis:
    source: SourceSentence
    candidate: TokenHypothesis
    words: list[Word]
    """After `repair`, none stand for a copy of the source."""
    faults: list[TranslationFault] = field(default_factory=list)
    """What will be a warning if this hypothesis is served."""
    dropped: list[ProtectedSpan] = field(default_factory=list)
    """Protected spans whose placeholder tokens are missing. `repair` can put them in."""
    lost: list[ProtectedSpan] = field(default_factory=list)
    """Numbers, signs and acronyms that are missing. Only a search with those protected can bring them back."""
    missing_terms: list[TermMatch] = field(default_factory=list)
    misplaces_term: bool = False
    """A term was forced on the model, which then dropped or doubled it."""
    is_unchanged: bool = False
    """It is its source again. That is reported, but may be right, as for a name."""
    blemishes: int = 0
    """Small things, such as a token too many, that decide only between hypotheses that are otherwise alike."""

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing but punctuation and copies."""
        return all(not word.span.replacement if word.span else word.is_punctuation for word in self.words)

    @property
    def spells_source(self) -> bool:
        """Whether its words are those of the source, as that is written."""
        words, originals = self.words, self.source.words
        return len(words) == len(originals) and all(
            word.span == original.span and not word.span.replacement if word.span else word.text == original.text
            for word, original in zip(words, originals, strict=True)
        )

    @property
    def is_usable(self) -> bool:
        return not (self.lost or self.misplaces_term)

    @property
    def harm(self) -> int:
        """How many things are wrong with it as a sentence."""
        return sum(fault.code != "term_missing" for fault in self.faults) + len(self.dropped)

    @property
    def penalty(self) -> int:
        """Zero for a sound one."""
        return (
            _BLEMISH * self.blemishes
            + _MISSING_TERM * len(self.missing_terms)
            + _HARM * self.harm
            + _EMPTY * self.is_empty
            + _UNUSABLE * (len(self.lost) + self.misplaces_term)
        )

    def add_fault(self, code: WarningCode, subject: str = "") -> None:
        self.faults.append(TranslationFault(code, self.source.start, self.source.end, subject or self.source.text))

    def swapped_arguments(self, syntax: MessageSyntax) -> tuple[ProtectedSpan, ProtectedSpan] | None:
        """Return two spans with unnumbered arguments that are no longer in the order of the source, if any are."""
        if len(self.source.spans) < 2:
            return None
        text = self.source.passage.text
        spans = [word.span for word in self.words if word.span]
        spans = [span for span in spans if count_unnumbered(text[span.start : span.end], syntax)]
        return next(((right, left) for left, right in pairwise(spans) if left.start > right.start), None)


@dataclass(eq=False)
class Sentence:
    source: SourceSentence
    syntax: MessageSyntax
    is_part: bool = False  # of a sentence that has been cut
    hypotheses: list[CheckedHypothesis] = field(default_factory=list)  # the best first

    def hypothesis(self, rank: int) -> CheckedHypothesis:
        """Return the one of this rank, or the best if there are not so many."""
        return self.hypotheses[rank if rank < len(self.hypotheses) else 0]

    def penalty(self, hypothesis: CheckedHypothesis) -> int:
        return hypothesis.penalty + _SWAP_PENALTY * bool(hypothesis.swapped_arguments(self.syntax))
