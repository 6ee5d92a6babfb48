"""`tolmach translate`, which translates standard input to standard output."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from tolmach.cli.output import tell
from tolmach.client import Client
from tolmach.errors import TolmachError
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import stream_lines

LINES_PER_REQUEST = 200


def translate(
    model: Annotated[str, typer.Argument(help="The model, as NAME, NAME:VERSION or NAME@CHECKPOINT.")],
    beam_size: Annotated[int | None, typer.Option(help="How many hypotheses the search keeps.")] = None,
    n_best: Annotated[
        int | None, typer.Option(help="How many translations to give for each line. It needs --json.")
    ] = None,
    text_format: Annotated[
        str | None, typer.Option("--format", help="The input's format: text, markdown, html or xml.")
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Take the input as one text, whose sentences and tags may span lines.")
    ] = False,
    split: Annotated[
        str | None, typer.Option(help="Where a text is cut: auto, lines_and_sentences, sentences or none.")
    ] = None,
    glossary: Annotated[str | None, typer.Option(help="The name or the id of a glossary to obey.")] = None,
    memory: Annotated[
        str | None, typer.Option(help="A translation memory, or none. By default it is the key's or the pair's.")
    ] = None,
    context: Annotated[
        str | None, typer.Option(help="What comes before each text, or its msgctxt or resource key.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="The language of the input, for a multilingual model; auto detects each line's.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="The language of the output, for a multilingual model.")] = None,
    tab_field: Annotated[
        list[str] | None, typer.Option(help="The name of a further source field, which follows a tab. Repeatable.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Give each line to the model whole and as it is.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each translation, with its score.")
    ] = False,
) -> None:
    """Translate standard input, line by line or whole. Markdown is always taken whole."""
    whole = whole or text_format == "markdown"  # a line does not show whether it is within a block of code
    if n_best not in {None, 1} and not as_json:
        raise TolmachError("Several translations do not fit on one line. Add --json to --n-best.")
    if whole and tab_field:
        raise TolmachError("Fields belong to lines, but the input is taken as one text. Leave --tab-field out.")
    client = Client()
    flags = {
        "beam_size": beam_size,
        "n_best": n_best,
        "format": text_format,
        "split": split,
        "glossary": glossary,
        "memory": memory,
        "context": context,
        "raw": raw,
        "source": source,
        "target": target,
    }
    options = {name: value for name, value in flags.items() if value is not None}
    # One checkpoint for the whole input, even if a better one arrives meanwhile.
    probe = client.translate(model, [], **options)
    pinned = f"{probe['model']}@{probe['checkpoint']}"

    with open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
        first_line = 1
        for lines in _batches(stream_lines(stdin, "standard input", FileLimits()), whole):
            try:
                texts, fields = _split_off_fields(lines, tab_field, first_line) if tab_field else (lines, [])
                texts = ["\n".join(texts)] if whole else texts
                translations = client.translate(pinned, texts, fields=fields, **options)["translations"]
            except TolmachError as error:
                raise TolmachError(f"In lines {first_line:,} to {first_line + len(lines) - 1:,}: {error}") from None
            for line, (text, translation) in enumerate(zip(texts, translations, strict=True), first_line):
                for warning in _placed_warnings(text, translation["warning_details"], line):
                    tell(warning)
                output = json.dumps(translation, ensure_ascii=False) if as_json else translation["text"]
                sys.stdout.buffer.write(f"{output}\n".encode())  # UTF-8, like the input, whatever the locale
            sys.stdout.buffer.flush()
            first_line += len(lines)


def _batches(lines: Iterator[str], whole: bool) -> Iterator[list[str]]:
    """Yield the lines of each request. At a terminal that is one line, so that each gets its answer at once."""
    size = 1 if sys.stdin.isatty() else LINES_PER_REQUEST
    while batch := list(islice(lines, None if whole else size)):
        yield batch


def _placed_warnings(text: str, warnings: list[dict[str, Any]], line: int) -> Iterator[str]:
    """Yield each warning with its line and column. `text` begins at `line`, and the warnings are in its order."""
    position = 0
    for warning in warnings:
        line += text.count("\n", position, warning["start"])
        position = warning["start"]
        column = position - text.rfind("\n", 0, position)
        yield f"Line {line:,}, column {column:,}: {warning['message']} ({warning['code']})"


def _split_off_fields(lines: list[str], names: list[str], first_line: int) -> tuple[list[str], list[dict[str, str]]]:
    """Split lines at their tabs, and return their texts and their further source fields by name."""
    rows = [line.split("\t") if line.strip() else [line, *[""] * len(names)] for line in lines]
    for number, row in enumerate(rows, first_line):
        if len(row) != 1 + len(names):
            raise TolmachError(f"Line {number:,} has {len(row) - 1} tabs, but needs one for each --tab-field.")
    return [row[0] for row in rows], [dict(zip(names, row[1:], strict=True)) for row in rows]
