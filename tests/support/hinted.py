"""Toy tasks whose targets can be known only from a hint."""

from random import Random

from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.translation.hints import with_hints

# Words of the phrasebook, so that the tokenizers of its models spell them well.
GERMAN = "Hund Lehrer Koch Vogel Katze Frau Ziege Kind Pferd sieht sucht ruft findet besucht Heute Jetzt".split()
ENGLISH = "dog teacher cook bird cat woman goat child horse small old young tired hungry doctor evening".split()


def pairs(hint, count=600, seed=0):
    """Return pairs of five random words and one more, which only this hint gives away."""
    random = Random(seed)
    sources = [random.choices(GERMAN, k=5) for _ in range(count)]
    targets = random.choices(ENGLISH, k=count)
    for number in range(1, count):
        if hint == "matches" and number % 2:  # twins, which differ in one word
            sources[number] = [*sources[number - 1][:4], sources[number][4]]
            targets[number] = targets[number - 1]
        elif hint == "context":  # the translation of the word that has ended the sentence before
            targets[number] = ENGLISH[GERMAN.index(sources[number - 1][-1])]
    return [(" ".join(source), target) for source, target in zip(sources, targets, strict=True)]


def accuracy(translator, hint, learned):
    """Return the share of new sources for which a model that reads the hints `learned` writes what `hint` says."""
    tokenizer, random = translator.tokenizer, Random(1)
    sources = []
    for german, english in zip(GERMAN, ENGLISH, strict=True):
        given = {
            "matches": {"match_target_ids": tokenizer.encode_target(english)},
            "terms": {"terms": [english]},
            "context": {"context": " ".join([*random.choices(GERMAN, k=4), german])},
        }
        plain = tokenizer.encode(" ".join(random.choices(GERMAN, k=5)))
        sources.append(with_hints(tokenizer, plain, learned, **given[hint]))
    n_best_lists = translator.engine.search(sources, [12] * len(sources), SearchOptions(beam_size=2))
    outputs = [tokenizer.decode(best.ids) for (best,) in n_best_lists]
    return sum(map(str.__eq__, outputs, ENGLISH)) / len(ENGLISH)
