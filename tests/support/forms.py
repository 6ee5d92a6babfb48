"""Made-up words with their inflected forms, in three languages whose endings share no letter."""

from random import Random

from tolmach.ml.data.corpora.corpus import Example

ENDINGS = {"de": ("n", "s"), "tr": ("ş", "ğ"), "fi": ("ä", "t")}  # of the plural and of the genitive


def inflected(lemma, tags, language):
    plural, genitive = ENDINGS[language]
    return lemma + (plural if "PL" in tags else "") + (genitive if "GEN" in tags else "")


def examples(language, count, seed=0):
    """Yield random lemmas with their tags and inflected forms, the same ones for the same seed."""
    random = Random(f"{language} {seed}")
    for line in range(1, count + 1):
        lemma = "".join(random.choice("bdklm") + random.choice("aeiou") for _ in range(random.randint(2, 3)))
        tags = ";".join(["N", *["GEN"] * random.randint(0, 1), random.choice(["SG", "PL"])])
        yield Example(line, lemma, inflected(lemma, tags, language), fields={"tags": tags})


def recipe(name, languages=("de", "tr"), **training):
    """Return a recipe for a multilingual model of two source fields that learns these forms."""
    corpora = {split: [f"inflection-{language}-{split}" for language in languages] for split in ("train", "val")}
    settings = {"max_updates": 150, "batch_sentences": 32, "learning_rate": 0.04, "warmup_updates": 10}
    return {
        "kind": "train",
        "name": name,
        "data": {"train": corpora["train"], "valid": corpora["val"]},
        "tokenizer": {"source": "character", "fields": {"tags": {"kind": "symbol", "separator": ";"}}},
        "multilingual": {"marking": "embedding"},
        "model": {"family": "recurrent", "width": 48, "dropout": 0, "attention_alpha": 1.5, "gate_alpha": 1.5},
        "objective": {"likelihood": "entmax"},
        "training": settings | {"num_validations": 1, "selection_metric": "sequence_accuracy"} | training,
        "resources": {"device": "cpu"},
    }
