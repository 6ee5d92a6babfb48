"""Eole, the successor of OpenNMT-py."""

from dataclasses import replace
from pathlib import Path

from comparison.peers.environment import SAME_TORCH
from comparison.peers.trainer import BEAM_SIZE, RATES, REPORT_EVERY, SMALL, PeerTrainer, Setup
from comparison.processes import CommandResult

_FILL = 0.9  # the share of real tokens in its batches, whose size counts padding
_NORMAL = {"param_init_method": "normal", "param_init": 0.05}  # its Xavier leaves the embeddings very small
_BF16 = {"compute_dtype": "bf16", "use_amp": False}
_SMALL = replace(SMALL, peer_options=_NORMAL)


class Eole(PeerTrainer):
    name = "Eole"
    installs = ((SAME_TORCH,), (SAME_TORCH, "eole==0.6.4", "aiohttp"))
    report = r"Step +\d+/.* \d+/ *(\d+) tok/s"
    candidates = (
        Setup(batch_tokens=1000, dropout=0, peer_options=_NORMAL),
        Setup(batch_tokens=1000, dropout=0, peer_options=_NORMAL | _BF16),
        *(replace(_SMALL, rate=rate) for rate in RATES),
        replace(_SMALL, peer_options=_NORMAL | _BF16),
    )

    def speeds(self, finished: CommandResult) -> list[float]:
        return [float(report[1]) for _, report in self.reports(finished)[1:]]

    def _training_command(self, updates: int) -> list[str | Path]:
        setup = self.setup
        vocabulary = self._write("vocabulary.txt", "".join(f"{piece}\t1\n" for piece in self.pieces.vocabulary()))
        corpus = {"path_src": self.pieces.file("train"), "path_tgt": self.pieces.file("train", "target")}
        options = {
            "data": {"corpus": corpus},
            "src_vocab": str(vocabulary),
            "share_vocab": True,
            "seed": 1,
            "report_every": REPORT_EVERY,
            "model": {
                "architecture": "transformer",
                "encoder": {"layers": 3},
                "decoder": {"layers": setup.decoder_layers},
                "hidden_size": setup.width,
                "heads": 4,
                "transformer_ff": setup.feed_forward_width,
                "embeddings": {"word_vec_size": setup.width, "position_encoding_type": "SinusoidalInterleaved"},
                "share_embeddings": True,
                "share_decoder_embeddings": True,
            },
            "training": {
                "model_path": str(self.folder / "model"),
                "train_steps": updates,
                "save_checkpoint_steps": updates,
                "batch_type": "tokens",
                "batch_size": round(setup.batch_tokens / _FILL),
                "normalization": "tokens",
                "bucket_size": 29_000,
                "num_workers": 0,
                "optim": "adamw",
                "adam_beta2": 0.98,
                "weight_decay": 0.01,
                "learning_rate": setup.rate,
                "decay_method": "cosine",
                "warmup_steps": max(updates // 8, 1),
                "max_grad_norm": 1,
                "label_smoothing": 0.1,
                "dropout": [setup.dropout],
                "attention_dropout": [setup.dropout],
                "param_init_method": "xavier_uniform",
                "log_attention_entropy": False,
                **setup.peer_options,
            },
        }
        return [self.python.with_name("eole"), "train", "-config", self._write("train.yaml", options)]

    def _translation_command(self, source: Path, output: Path) -> list[str | Path]:
        options = {
            "model_path": str(self.folder / "model"),
            "src": str(source),
            "output": str(output),
            "compute_dtype": "fp32",
            "beam_size": BEAM_SIZE,
            "length_penalty": "avg",
            "max_length": 100,
            "batch_type": "sents",
            "batch_size": 32,
        }
        return [self.python.with_name("eole"), "predict", "-config", self._write("translate.yaml", options)]
