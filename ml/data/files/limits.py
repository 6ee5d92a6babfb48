"""How much a user's file may ask of the machine that reads it."""

import sys
from dataclasses import dataclass

from tolmach.ml.core.errors import InputError

_FREE_OF_RATIO_BYTES = 100_000_000  # a small file may pack as well as it likes


@dataclass(frozen=True)
class Limits:
    line_characters: int = 100_000
    unpacked_bytes: int = 50_000_000_000
    unpack_ratio: int = 200  # text packs about 4 to 1, and XML up to 50 to 1
    xml_depth: int = 100
    lines: int = sys.maxsize  # of text
    cells: int = sys.maxsize  # of a sheet

    def check_size(self, name: str, packed: int, unpacked: int) -> None:
        if unpacked > self.unpacked_bytes:
            raise InputError(f"{name} has more than {self.unpacked_bytes:,} bytes when unpacked. Split it.")
        if unpacked > max(_FREE_OF_RATIO_BYTES, self.unpack_ratio * packed):
            raise InputError(
                f"{name} unpacks to more than {self.unpack_ratio:,} times its size, which real text does not. "
                "If it is sound, give it unpacked."
            )
