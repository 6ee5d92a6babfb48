"""How real gettext catalogues come out, through a running service.

    python benchmarks/catalogues.py MODEL git.po coreutils.po gtk.po --out FOLDER

Of each translated catalogue, a seeded sample of messages is emptied and sent as a document. The checks here share no
code with the pipeline. A message counts as translated if it has changed, and has lost at least half of the words that
the catalogue's own translation has lost.
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from random import Random

import polib
from sacrebleu.metrics.chrf import CHRF

import tolmach

MIN_PLURALS = 20  # which a sample would otherwise have few of
DIRECTIVE = re.compile(
    r"%(?:\d+\$)?[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?))?(?:<\w+>|[hljzt]*[a-zA-Z%])"
)
OPTION = re.compile(r"(?<![\w%>)\]-])--?[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)*")
NUMBER = re.compile(r"\d+")


def sample(catalogue: polib.POFile, size: int, seed: int) -> list[polib.POEntry]:
    """Return a seeded sample of a catalogue's translated messages, with its plural messages first."""
    entries = [entry for entry in catalogue.translated_entries() if entry.msgid]
    Random(seed).shuffle(entries)
    plurals = [entry for entry in entries if entry.msgid_plural][:MIN_PLURALS]
    return [*plurals, *(entry for entry in entries if entry not in plurals)][:size]


def emptied(catalogue: polib.POFile, entries: list[polib.POEntry]) -> polib.POFile:
    """Return a catalogue with the header of `catalogue`, and with these messages untranslated."""
    empty = polib.POFile()
    empty.metadata = catalogue.metadata
    for entry in entries:
        copy = polib.POEntry(msgid=entry.msgid, msgctxt=entry.msgctxt, flags=entry.flags, comment=entry.comment)
        copy.msgid_plural, copy.msgstr_plural = entry.msgid_plural, dict.fromkeys(entry.msgstr_plural, "")
        empty.append(copy)
    return empty


def forms(entry: polib.POEntry) -> list[tuple[str, str]]:
    """Return each translation with its source, for a language with one singular and one plural."""
    if entry.msgid_plural:
        return [(entry.msgid, entry.msgstr_plural[0]), (entry.msgid_plural, entry.msgstr_plural[1])]
    return [(entry.msgid, entry.msgstr)]


def lost_options(source: str, output: str) -> list[str]:
    """Return the command-line options that `output` has lost. A word may be joined to one: `--force-Option`."""
    counts = Counter(OPTION.findall(source))
    return [option for option, count in counts.items() if output.count(option) < count]


def lost_numbers(source: str, output: str) -> list[str]:
    """Return the numbers that `output` has lost, apart from those in format directives."""
    before, after = (Counter(NUMBER.findall(DIRECTIVE.sub(" ", text))) for text in (source, output))
    return list(before - after)


def words(text: str) -> set[str]:
    """Return the words of a message in lower case, without options, directives and the marks of accelerators."""
    return set(re.findall(r"[^\W\d_]{3,}", OPTION.sub(" ", DIRECTIVE.sub(" ", text)).replace("_", "").lower()))


def is_translated(source: str, output: str, reference: str) -> bool:
    """Return whether `output` has changed at least half of the words that the reference changes."""
    to_change = words(source) - words(reference)
    return output != source and len(to_change & words(output)) <= len(to_change) / 2


def measure(client: tolmach.Client, model: str, path: Path, folder: Path, size: int, seed: int) -> dict[str, object]:
    """Translate a sample of the catalogue at `path` into `folder`, and return the figures of its checks."""
    catalogue = polib.pofile(str(path))
    entries = sample(catalogue, size, seed)
    source_path, output_path = folder / f"{path.stem}.empty.po", folder / path.name
    emptied(catalogue, entries).save(str(source_path))
    document = client.translate_document(source_path, output_path, model=model)
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file", str(folder / f"{path.stem}.mo"), str(output_path)]
    msgfmt = subprocess.run(command, capture_output=True, text=True, check=False)

    outputs = [forms(entry) for entry in polib.pofile(str(output_path))]
    pairs = [pair for output in outputs for pair in output]
    references = [reference for entry in entries for _, reference in forms(entry)]
    firsts = [(*output[0], forms(entry)[0][1]) for output, entry in zip(outputs, entries, strict=True)]
    # Those that the catalogue's translators have left alone, such as names and date formats, need no translation.
    translatable = [
        (source, output, reference) for source, output, reference in firsts if words(source) - words(reference)
    ]
    return {
        "catalogue": path.stem,
        "messages": len(entries),
        "wrapped": sum("\n" in entry.msgid.strip() for entry in entries),
        "plural": sum(bool(entry.msgid_plural) for entry in entries),
        "msgfmt": msgfmt.stderr if msgfmt.returncode else "passes",
        "options": sum(len(OPTION.findall(source)) for source, _ in pairs),
        "options_lost": [option for pair in pairs for option in lost_options(*pair)],
        "numbers": sum(len(NUMBER.findall(DIRECTIVE.sub(" ", source))) for source, _ in pairs),
        "numbers_lost": [number for pair in pairs for number in lost_numbers(*pair)],
        "changed": sum(output != source for source, output, _ in firsts),
        "translated": f"{sum(is_translated(*message) for message in translatable)} of {len(translatable)}",
        "chrf": round(float(CHRF().corpus_score([output for _, output in pairs], [references]).score), 1),
        "warnings": document.get("warning_counts"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("catalogues", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the translated samples")
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tolmach.Client() as client:
        for path in arguments.catalogues:
            figures = measure(client, arguments.model, path, arguments.out, arguments.size, arguments.seed)
            print(json.dumps(figures, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
