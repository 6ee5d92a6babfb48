"""Recipes and models small enough to train in seconds."""

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.data.tokenizers.vocabularies import SubwordVocabulary

MODEL = {"width": 64, "num_heads": 2, "feed_forward_width": 128, "num_encoder_layers": 1, "num_decoder_layers": 1}
FLOWSEQ = MODEL | {"family": "flowseq", "dropout": 0, "flow": {"steps": [0], "coupling_width": 16}}


def recipe(name, **training):
    """Return a recipe whose model learns the phrasebook. A training setting that is None is left out."""
    settings = {"max_updates": 300, "batch_tokens": 300, "learning_rate": 0.006, "num_validations": 2}
    settings["placeholder_rate"] = 0  # all of so few updates are needed for the words themselves
    settings |= training
    return {
        "kind": "train",
        "name": name,
        "data": {"train": "train", "valid": "val"},
        "model": MODEL,
        "training": {key: value for key, value in settings.items() if value is not None},
        "resources": {"device": "cpu"},
    }


def brief(name, **training):
    """Return a recipe that ends after three updates."""
    return recipe(name, **{"max_updates": 3, "num_validations": 1} | training)


def endless(name, **training):
    """Return a recipe that trains until it is stopped."""
    return recipe(name, **{"max_updates": 10**8, "warmup_updates": 100, "num_validations": 1} | training)


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def learn_subwords(texts, max_size):
    """Return a tokenizer with a subword vocabulary that is learned from these texts."""
    return Tokenizer(SubwordVocabulary.learn(texts, max_size).proto)
