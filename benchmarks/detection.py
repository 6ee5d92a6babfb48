"""How often the detection of languages refuses a text, rightly and wrongly, and how often it finds a served one.

    python benchmarks/detection.py val.de val.en val.fr

Each file has a text to a line, and its language as its ending.
"""

import random
import sys
from pathlib import Path

from tolmach.ml.data.languages.detection import likeliest_languages, unexpected_language
from tolmach.ml.data.languages.identification import LanguageEvidence

SERVED = ["de", "en", "fr"]
TEXTS_PER_REQUEST = 10


def measure(texts: list[str], language: str) -> dict[str, float]:
    """Return the shares of these texts, all in `language`, that are refused or detected in each situation."""
    evidence = [LanguageEvidence.of([text]) for text in texts]
    random.Random(0).shuffle(evidence)
    other_languages = [served for served in SERVED if served != language]
    candidates = [*other_languages, language]  # last, so that it wins no tie
    requests = [evidence[start : start + TEXTS_PER_REQUEST] for start in range(0, len(evidence), TEXTS_PER_REQUEST)]
    refusals = [unexpected_language(text, other_languages) for text in evidence]
    counts = {
        "refused though served": sum(bool(unexpected_language(text, [language])) for text in evidence),
        "refused if not served": sum(map(bool, refusals)),
        "and by its name": refusals.count(language),
        "found alone": sum(likeliest_languages([text], candidates) == [language] for text in evidence),
        "found in a request": sum(likeliest_languages(request, candidates).count(language) for request in requests),
    }
    return {name: count / len(texts) for name, count in counts.items()}


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        shares = measure(path.read_text(encoding="utf-8").splitlines(), path.suffix[1:])
        print(f"{path}:", ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))
