"""Marian, through the commands in its own Python package."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from comparison.peers.trainer import BEAM_SIZE, RATES, REPORT_EVERY, SMALL, PeerTrainer, Setup
from comparison.processes import CommandResult
from tolmach.ml.core.processes import usable_cores

_MAIN = "import sys, _pymarian; sys.exit(_pymarian.main(sys.argv[1:]))"  # the package around it needs much more


class Marian(PeerTrainer):
    name = "Marian"
    installs = (("--no-deps", "pymarian==1.12.42"),)
    report = r"Up\. \d+ .* after ([\d,]+) "
    candidates = (Setup(batch_tokens=1000, dropout=0, rate=1e-3), *(replace(SMALL, rate=rate) for rate in RATES))

    def speeds(self, finished: CommandResult) -> list[float]:
        totals = [(seconds, int(report[1].replace(",", ""))) for seconds, report in self.reports(finished)]
        return [(after - before) / (end - start) for (start, before), (end, after) in pairwise(totals)]

    def _training_command(self, updates: int) -> list[str | Path]:
        setup = self.setup
        vocabulary = self._write("vocabulary.txt", "\n".join(["</s>", "<unk>", *self.pieces.vocabulary(), ""]))
        options = {
            "type": "transformer",
            "model": str(self.folder / "model.npz"),
            "train-sets": [self.pieces.file("train", side) for side in ("source", "target")],
            "vocabs": [str(vocabulary)] * 2,
            "enc-depth": 3,
            "dec-depth": setup.decoder_layers,
            "dim-emb": setup.width,
            "transformer-heads": 4,
            "transformer-dim-ffn": setup.feed_forward_width,
            "transformer-ffn-activation": "relu",
            "transformer-preprocess": "n",
            "transformer-postprocess": "da",
            "transformer-postprocess-top": "n",
            **{f"transformer-dropout{part}": setup.dropout for part in ("", "-attention", "-ffn")},
            "tied-embeddings-all": True,
            "label-smoothing": 0.1,
            "cost-type": "ce-sum",
            "max-length": 256,
            "mini-batch-words": setup.batch_tokens,
            "maxi-batch": 1000,
            "shuffle-in-ram": True,
            "data-threads": 1,
            "optimizer-params": [0.9, 0.98, 1e-8],
            "learn-rate": setup.rate,
            "clip-norm": 0,
            "lr-warmup": max(updates // 8, 1),
            # It has no schedule that ends at zero. This one falls to a twentieth over the second half.
            "lr-decay": 0.86,
            "lr-decay-strategy": "batches",
            "lr-decay-start": [updates // 2],
            "lr-decay-freq": max(updates // 40, 1),
            "after": f"{updates}u",
            "disp-freq": REPORT_EVERY,
            "cpu-threads": usable_cores(),
            "sync-sgd": True,
            "workspace": 256,
            "overwrite": True,
            "seed": 1,
            **setup.peer_options,
        }
        return [self.python, "-c", _MAIN, "train", "--config", self._write("train.yaml", options)]

    def _translation_command(self, source: Path, output: Path) -> list[str | Path]:
        options = {
            "models": [str(self.folder / "model.npz")],
            "vocabs": [str(self.folder / "vocabulary.txt")] * 2,
            "input": [str(source)],
            "output": str(output),
            "beam-size": BEAM_SIZE,
            "normalize": 1,
            "mini-batch": 32,
            "maxi-batch": 100,
            "maxi-batch-sort": "src",
            "cpu-threads": usable_cores(),
            "quiet-translation": True,
        }
        return [self.python, "-c", _MAIN, "decode", "--config", self._write("translate.yaml", options)]
