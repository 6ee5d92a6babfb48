"""What tags, glossaries and placeholders do to a model's translations, in process.

    python benchmarks/markup.py CHECKPOINT DATA/software_docs test tags glossary placeholders

The folder holds SPLIT.en and SPLIT.de, with inline XML tags. The glossary is drawn from the references: the words
within a tag that comes once on both sides, and is short. Placeholders take the place of those same words.
"""

import argparse
import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lxml import etree
from sacrebleu.metrics.chrf import CHRF

import tolmach
from tolmach.ml.training.checkpoints import archive
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint

TAG = re.compile(r"(<[^>]+>)")
MAX_TERM_WORDS = 4


def plain(text: str) -> str:
    return html.unescape(TAG.sub("", text))


def chrf(outputs: Sequence[str], references: Sequence[str]) -> float:
    return round(float(CHRF().corpus_score(list(map(plain, outputs)), [list(map(plain, references))]).score), 2)


def elements(text: str) -> list[tuple[str, str]]:
    """Raises if the text is not well formed."""
    return [
        (own.tag, "".join(map(str, own.itertext()))) for own in etree.fromstring(f"<_>{text}</_>").iterdescendants()
    ]


def tagged_words(text: str) -> Counter[tuple[str, str]]:
    return Counter((tag, word) for tag, inner in elements(text) for word in re.findall(r"\w+", inner.lower()))


def f1(outputs: Sequence[str], references: Sequence[str]) -> float:
    """Of the words within tags, each with its tag's name."""
    pairs = [
        (tagged_words(output), tagged_words(reference)) for output, reference in zip(outputs, references, strict=True)
    ]
    return round(
        200 * sum((ours & theirs).total() for ours, theirs in pairs) / sum(a.total() + b.total() for a, b in pairs), 1
    )


def by_position(source: str, output: str) -> str:
    """Each tag after the same share of the words as in the source."""
    words, total, seen, placed, parts = html.escape(plain(output), False).split(), len(plain(source).split()), "", 0, []
    for n, part in enumerate(TAG.split(source)):
        if n % 2:
            until = max(round(len(seen.split()) / total * len(words)), placed)
            parts += [*words[placed:until], part]
            placed = until
        else:
            seen += part
    return " ".join([*parts, *words[placed:]])


def terms(source: str, reference: str) -> dict[str, str]:
    ours, theirs = elements(source), elements(reference)
    once = [
        tag
        for tag, count in Counter(tag for tag, _ in ours).items()
        if count == 1 and [t for t, _ in theirs].count(tag) == 1
    ]
    pairs = ((dict(ours)[tag].strip(), dict(theirs)[tag].strip()) for tag in once)
    return {s: t for s, t in pairs if re.fullmatch(r"[\w -]+", s + t) and t and 0 < len(s.split()) <= MAX_TERM_WORDS}


def texts(found: list[dict[str, Any]]) -> list[str]:
    return [own["text"] for own in found]


def tags(translator: Any, sources: list[str], references: list[str]) -> dict[str, object]:
    outputs = texts(translator.translate(sources, format="xml"))
    same = sum(
        sorted(t for t, _ in elements(a)) == sorted(t for t, _ in elements(b))
        for a, b in zip(sources, outputs, strict=True)
    )
    tagged = [n for n, source in enumerate(sources) if TAG.search(source)]
    parts = {n: TAG.split(sources[n]) for n in tagged}
    pieces = iter(texts(translator.translate([own for n in tagged for own in parts[n][::2]], format="xml")))
    apart = {n: "".join(own if k % 2 else next(pieces) for k, own in enumerate(parts[n])) for n in tagged}
    systems = {
        "whole": [outputs[n] for n in tagged],
        "pieces": list(apart.values()),
        "by_position": [by_position(sources[n], outputs[n]) for n in tagged],
    }
    wanted = [references[n] for n in tagged]
    return {
        "well_formed_with_the_same_tags": f"{same} of {len(sources)}",
        "chrf_of_all": {
            "whole": chrf(outputs, references),
            "pieces": chrf([apart.get(n, own) for n, own in enumerate(outputs)], references),
        },
        "with_tags": len(tagged),
        **{name: {"chrf": chrf(own, wanted), "f1": f1(own, wanted)} for name, own in systems.items()},
    }


def glossary(translator: Any, sources: list[str], references: list[str]) -> dict[str, object]:
    """On the text without its tags, which would give the terms away."""
    votes = defaultdict[str, Counter[str]](Counter)
    for pair in zip(sources, references, strict=True):
        for source, target in terms(*pair).items():
            votes[source][target] += 1
    entries = {source: own.most_common(1)[0][0] for source, own in votes.items()}
    bare = list(map(plain, sources))
    due = [(n, entries[own]) for n, text in enumerate(bare) for own in _longest_terms(text, entries)]
    figures: dict[str, object] = {"entries": len(entries), "occurrences": len(due)}
    for name, given in {"without": None, "with": entries}.items():
        outputs = texts(translator.translate(bare, glossary=given))
        hits = sum(target.lower() in outputs[n].lower() for n, target in due)
        figures[name] = {
            "terms": round(100 * hits / len(due), 1),
            "chrf": chrf([html.escape(own) for own in outputs], references),
        }
    return figures


def _longest_terms(text: str, entries: dict[str, str]) -> list[str]:
    return re.findall(rf"\b(?:{'|'.join(map(re.escape, sorted(entries, key=len, reverse=True)))})\b", text)


def placeholders(translator: Any, sources: list[str], references: list[str]) -> dict[str, object]:
    """Scored against references that have the same placeholders."""
    pairs = []
    for source, reference in zip(sources, references, strict=True):
        if own := terms(source, reference):
            for n, (ours, theirs) in enumerate(own.items()):
                source, reference = (
                    source.replace(f">{ours}<", f">{{{n}}}<"),
                    reference.replace(f">{theirs}<", f">{{{n}}}<"),
                )
            pairs.append((plain(source), reference))
    outputs, marks = texts(translator.translate([source for source, _ in pairs])), re.compile(r"\{\d+\}")
    intact = sum(
        sorted(marks.findall(own)) == sorted(marks.findall(source))
        for own, (source, _) in zip(outputs, pairs, strict=True)
    )
    return {
        "intact": f"{intact} of {len(pairs)}",
        "chrf": chrf([html.escape(own) for own in outputs], [own for _, own in pairs]),
    }


MEASURES = {"tags": tags, "glossary": glossary, "placeholders": placeholders}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("split", choices=["dev", "test"], help="dev, while choosing settings")
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    arguments = parser.parse_args()
    languages = Checkpoint(archive.checkpoint_folder(arguments.checkpoint)).manifest.languages
    files = (arguments.folder / f"{arguments.split}.{own}" for own in (languages.source, languages.target))
    sources, references = (file.read_text(encoding="utf-8").splitlines() for file in files)
    translator = tolmach.load_translator(arguments.checkpoint)
    for name in arguments.measures:
        print(json.dumps({name: MEASURES[name](translator, sources, references)}), flush=True)


if __name__ == "__main__":
    main()
