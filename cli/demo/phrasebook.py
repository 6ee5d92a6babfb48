"""A small German-English corpus from a toy grammar, for when there is no real one."""

import itertools
import random
from pathlib import Path

# German noun, its gender, English noun.
_NOUNS = [
    ("Hund", "m", "dog"),
    ("Lehrer", "m", "teacher"),
    ("Koch", "m", "cook"),
    ("Vogel", "m", "bird"),
    ("Katze", "f", "cat"),
    ("Frau", "f", "woman"),
    ("Ärztin", "f", "doctor"),
    ("Ziege", "f", "goat"),
    ("Kind", "n", "child"),
    ("Pferd", "n", "horse"),
]
_ADJECTIVES = [("klein", "small"), ("alt", "old"), ("jung", "young"), ("müd", "tired"), ("hungrig", "hungry")]
_VERBS = [
    ("sieht", "sees"),
    ("sucht", "looks for"),
    ("ruft", "calls"),
    ("findet", "finds"),
    ("besucht", "visits"),
]
_TIMES = [("Heute", "Today"), ("Manchmal", "Sometimes"), ("Am Abend", "In the evening"), ("Jetzt", "Now")]
# The article and the adjective's ending, by gender.
_SUBJECT = {"m": ("der", "e"), "f": ("die", "e"), "n": ("das", "e")}
_OBJECT = _SUBJECT | {"m": ("den", "en")}

SIZES = {"train": 4000, "val": 200, "test": 200}


def pairs(count: int) -> list[tuple[str, str]]:
    """Return `count` German-English sentence pairs. They are always the same, and no two are alike."""
    grammar = list(itertools.product(_TIMES, _VERBS, _phrases(_SUBJECT), _phrases(_OBJECT)))
    return [
        # German puts the verb second, so the model has some reordering to learn.
        (f"{time[0]} {verb[0]} {subject[0]} {thing[0]}.", f"{time[1]} {subject[1]} {verb[1]} {thing[1]}.")
        for time, verb, subject, thing in random.Random(0).sample(grammar, count)
    ]


def write(folder: Path) -> dict[str, list[Path]]:
    """Write the corpus into `folder`, and return the German and the English file of each split."""
    folder.mkdir(parents=True, exist_ok=True)
    remaining = iter(pairs(sum(SIZES.values())))
    files = {split: [folder / f"{split}.de", folder / f"{split}.en"] for split in SIZES}
    for split, size in SIZES.items():
        sides = zip(*itertools.islice(remaining, size), strict=True)
        for path, lines in zip(files[split], sides, strict=True):
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return files


def _phrases(forms: dict[str, tuple[str, str]]) -> list[tuple[str, str]]:
    """Return every noun phrase in German and in English, in the case whose articles and endings are given."""
    return [
        (f"{forms[gender][0]} {stem}{forms[gender][1]} {noun}", f"the {english_adjective} {english_noun}")
        for noun, gender, english_noun in _NOUNS
        for stem, english_adjective in _ADJECTIVES
    ]
