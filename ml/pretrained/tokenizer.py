"""A Hugging Face tokenizer that speaks in our ids.

The ids are the model's own, but for two swaps that put padding and the end of a sentence where ours are. So batches,
losses and the search need know nothing of it. Its `model` is a zip of the tokenizer's files, the network's
configuration and the direction.
"""

import io
import re
import tempfile
import threading
import zipfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from tolmach.ml.pretrained import families
from tolmach.ml.pretrained.directions import Direction
from tolmach.ml.text.symbols import EOS, MAX_SOURCE_TOKENS, PAD
from tolmach.ml.text.tokenizer import Fields, Tokenizer

SETUP = "tolmach.json"
_FILES = (SETUP, *families.SMALL_FILES)
_MAX_BYTES = 200_000_000
_CODE = re.compile(r"(<.+>|>>.+<<|__.+__|[a-z]{3}_[A-Z][a-z]{3})$")  # bytes, unused rows and languages


class Setup(Direction):
    tied_output: bool  # whether the output projection is the embedding


class PretrainedTokenizer(Tokenizer):
    has_tags = merges = False
    carrier_ids = ()

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._in_use = threading.Lock()  # theirs changes its own state as it works, and requests come side by side
        with zipfile.ZipFile(io.BytesIO(model)) as packed, tempfile.TemporaryDirectory(prefix="tolmach-") as scratch:
            members, folder = [member for member in packed.infolist() if member.filename in _FILES], Path(scratch)
            if sum(member.file_size for member in members) > _MAX_BYTES:
                raise ValueError("Its tokenizer is too large.")
            packed.extractall(folder, members)
            self.config = config = families.read_config(folder)
            self.setup = Setup.model_validate_json((folder / SETUP).read_bytes())
            self._theirs = families.read_tokenizer(folder, config)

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
            for name in families.SMALL_FILES:
                if (folder / name).exists():
                    archive.writestr(zipfile.ZipInfo(name), (folder / name).read_bytes())
        return cls(packed.getvalue())

    @cached_property
    def pieces(self) -> list[str]:
        """A network often has more rows than its tokenizer has tokens."""
        names = {number: token for token, number in self._theirs.get_vocab().items()}
        names |= {
            number: f"__{code}__"
            for code, number in getattr(self._theirs, "lang_code_to_id", {}).items()
            if number not in names
        }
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
        return self._ours([*self.setup.source_prefix, *self._split(text=text)])

    def encode_target(self, text: str) -> list[int]:
        own_pieces = self.config.model_type == "marian"  # the others would only want a language for it
        return self._ours(self._split(text_target=text) if own_pieces else self._split(text=text))

    def decode(self, ids: Sequence[int]) -> str:
        known = [self.to_theirs[token] for token in ids if not self.pieces[token].startswith("<unused:")]
        with self._in_use:
            return " ".join(self._theirs.decode(known, skip_special_tokens=True).splitlines())

    def _split(self, **text: str) -> list[int]:
        with self._in_use:
            return list(self._theirs(**text, add_special_tokens=False, split_special_tokens=True)["input_ids"])

    def _ours(self, ids: list[int]) -> list[int]:
        """Text that spells the padding or the end must not become them."""
        unknown = self.unknown_id
        mapped = (self._to_ours.get(token, unknown) for token in ids)
        return [*(unknown if token in {PAD, EOS} else token for token in mapped), EOS]
