"""A sentence and the model's hypotheses for it, with all that can be seen to be wrong with each."""

from dataclasses import dataclass, field
from itertools import pairwise

from tolmach.ml.inference.guides import GuidingPair
from tolmach.ml.inference.options import TokenHypothesis
from tolmach.ml.translation.glossary import TermMatch
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.protection.format_strings import count_unnumbered
from tolmach.ml.translation.results import TranslationFault, WarningCode
from tolmach.ml.translation.sentences.source_sentence import SourceSentence
from tolmach.ml.translation.words import ProtectedSpan, Word

# What each thing that is wrong adds to a hypothesis's penalty.
_MINOR_FLAW = 1
_MISSING_TERM = 2  # less than a serious fault, so that no sentence is spoilt for a term's sake
_FORBIDDEN_TERM = 2
_SWAPPED_ARGUMENTS = 3  # less than a serious fault, because they can still be put right
_SERIOUS_FAULT = 20
_EMPTY = 40
_UNUSABLE = 100_000

_FAULTS_OF_TERMS = ("term_missing", "term_forbidden")


@dataclass
class CheckedHypothesis:
    """One output of the model for a sentence, as words, with the faults that the checks have found in it."""

    source: SourceSentence
    token_hypothesis: TokenHypothesis
    words: list[Word]
    """The output. Once the constraints are enforced, an empty list means that the source is copied."""
    faults: list[TranslationFault] = field(default_factory=list)
    """What will be a warning if this hypothesis is served."""
    dropped_spans: list[ProtectedSpan] = field(default_factory=list)
    """Protected spans whose placeholder tokens are missing. They can still be put in."""
    lost_spans: list[ProtectedSpan] = field(default_factory=list)
    """Numbers, signs and acronyms that are missing. Only a search with those protected can bring them back."""
    missing_terms: list[TermMatch] = field(default_factory=list)
    forbidden_terms: list[str] = field(default_factory=list)
    """The forbidden terms that it has, as the glossary spells them."""
    misplaces_term: bool = False
    """Whether a term was forced on the model, which then dropped or doubled it."""
    is_unchanged: bool = False
    """Whether it repeats its source. That is reported, but may be right, as for a name."""
    num_minor_flaws: int = 0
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
        """Whether it may be served at all: it has lost nothing that cannot be put back, and misplaces no term."""
        return not (self.lost_spans or self.misplaces_term)

    @property
    def num_serious_faults(self) -> int:
        """How many things are wrong with it as a sentence. A missing or forbidden term is not counted."""
        return sum(fault.code not in _FAULTS_OF_TERMS for fault in self.faults) + len(self.dropped_spans)

    @property
    def penalty(self) -> int:
        """The weighted count of all that is wrong with it, by which it is ranked. It is 0 for a faultless one."""
        return (
            _MINOR_FLAW * self.num_minor_flaws
            + _MISSING_TERM * len(self.missing_terms)
            + _FORBIDDEN_TERM * len(self.forbidden_terms)
            + _SERIOUS_FAULT * self.num_serious_faults
            + (_EMPTY if self.is_empty else 0)
            + _UNUSABLE * len(self.lost_spans)
            + (_UNUSABLE if self.misplaces_term else 0)
        )

    def add_fault(self, code: WarningCode, subject: str = "") -> None:
        """Record a fault of the whole sentence. Its subject is the source, unless one is given."""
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
    """A source sentence on its way through the search, with the hypotheses that have been found for it."""

    source: SourceSentence
    syntax: MessageSyntax
    is_part: bool = False  # True if it is a part of a sentence that has been cut
    hypotheses: list[CheckedHypothesis] = field(default_factory=list)  # the best first
    pairs: tuple[GuidingPair, ...] = ()  # its near matches in a memory, the most similar first
    context: str = ""  # the sentence before it

    def hypothesis(self, rank: int) -> CheckedHypothesis:
        """Return the hypothesis of this rank, or the best if there are not so many."""
        return self.hypotheses[rank if rank < len(self.hypotheses) else 0]

    def penalty(self, hypothesis: CheckedHypothesis) -> int:
        """Return the hypothesis's penalty, raised if it has swapped the message's unnumbered arguments."""
        is_swapped = hypothesis.swapped_arguments(self.syntax) is not None
        return hypothesis.penalty + (_SWAPPED_ARGUMENTS if is_swapped else 0)
