"""A Hugging Face tokenizer that speaks in our ids.

The ids are the model's own, but for two swaps that put padding and the end of a sentence where ours are. So batches,
losses and the search need know nothing of it. Its `model` is a zip of the tokenizer's files, the network's
configuration, the direction, and any characters that tunings have added. Those have the last ids.
"""

import io
import re
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from tolmach.ml.core.archives import SizeLimit, ZipArchive, open_zip
from tolmach.ml.data.tokenizers.special_ids import EOS, MAX_SOURCE_TOKENS, PAD
from tolmach.ml.data.tokenizers.tokenizer import Fields, Tokenizer
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.directions import Direction

SETUP = "tolmach.json"
CHARACTERS = "characters.json"
MAX_ADDED_CHARACTERS = 10_000
_FILES = (SETUP, CHARACTERS, *architectures.SMALL_FILES)
_NEVER_KNOWN = "\U0010fffd"  # for private use, so every vocabulary reads it as its unknown token
_SIZE_LIMIT = SizeLimit(200_000_000, "Choose a model with a smaller vocabulary.")
_CODE = re.compile(r"(<.+>|>>.+<<|__.+__|[a-z]{3}_[A-Z][a-z]{3})$")  # bytes, unused rows and languages


class Setup(Direction):
    tied_output: bool  # whether the output projection is the embedding


class AddedCharacters(BaseModel):
    characters: str = Field("", max_length=MAX_ADDED_CHARACTERS)  # in the order of their ids
    readable: str = ""  # those that the model has also met often in sources


class PretrainedTokenizer(Tokenizer):
    has_tags = merges = False
    placeholder_ids = ()

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._in_use = threading.Lock()  # theirs changes its own state as it works, and requests come side by side
        with _open_packed(model) as packed, tempfile.TemporaryDirectory(prefix="tolmach-") as scratch:
            folder = Path(scratch)
            packed.extract_all(folder)
            self.config = config = architectures.read_config(folder)
            self.setup = Setup.model_validate_json((folder / SETUP).read_bytes())
            self._theirs = architectures.read_tokenizer(folder, config)
            self.added = AddedCharacters()
            if (folder / CHARACTERS).exists():
                self.added = AddedCharacters.model_validate_json((folder / CHARACTERS).read_bytes())

        self._added_ids = {character: n for n, character in enumerate(self.added.characters, config.vocab_size)}
        self.unreadable = frozenset(self.added.characters) - frozenset(self.added.readable)
        architectures.grow_vocabulary(config, len(self._added_ids))
        self.to_theirs = list(range(config.vocab_size))  # by our id
        for ours, theirs in ((PAD, config.pad_token_id), (EOS, config.eos_token_id)):
            other = self.to_theirs.index(theirs)
            self.to_theirs[ours], self.to_theirs[other] = theirs, self.to_theirs[ours]
        self._to_ours = {theirs: ours for ours, theirs in enumerate(self.to_theirs)}
        self.unknown_id = self._to_ours[self._theirs.unk_token_id]
        self.forced_ids = [self._to_ours[token] for token in self.setup.target_prefix]
        self.prefix = self._ours(self.setup.source_prefix)[:-1]
        positions = getattr(config, "max_position_embeddings", MAX_SOURCE_TOKENS)
        self.max_source_tokens = self.max_output_tokens = min(positions - len(self.forced_ids), MAX_SOURCE_TOKENS)

    @classmethod
    def of_folder(cls, folder: Path, setup: Setup) -> "PretrainedTokenizer":
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:  # a bare ZipInfo has no date, so the bytes are always the same
            archive.writestr(zipfile.ZipInfo(SETUP), setup.model_dump_json())
            for name in architectures.SMALL_FILES:
                if (folder / name).exists():
                    archive.writestr(zipfile.ZipInfo(name), (folder / name).read_bytes())
        return cls(packed.getvalue())

    def with_characters(self, added: AddedCharacters) -> "PretrainedTokenizer":
        packed = io.BytesIO()
        with _open_packed(self.model) as original, zipfile.ZipFile(packed, "w") as archive:
            for member in original.members:
                if member.filename != CHARACTERS:
                    archive.writestr(zipfile.ZipInfo(member.filename), original.read(member))
            archive.writestr(zipfile.ZipInfo(CHARACTERS), added.model_dump_json())
        return PretrainedTokenizer(packed.getvalue())

    def lacks(self, character: str) -> bool:
        return self.unknown_id in self.encode_target(character)

    @cached_property
    def pieces(self) -> list[str]:
        """A network often has more rows than its tokenizer has tokens."""
        names = {number: token for token, number in self._theirs.get_vocab().items()}
        names |= {
            number: f"__{code}__"
            for code, number in getattr(self._theirs, "lang_code_to_id", {}).items()
            if number not in names
        }
        names |= {number: character for character, number in self._added_ids.items()}
        return [names.get(theirs, f"<unused:{theirs}>") for theirs in self.to_theirs]

    @cached_property
    def banned_ids(self) -> list[int]:
        return [PAD]

    @cached_property
    def special_ids(self) -> frozenset[int]:
        theirs = set(self._theirs.all_special_ids)
        return frozenset(n for n, piece in enumerate(self.pieces) if self.to_theirs[n] in theirs or _CODE.match(piece))

    @property
    def unknown_piece(self) -> str:
        return str(self._theirs.unk_token)

    def encode(self, text: str, fields: Fields | None = None) -> list[int]:
        return self._ours([*self.setup.source_prefix, *self._split(text, "text")])

    def encode_target(self, text: str) -> list[int]:
        own_pieces = self.config.model_type == "marian"  # the others would only want a language for it
        return self._ours(self._split(text, "text_target" if own_pieces else "text"))

    def decode(self, ids: Sequence[int]) -> str:
        if any(self.pieces[token] in self._added_ids for token in ids):  # which the library would leave out
            pieces = (self.pieces[token] for token in ids if token not in self.special_ids)
            return " ".join("".join(pieces).replace("▁", " ").split())
        known = [self.to_theirs[token] for token in ids if not self.pieces[token].startswith("<unused:")]
        with self._in_use:
            return " ".join(self._theirs.decode(known, skip_special_tokens=True).splitlines())

    def _split(self, text: str, side: str) -> list[int]:
        """Return the library's ids. `side` is the argument by which it takes the text."""
        ids = self._library_ids(text, side)
        if self._theirs.unk_token_id not in ids or self._added_ids.keys().isdisjoint(text):
            return ids
        return [token for word in text.split() for token in self._spelled(word, side)]

    def _spelled(self, word: str, side: str) -> Iterator[int]:
        """Yield a word's ids, with those of added characters where the library has its unknown token."""
        unknown = self._theirs.unk_token_id
        ids = self._library_ids(word, side)
        places = [n for n, character in enumerate(word) if character in self._added_ids]
        if not places or unknown not in ids:  # a longer piece may hold such a character
            yield from ids
            return
        # Beside an unknown character, each part is cut as it would be within the word.
        yield from self._library_ids(word[: places[0]] + _NEVER_KNOWN, side)[:-1]
        for start, end in zip(places, [*places[1:], len(word)], strict=True):
            yield self._added_ids[word[start]]
            rest = self._library_ids(_NEVER_KNOWN + word[start + 1 : end], side)
            yield from rest[rest.index(unknown) + 1 :]

    def _library_ids(self, text: str, side: str) -> list[int]:
        with self._in_use:
            encoding = self._theirs(**{side: text}, add_special_tokens=False, split_special_tokens=True)
        return list(encoding["input_ids"])

    def _ours(self, ids: list[int]) -> list[int]:
        """Text that spells the padding or the end must not become them."""
        unknown = self.unknown_id
        mapped = (self._to_ours.get(token, unknown) for token in ids)
        return [*(unknown if token in {PAD, EOS} else token for token in mapped), EOS]


def _open_packed(model: bytes) -> AbstractContextManager[ZipArchive]:
    """Open the zip archive that a checkpoint keeps the tokenizer's files in. Any other member is passed over."""
    return open_zip(io.BytesIO(model), "The model's tokenizer", _SIZE_LIMIT, select=lambda name: name in _FILES)
