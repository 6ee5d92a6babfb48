"""One of Tolmach's models on stock CTranslate2: its own int8, no shortlist, and no tokenising on the clock."""

import json
import os
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from comparison.peers.environment import python_with
from tolmach.ml.core.processes import usable_cores
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.conversion import convert


@dataclass(frozen=True)
class Layout:
    """How CTranslate2 spreads its work over the cores."""

    workers: int
    threads: int
    batch_size: int


class StockEngine:
    """Converts a checkpoint, and translates with it in an environment that has only CTranslate2."""

    def __init__(self, checkpoint: ModelCheckpoint, workshop: Path) -> None:
        self._python = python_with([[f"ctranslate2=={version('ctranslate2')}"]], workshop / "peers" / "ctranslate2")
        self._tokenizer, self._folder = checkpoint.tokenizer(), workshop / "stock-model"
        self._folder.mkdir(exist_ok=True)
        convert(load_network(checkpoint), self._tokenizer, self._folder, "float32")

    def fastest_layout(self, texts: list[str]) -> Layout:
        """Try a few layouts on these texts, and return the fastest."""
        cores = usable_cores()
        layouts = [*(Layout(cores, 1, size) for size in (16, 32, 64)), Layout(1, cores, 32)]
        return min(layouts, key=lambda layout: self.translate(texts, layout)[1])

    def translate(self, texts: list[str], layout: Layout) -> tuple[list[str], float]:
        """Return the translations, and the seconds that the engine took."""
        pieces = self._tokenizer.pieces
        sources = json.dumps([[pieces[n] for n in self._tokenizer.encode(text)] for text in texts])
        script, numbers = Path(__file__).with_name("stock_ctranslate2.py"), map(str, vars(layout).values())
        command = [str(self._python), "-I", str(script), str(self._folder), *numbers]
        untuned = {name: value for name, value in os.environ.items() if not name.startswith("CT2_")}  # ours sets one
        answer = json.loads(subprocess.check_output(command, input=sources, text=True, env=untuned))
        ids = {piece: n for n, piece in enumerate(pieces)}
        return [self._tokenizer.decode([ids[piece] for piece in output]) for output in answer["outputs"]], answer[
            "seconds"
        ]
