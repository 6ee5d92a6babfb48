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
    """Return a text without its tags and escapes."""
    return html.unescape(TAG.sub("", text))


def chrf(outputs: Sequence[str], references: Sequence[str]) -> float:
    return round(float(CHRF().corpus_score(list(map(plain, outputs)), [list(map(plain, references))]).score), 2)


def elements(text: str) -> list[tuple[str, str]]:
    """Return each element's tag and text. Raise if the text is not well formed."""
    return [
        (element.tag, "".join(map(str, element.itertext())))
        for element in etree.fromstring(f"<_>{text}</_>").iterdescendants()
    ]


def tagged_words(text: str) -> Counter[tuple[str, str]]:
    """Count the words within elements, each with its element's tag."""
    return Counter((tag, word) for tag, inner in elements(text) for word in re.findall(r"\w+", inner.lower()))


def f1(outputs: Sequence[str], references: Sequence[str]) -> float:
    """Return the F1 score of the words within tags, in per cent."""
    matched = total = 0
    for output, reference in zip(outputs, references, strict=True):
        in_output, in_reference = tagged_words(output), tagged_words(reference)
        matched += (in_output & in_reference).total()
        total += in_output.total() + in_reference.total()
    return round(200 * matched / total, 1)


def by_position(source: str, output: str) -> str:
    """Return `output` with each tag after the same share of its words as in the source. This is a baseline."""
    words = html.escape(plain(output), quote=False).split()
    num_source_words = len(plain(source).split())
    source_so_far = ""
    num_placed = 0
    parts = []
    for part in TAG.split(source):
        if TAG.fullmatch(part):
            until = max(round(len(source_so_far.split()) / num_source_words * len(words)), num_placed)
            parts += [*words[num_placed:until], part]
            num_placed = until
        else:
            source_so_far += part
    return " ".join([*parts, *words[num_placed:]])


def tag_names(text: str) -> Counter[str]:
    return Counter(tag for tag, _ in elements(text))


def terms(source: str, reference: str) -> dict[str, str]:
    """Return the short texts of the tags that occur once on each side, as a glossary."""
    in_source, in_reference = dict(elements(source)), dict(elements(reference))
    reference_counts = tag_names(reference)
    entries = {}
    for tag, count in tag_names(source).items():
        if count == reference_counts[tag] == 1:
            term, translation = in_source[tag].strip(), in_reference[tag].strip()
            is_plain = re.fullmatch(r"[\w -]+", term + translation)
            if is_plain and translation and 0 < len(term.split()) <= MAX_TERM_WORDS:
                entries[term] = translation
    return entries


def texts(translations: list[dict[str, Any]]) -> list[str]:
    return [translation["text"] for translation in translations]


def tags(translator: Any, sources: list[str], references: list[str]) -> dict[str, object]:
    """Compare translating with tags to translating the pieces between them, and to placing tags by position."""
    outputs = texts(translator.translate(sources, format="xml"))
    same = sum(tag_names(source) == tag_names(output) for source, output in zip(sources, outputs, strict=True))
    tagged = [n for n, source in enumerate(sources) if TAG.search(source)]
    parts = {n: TAG.split(sources[n]) for n in tagged}
    pieces = iter(texts(translator.translate([piece for n in tagged for piece in parts[n][::2]], format="xml")))
    apart = {n: "".join(part if k % 2 else next(pieces) for k, part in enumerate(parts[n])) for n in tagged}
    systems = {
        "whole": [outputs[n] for n in tagged],
        "pieces": list(apart.values()),
        "by_position": [by_position(sources[n], outputs[n]) for n in tagged],
    }
    tagged_references = [references[n] for n in tagged]
    return {
        "well_formed_with_the_same_tags": f"{same} of {len(sources)}",
        "chrf_of_all": {
            "whole": chrf(outputs, references),
            "pieces": chrf([apart.get(n, output) for n, output in enumerate(outputs)], references),
        },
        "with_tags": len(tagged),
        **{
            name: {"chrf": chrf(system_outputs, tagged_references), "f1": f1(system_outputs, tagged_references)}
            for name, system_outputs in systems.items()
        },
    }


def glossary(translator: Any, sources: list[str], references: list[str]) -> dict[str, object]:
    """Measure how many terms come out with and without a glossary. Tags, which give them away, are removed."""
    votes = defaultdict[str, Counter[str]](Counter)
    for pair in zip(sources, references, strict=True):
        for source, target in terms(*pair).items():
            votes[source][target] += 1
    entries = {source: counts.most_common(1)[0][0] for source, counts in votes.items()}
    bare = list(map(plain, sources))
    expected = [(n, entries[term]) for n, text in enumerate(bare) for term in _longest_terms(text, entries)]
    figures: dict[str, object] = {"entries": len(entries), "occurrences": len(expected)}
    for name, chosen_glossary in {"without": None, "with": entries}.items():
        outputs = texts(translator.translate(bare, glossary=chosen_glossary))
        hits = sum(target.lower() in outputs[n].lower() for n, target in expected)
        figures[name] = {
            "terms": round(100 * hits / len(expected), 1),
            "chrf": chrf([html.escape(output) for output in outputs], references),
        }
    return figures


def _longest_terms(text: str, entries: dict[str, str]) -> list[str]:
    """Return the glossary's terms in a text, the longest where several match."""
    return re.findall(rf"\b(?:{'|'.join(map(re.escape, sorted(entries, key=len, reverse=True)))})\b", text)


def placeholders(translator: Any, sources: list[str], references: list[str]) -> dict[str, object]:
    """Measure how placeholders come through, against references that have the same ones."""
    pairs = []
    for source, reference in zip(sources, references, strict=True):
        if entries := terms(source, reference):
            for n, (term, translation) in enumerate(entries.items()):
                source, reference = (
                    source.replace(f">{term}<", f">{{{n}}}<"),
                    reference.replace(f">{translation}<", f">{{{n}}}<"),
                )
            pairs.append((plain(source), reference))
    outputs = texts(translator.translate([source for source, _ in pairs]))
    marks = re.compile(r"\{\d+\}")
    intact = sum(
        sorted(marks.findall(output)) == sorted(marks.findall(source))
        for output, (source, _) in zip(outputs, pairs, strict=True)
    )
    return {
        "intact": f"{intact} of {len(pairs)}",
        "chrf": chrf([html.escape(output) for output in outputs], [reference for _, reference in pairs]),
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
    files = (arguments.folder / f"{arguments.split}.{language}" for language in (languages.source, languages.target))
    sources, references = (file.read_text(encoding="utf-8").splitlines() for file in files)
    translator = tolmach.load_translator(arguments.checkpoint)
    for name in arguments.measures:
        print(json.dumps({name: MEASURES[name](translator, sources, references)}), flush=True)


if __name__ == "__main__":
    main()
