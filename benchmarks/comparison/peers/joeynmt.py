"""JoeyNMT."""

from dataclasses import replace
from pathlib import Path

from comparison.peers.environment import SAME_TORCH
from comparison.peers.trainer import BEAM_SIZE, RATES, REPORT_EVERY, SMALL, PeerTrainer
from comparison.processes import CommandResult

_FILL = 0.47  # the share of real tokens in its batches, which are not sorted by length


class JoeyNMT(PeerTrainer):
    name = "JoeyNMT"
    installs = ((SAME_TORCH,), (SAME_TORCH, "joeynmt==2.3.0", "importlib_metadata", "sentencepiece==0.2.0"))
    report = r"Tokens per Sec: +(\d+)"
    candidates = tuple(replace(SMALL, batch_tokens=700, rate=rate) for rate in RATES[:2])

    def speeds(self, finished: CommandResult) -> list[float]:
        return [float(report[1]) for _, report in self.reports(finished)[1:]]

    def _training_command(self, updates: int) -> list[str | Path]:
        setup, vocabulary = self.setup, self._write("vocabulary.txt", "\n".join([*self.pieces.vocabulary(), ""]))
        # It saves only after a validation. One of a few sentences takes none of its time.
        for side in ("source", "target"):
            lines = Path(self.pieces.file("valid", side)).read_text(encoding="utf-8").split("\n")
            self._write(f"few.{side}", "\n".join([*lines[:4], ""]))
        text = {"level": "word", "lowercase": False, "normalize": False, "voc_file": str(vocabulary)}
        stack = {
            "type": "transformer",
            "num_heads": 4,
            "hidden_size": setup.width,
            "ff_size": setup.feed_forward_width,
            "dropout": setup.dropout,
            "layer_norm": "pre",
            "embeddings": {"embedding_dim": setup.width, "scale": True, "dropout": setup.dropout},
        }
        options = {
            "name": "peer",
            "model_dir": str(self.folder / "model"),
            "use_cuda": False,
            "random_seed": 1,
            "data": {
                "train": str(self.pieces.folder / "train"),
                "dev": str(self.folder / "few"),
                "src": {"lang": "source", **text},
                "trg": {"lang": "target", **text},
            },
            "model": {
                "initializer": "xavier_uniform",
                "embed_initializer": "normal",
                "embed_init_weight": setup.width**-0.5,
                "bias_initializer": "zeros",
                "tied_embeddings": True,
                "tied_softmax": True,
                "encoder": {**stack, "num_layers": 3},
                "decoder": {**stack, "num_layers": setup.decoder_layers},
            },
            "training": {
                "updates": updates,
                "epochs": 1000,
                "batch_type": "token",
                "batch_size": round(setup.batch_tokens / _FILL),
                "normalization": "tokens",
                "optimizer": "adam",
                "adam_betas": [0.9, 0.98],
                "learning_rate": setup.rate,
                "learning_rate_min": 1e-9,
                "scheduling": "warmupinversesquareroot",
                "learning_rate_warmup": max(updates // 8, 1),
                "clip_grad_norm": 1.0,
                "label_smoothing": 0.1,
                "logging_freq": REPORT_EVERY,
                "validation_freq": updates,
                "early_stopping_metric": "loss",
                **setup.peer_options,
            },
            "testing": {"beam_size": BEAM_SIZE, "beam_alpha": 1.0, "max_output_length": 100, "eval_metrics": ["bleu"]},
        }
        return [self.python, "-m", "joeynmt", "train", self._write("config.yaml", options), "--skip-test"]

    def _translation_command(self, source: Path, output: Path) -> list[str | Path]:
        command: list[str | Path] = [self.python, "-m", "joeynmt", "translate", self.folder / "config.yaml"]
        return ["sh", "-c", '"$@" > "$0"', output, *command]  # its own --output-path fails
