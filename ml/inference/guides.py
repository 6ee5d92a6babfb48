"""What steers the search for one sentence, beside the model's own probabilities."""

from dataclasses import dataclass

from tolmach.ml.data.tokenizers.special_ids import PAD

TokenIds = tuple[int, ...]


@dataclass(frozen=True)
class GuidingPair:
    """A near match from a translation memory, as the model would read and write it. Both sides end with EOS."""

    source: TokenIds
    target: TokenIds
    similarity: float  # to the sentence that is being translated
    foreign_ids: frozenset[int] = frozenset()
    """Tokens that its target has copied from its source, and that the sentence lacks, such as another name's."""

    @property
    def values(self) -> TokenIds:
        """The target's tokens, with PAD for each that must not be proposed."""
        if not self.foreign_ids:
            return self.target
        return tuple(PAD if token in self.foreign_ids else token for token in self.target)


@dataclass(frozen=True)
class Guide:
    """The matches and terms of one sentence. A guide without any is false, and its sentence needs no steering."""

    pairs: tuple[GuidingPair, ...] = ()
    terms: tuple[tuple[TokenIds, ...], ...] = ()
    """For each term that the translation should have, the spellings of its forms. Any one of them will do."""
    forbidden: tuple[TokenIds, ...] = ()
    """The spellings of the terms that the translation must not have."""

    def __bool__(self) -> bool:
        return bool(self.pairs or self.terms or self.forbidden)
