"""BPE dropout (Provilkov et al., 2020): words are cut anew, and each merge is passed over with some probability.

SentencePiece has it too, but no seed makes its draws the same in another process, so a run could not be resumed.
"""

from collections.abc import Sequence
from random import Random

from tolmach.ml.data.tokenizers.symbols import NUM_FIXED, SPACE


class BpeDropout:
    def __init__(self, pieces: Sequence[str], rate: float) -> None:
        self._pieces, self._rate = pieces, rate
        self._ids = {piece: n for n, piece in enumerate(pieces) if n >= NUM_FIXED}  # in the order of their merges

    def __call__(self, ids: Sequence[int], random: Random) -> list[int]:
        """Reserved ids, bytes and the pieces of other vocabularies stay as they are."""
        found, word = list[int](), ""
        for token in ids:
            learned = NUM_FIXED <= token < len(self._pieces)
            if word and (not learned or self._pieces[token].startswith(SPACE)):
                found += self._merged(word, random)
                word = ""
            if learned:
                word += self._pieces[token]
            else:
                found.append(token)
        return found + self._merged(word, random)

    def _merged(self, word: str, random: Random) -> list[int]:
        parts, ids = list(word), self._ids
        while True:
            merges = sorted((ids[both], n) for n in range(len(parts) - 1) if (both := parts[n] + parts[n + 1]) in ids)
            place = next((n for _, n in merges if random.random() >= self._rate), None)
            if place is None:
                return [ids[part] for part in parts]
            parts[place : place + 2] = [parts[place] + parts[place + 1]]
