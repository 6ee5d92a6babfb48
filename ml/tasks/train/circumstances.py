"""What a recipe's automatic choices depend on."""

from dataclasses import dataclass
from typing import Literal

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.training.settings import Precision


@dataclass(frozen=True)
class Circumstances:
    device: Literal["cpu", "cuda"]
    languages: LanguagePair
    corpus_pairs: int
    epoch_tokens: int  # the mean of both sides
    length_ratio: float  # the output bound that nearly all training pairs fit
    precision: Precision = "fp32"  # the fastest that the device does well
    bleu_tokenizer: BleuTokenizer = "13a"
    epoch_pairs: int = 0  # if not `corpus_pairs`
    held_out_pairs: int = 0
    valid_four_grams: int | None = None  # of words, in the validation's references
    tags: tuple[str, ...] = ()
    longest_source: int = 0  # in tokens, of nearly all training pairs
    pretrained_width: int | None = None  # which such a model's recipe does not hold
    reads_prose: bool = True  # or its texts are no sentences
    vocabulary_size: int = 8_000
    operations_per_second: float = 1e11  # roughly, of one process in training
