"""A Hugging Face tokenizer that gives and takes Tolmach's ids.

These are the library's ids, but for two swaps that put padding and EOS where Tolmach has them. So batches, losses and
the search need know nothing of the library. Characters that tunings have added have the last ids.
"""

import io
import re
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from tolmach.ml.core.archives import SizeLimit, ZipArchive, open_zip
from tolmach.ml.data.tokenizers.special_ids import EOS, MAX_SOURCE_TOKENS, PAD
from tolmach.ml.data.tokenizers.tokenizer import Fields, Tokenizer
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.directions import DirectionTokens

SETUP = "tolmach.json"
CHARACTERS = "characters.json"
MAX_ADDED_CHARACTERS = 10_000
_FILES = (SETUP, CHARACTERS, *architectures.SMALL_FILES)
_NEVER_KNOWN = "\U0010fffd"  # for private use, so every vocabulary reads it as its unknown token
_SIZE_LIMIT = SizeLimit(200_000_000, "Choose a model with a smaller vocabulary.")
# Bytes, unused rows of the embeddings, and languages.
_NON_TEXT_PIECE = re.compile(r"(<.+>|>>.+<<|__.+__|[a-z]{3}_[A-Z][a-z]{3})$")


class ImportSetup(DirectionTokens):
    """What the import has found out beyond the model's own files. It is stored as `tolmach.json`."""

    tied_output: bool  # whether the output projection is the embedding


class AddedCharacters(BaseModel):
    """The characters that tunings have added to the vocabulary, each as a token of its own."""

    characters: str = Field("", max_length=MAX_ADDED_CHARACTERS)  # in the order of their ids
    readable: str = ""  # those that the model has also met often in sources


class PretrainedTokenizer(Tokenizer):
    """The tokenizer of an imported model.

    Its `model` is a zip archive of the library tokenizer's files, the network's configuration, the `ImportSetup` and
    any `AddedCharacters`.
    """

    has_tags = merges = False
    placeholder_ids = ()

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._lock = threading.Lock()  # the library's changes its own state as it works, and requests come side by side
        with _open_packed(model) as packed, tempfile.TemporaryDirectory(prefix="tolmach-") as scratch:
            folder = Path(scratch)
            packed.extract_all(folder)
            self.config = config = architectures.read_config(folder)
            self.setup = ImportSetup.model_validate_json((folder / SETUP).read_bytes())
            self._library = architectures.read_tokenizer(folder, config)
            self.added = AddedCharacters()
            if (folder / CHARACTERS).exists():
                self.added = AddedCharacters.model_validate_json((folder / CHARACTERS).read_bytes())

        self._added_ids = {character: token for token, character in enumerate(self.added.characters, config.vocab_size)}
        self.unreadable = frozenset(self.added.characters) - frozenset(self.added.readable)
        architectures.grow_vocabulary(config, len(self._added_ids))
        self.library_ids = _library_ids(config)  # the library's id for each of ours
        self._our_ids = {library_id: token for token, library_id in enumerate(self.library_ids)}
        self.unknown_id = self._our_ids[self._library.unk_token_id]
        self.forced_ids = [self._our_ids[library_id] for library_id in self.setup.target_prefix]
        self.prefix = self._as_sentence(self.setup.source_prefix)[:-1]
        max_positions = getattr(config, "max_position_embeddings", MAX_SOURCE_TOKENS)
        self.max_source_tokens = self.max_output_tokens = min(max_positions - len(self.forced_ids), MAX_SOURCE_TOKENS)

    @classmethod
    def of_folder(cls, folder: Path, setup: ImportSetup) -> "PretrainedTokenizer":
        """Return the tokenizer whose files are in a folder."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:  # a bare ZipInfo has no date, so the bytes are always the same
            archive.writestr(zipfile.ZipInfo(SETUP), setup.model_dump_json())
            for name in architectures.SMALL_FILES:
                if (folder / name).exists():
                    archive.writestr(zipfile.ZipInfo(name), (folder / name).read_bytes())
        return cls(packed.getvalue())

    def with_characters(self, added: AddedCharacters) -> "PretrainedTokenizer":
        """Return a copy that has these added characters in place of any that this one has."""
        packed = io.BytesIO()
        with _open_packed(self.model) as original, zipfile.ZipFile(packed, "w") as archive:
            for member in original.members:
                if member.filename != CHARACTERS:
                    archive.writestr(zipfile.ZipInfo(member.filename), original.read(member))
            archive.writestr(zipfile.ZipInfo(CHARACTERS), added.model_dump_json())
        return PretrainedTokenizer(packed.getvalue())

    def lacks(self, character: str) -> bool:
        """Return whether the character would be the unknown token in a target."""
        return self.unknown_id in self.encode_target(character)

    @cached_property
    def pieces(self) -> list[str]:
        """The text of each token. An embedding that has no token, as many models have some, is `<unused:N>`."""
        by_library_id = {library_id: piece for piece, library_id in self._library.get_vocab().items()}
        for code, library_id in getattr(self._library, "lang_code_to_id", {}).items():
            by_library_id.setdefault(library_id, f"__{code}__")
        by_library_id |= {library_id: character for character, library_id in self._added_ids.items()}
        return [by_library_id.get(library_id, f"<unused:{library_id}>") for library_id in self.library_ids]

    @cached_property
    def banned_ids(self) -> list[int]:
        return [PAD]

    @cached_property
    def special_ids(self) -> frozenset[int]:
        special_in_library = set(self._library.all_special_ids)
        return frozenset(
            token
            for token, piece in enumerate(self.pieces)
            if self.library_ids[token] in special_in_library or _NON_TEXT_PIECE.match(piece)
        )

    @property
    def unknown_piece(self) -> str:
        """The text of the unknown token."""
        return str(self._library.unk_token)

    def encode(self, text: str, fields: Fields | None = None) -> list[int]:
        return self._as_sentence([*self.setup.source_prefix, *self._tokenize(text, "text")])

    def encode_target(self, text: str) -> list[int]:
        # Only Marian cuts its targets in another way. The other tokenizers would merely ask for a target language.
        side = "text_target" if self.config.model_type == "marian" else "text"
        return self._as_sentence(self._tokenize(text, side))

    def decode(self, ids: Sequence[int]) -> str:
        if any(self.pieces[token] in self._added_ids for token in ids):  # which the library would leave out
            text = "".join(self.pieces[token] for token in ids if token not in self.special_ids)
            return " ".join(text.replace("▁", " ").split())
        library_ids = [self.library_ids[token] for token in ids if not self.pieces[token].startswith("<unused:")]
        with self._lock:
            return " ".join(self._library.decode(library_ids, skip_special_tokens=True).splitlines())

    def _tokenize(self, text: str, side: str) -> list[int]:
        """Return the library's ids of a text, with any added characters. `side` is the library's name for the text."""
        ids = self._call_library(text, side)
        if self._library.unk_token_id not in ids or self._added_ids.keys().isdisjoint(text):
            return ids
        return [token for word in text.split() for token in self._tokenize_word(word, side)]

    def _tokenize_word(self, word: str, side: str) -> Iterator[int]:
        """Yield a word's ids, with those of added characters where the library has its unknown token."""
        unknown_id = self._library.unk_token_id
        ids = self._call_library(word, side)
        positions = [position for position, character in enumerate(word) if character in self._added_ids]
        if not positions or unknown_id not in ids:  # a longer piece may hold such a character
            yield from ids
            return
        # Beside an unknown character, each part is cut as it would be within the word.
        yield from self._call_library(word[: positions[0]] + _NEVER_KNOWN, side)[:-1]
        for start, end in pairwise([*positions, len(word)]):
            yield self._added_ids[word[start]]
            rest = self._call_library(_NEVER_KNOWN + word[start + 1 : end], side)
            yield from rest[rest.index(unknown_id) + 1 :]

    def _call_library(self, text: str, side: str) -> list[int]:
        with self._lock:
            encoding = self._library(**{side: text}, add_special_tokens=False, split_special_tokens=True)
        return list(encoding["input_ids"])

    def _as_sentence(self, library_ids: list[int]) -> list[int]:
        """Return the library's ids as ours, with EOS after them. Text that spells padding or EOS becomes unknown."""
        ids = (self._our_ids.get(library_id, self.unknown_id) for library_id in library_ids)
        return [*(self.unknown_id if token in {PAD, EOS} else token for token in ids), EOS]


def _library_ids(config: Any) -> list[int]:
    """Return the library's id for each of ours. They are equal, but for the swaps that move padding and EOS."""
    ids = list(range(config.vocab_size))
    for our_id, library_id in ((PAD, config.pad_token_id), (EOS, config.eos_token_id)):
        displaced = ids.index(library_id)
        ids[our_id], ids[displaced] = library_id, ids[our_id]
    return ids


def _open_packed(model: bytes) -> AbstractContextManager[ZipArchive]:
    """Open the zip archive that a checkpoint keeps the tokenizer's files in. Any other member is passed over."""
    return open_zip(io.BytesIO(model), "The model's tokenizer", _SIZE_LIMIT, select=lambda name: name in _FILES)
