"""`tolmach translate`: lines in, lines out."""

import json
import sys
from itertools import islice
from typing import Annotated

import typer

from tolmach.cli.output import tell
from tolmach.client import Client
from tolmach.errors import TolmachError
from tolmach.ml.corpora.lines import Limits, stream_lines

LINES_PER_REQUEST = 200


def translate(
    model: Annotated[str, typer.Argument(help="NAME, NAME:VERSION or NAME@CHECKPOINT.")],
    beam_size: Annotated[int | None, typer.Option(help="Hypotheses kept at each step.")] = None,
    n_best: Annotated[int | None, typer.Option(help="Translations for each line; needs --json.")] = None,
    form: Annotated[str | None, typer.Option("--format", help="text, html or xml; of each line.")] = None,
    glossary: Annotated[str | None, typer.Option(help="The name or the id of a glossary to obey.")] = None,
    source: Annotated[str | None, typer.Option(help="The language of the input, for a multilingual model.")] = None,
    target: Annotated[str | None, typer.Option(help="The language of the output, likewise.")] = None,
    tab_field: Annotated[
        list[str] | None, typer.Option(help="The name of a further source field, which follows a tab. Repeatable.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Give each line to the model whole and as it is.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON document a line, with scores.")] = False,
) -> None:
    """Translate standard input, line by line."""
    if n_best not in {None, 1} and not as_json:
        raise TolmachError("Several translations do not fit on one line. Add --json to --n-best.")
    client = Client()
    given = {"beam_size": beam_size, "n_best": n_best, "format": form, "glossary": glossary, "raw": raw}
    options = {
        name: value for name, value in (given | {"source": source, "target": target}).items() if value is not None
    }
    # One checkpoint for the whole input, even if a better one arrives meanwhile.
    first = client.translate(model, [], **options)
    pinned = f"{first['model']}@{first['checkpoint']}"

    with open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
        lines, done = stream_lines(stdin, "standard input", Limits()), 0
        while texts := list(islice(lines, 1 if sys.stdin.isatty() else LINES_PER_REQUEST)):
            try:
                sources, fields = _with_fields(texts, tab_field, done) if tab_field else (texts, [])
                translations = client.translate(pinned, sources, fields=fields, **options)["translations"]
            except TolmachError as error:
                raise TolmachError(f"In lines {done + 1:,} to {done + len(texts):,}: {error}") from None
            for translation in translations:
                done += 1
                for warning in translation["warnings"]:
                    tell(f"Line {done:,}: {warning}")
                line = json.dumps(translation, ensure_ascii=False) if as_json else translation["text"]
                sys.stdout.buffer.write(f"{line}\n".encode())  # UTF-8, like the input, whatever the locale
            sys.stdout.buffer.flush()


def _with_fields(lines: list[str], names: list[str], before: int) -> tuple[list[str], list[dict[str, str]]]:
    rows = [line.split("\t") if line.strip() else [line, *[""] * len(names)] for line in lines]
    for number, row in enumerate(rows, before + 1):
        if len(row) != 1 + len(names):
            raise TolmachError(f"Line {number:,} has {len(row) - 1} tabs, but needs one for each --tab-field.")
    return [row[0] for row in rows], [dict(zip(names, row[1:], strict=True)) for row in rows]
