"""`tolmach memories`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import regex
import typer
from pydantic import ValidationError

from tolmach.cli.corpora import (
    EncodingOption,
    FormatOption,
    HeaderOption,
    SeparatorOption,
    SheetOption,
    report_notes,
    split_at_commas,
)
from tolmach.cli.output import AsJson, show, tell
from tolmach.cli.progress import progress_bar
from tolmach.client import Client, JsonObject
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.core.text_table import format_table
from tolmach.ml.data.corpora.options import ReadingOptions

app = typer.Typer(help="List translation memories, or add, fill, correct, search, download or delete one.")

_CONTROL = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]")

Files = Annotated[
    list[Path] | None,
    typer.Argument(help="Files that each hold both languages, such as TMX, XLIFF or PO, or one for each language."),
]
Corpora = Annotated[list[str] | None, typer.Option("--corpus", help="A corpus whose pairs to add. Repeatable.")]
Columns = Annotated[str | None, typer.Option(help="The columns of the source and the target, such as 2,3.")]
Context = Annotated[str, typer.Option(help="The entry's context, such as a msgctxt or a resource key.")]
SuggestionId = Annotated[str, typer.Argument(metavar="ID")]


@app.callback(invoke_without_command=True)
def list_memories(
    context: typer.Context,
    usable: Annotated[bool, typer.Option("--usable", help="List those that this key can translate with.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the memories."""
    if context.invoked_subcommand is None:
        memories = Client().memories(usable=usable)
        columns = ("name", "state", "source_language", "target_language", "size", "suggestions")
        rows = [(*map(memory.get, columns), _default_of(memory)) for memory in memories]
        header = ("NAME", "STATE", "SOURCE", "TARGET", "ENTRIES", "SUGGESTIONS", "DEFAULT OF")
        show(memories, as_json, format_table(header, rows))


@app.command()
def add(
    name: str,
    source: Annotated[str, typer.Option(help="The language translated from, such as en.")],
    target: Annotated[str, typer.Option(help="The language translated into.")],
    files: Files = None,
    corpora: Corpora = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    separator: SeparatorOption = None,
    header: HeaderOption = None,
    columns: Columns = None,
    sheet: SheetOption = None,
    as_json: AsJson = False,
) -> None:
    """Create a memory from files and corpora, or an empty one."""
    options = _reading_options(
        columns, format=format, encoding=encoding, separator=separator, header=header, sheet=sheet
    )
    with _showing_progress(name) as on_progress:
        memory = Client().add_memory(
            name,
            files or [],
            source_language=source,
            target_language=target,
            corpora=corpora or [],
            options=options,
            on_progress=on_progress,
        )
    show(memory, as_json, _summary(memory))


@app.command()
def fill(
    name: str,
    files: Files = None,
    corpora: Corpora = None,
    format: FormatOption = None,
    encoding: EncodingOption = None,
    separator: SeparatorOption = None,
    header: HeaderOption = None,
    columns: Columns = None,
    sheet: SheetOption = None,
    as_json: AsJson = False,
) -> None:
    """Add the pairs of files and corpora to a memory. Of two translations of one source, the newer one wins."""
    options = _reading_options(
        columns, format=format, encoding=encoding, separator=separator, header=header, sheet=sheet
    )
    client = Client()
    with _showing_progress(name) as on_progress:
        done = client.fill_memory(name, files or [], corpora=corpora or [], options=options, on_progress=on_progress)
    show(done, as_json, _summary(client.memory(name) | {"latest_import": done}))


@app.command("show")
def show_memory(name: str, as_json: AsJson = False) -> None:
    """Say what a memory holds, and how its latest import went."""
    memory = Client().memory(name)
    show(memory, as_json, _summary(memory))


@app.command()
def entries(
    name: str,
    search: Annotated[str | None, typer.Option(help="Print only the entries that have this text.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most entries to print.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Print a memory's entries, the newest first."""
    listed = Client().entries(name, search=search, limit=limit)
    rows = [(entry["id"], entry["updated_at"][:19], *_texts(entry)) for entry in listed]
    show(listed, as_json, format_table(("ID", "TIME (UTC)", "AUTHOR", "CONTEXT", "SOURCE", "TARGET"), rows))


@app.command()
def matches(name: str, source: str, context: Context = "", as_json: AsJson = False) -> None:
    """Print the entries whose sources are most like a text."""
    listed = Client().matches(name, source, context=context)
    rows = [(match["id"], f"{match['similarity']:.0%}", *_texts(match)) for match in listed]
    show(listed, as_json, format_table(("ID", "SIMILARITY", "AUTHOR", "CONTEXT", "SOURCE", "TARGET"), rows))


@app.command("set")
def set_entry(name: str, source: str, target: str, context: Context = "", as_json: AsJson = False) -> None:
    """Add an entry, or correct the one that has this source and context."""
    answer = Client().add_entries(name, [(source, target, context)])
    show(answer, as_json, f"{name}: {_count_entries(answer['size'])}.")


@app.command()
def remove(name: str, entry_ids: Annotated[list[int], typer.Argument(metavar="ID...")]) -> None:
    """Delete entries by their ids."""
    client = Client()
    for entry_id in entry_ids:
        client.delete_entry(name, entry_id)
        tell(f"Deleted the entry {entry_id}.")


@app.command()
def default(
    name: str,
    unset: Annotated[bool, typer.Option("--unset", help="Stop the memory from being the default.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have every request in the memory's languages use it, unless that names another or its key has a default."""
    memory = Client().set_default_memory(name, not unset)
    languages = f"{memory['source_language']} to {memory['target_language']}"
    show(memory, as_json, f"{name} is {'not ' if unset else ''}the default memory for {languages}.")


@app.command()
def suggest(name: str, source: str, target: str, context: Context = "", as_json: AsJson = False) -> None:
    """Propose an entry, which counts once someone has accepted it."""
    suggestion = Client().suggest(name, source, target, context=context)
    show(suggestion, as_json, f"The suggestion {suggestion['id']} waits to be accepted.")


@app.command()
def suggestions(name: str, as_json: AsJson = False) -> None:
    """Print the suggestions that are waiting, the oldest first."""
    listed = Client().suggestions(name)
    rows = [(item["id"], *_texts(item), _on_one_line(item["replaces"])) for item in listed]
    show(listed, as_json, format_table(("ID", "AUTHOR", "CONTEXT", "SOURCE", "TARGET", "REPLACES"), rows))


@app.command()
def accept(
    name: str,
    suggestion_id: SuggestionId,
    target: Annotated[str | None, typer.Option(help="A translation to store in place of the suggested one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make an entry of a suggestion."""
    entry = Client().accept_suggestion(name, suggestion_id, target=target)
    show(entry, as_json, f"It is now the entry {entry['id']}.")


@app.command()
def reject(name: str, suggestion_id: SuggestionId) -> None:
    """Reject a suggestion, which deletes it."""
    Client().reject_suggestion(name, suggestion_id)
    tell(f"Rejected the suggestion {suggestion_id}.")


@app.command()
def editing(name: str, as_json: AsJson = False) -> None:
    """Print how much reviewers have had to edit, for each day of the last year that had a review."""
    days = Client().editing(name)
    rows = [
        (day["day"], day["segments"], day["from_memory"], f"{day['unchanged_share']:.0%}", f"{day['edit_rate']:.1%}")
        for day in days
    ]
    show(days, as_json, format_table(("DAY (UTC)", "SEGMENTS", "FROM MEMORY", "UNCHANGED", "EDIT RATE"), rows))


@app.command()
def export(name: str, file: Annotated[Path, typer.Argument(help="The TMX file to write.")]) -> None:
    """Download a memory as TMX, with each entry's context, author and time."""
    Client().export_memory(name, file)
    tell(f"Wrote {file}.")


@app.command()
def delete(name: str) -> None:
    """Delete a memory with all its entries and suggestions."""
    Client().delete_memory(name)
    tell(f"Deleted the memory {name}.")


def _reading_options(columns: str | None, **flags: object) -> dict[str, Any]:
    """Return the options that are given. They are checked here, before an upload that may take long."""
    try:
        options = ReadingOptions.model_validate(flags | {"columns": split_at_commas(columns)})
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None
    return options.model_dump(exclude_none=True)


@contextmanager
def _showing_progress(name: str) -> Iterator[Callable[[JsonObject], None]]:
    """Yield a function that shows how far an import has come. A small one, which never calls it, gets no bar."""
    with ExitStack() as stack:
        bar = None

        def on_progress(current: JsonObject) -> None:
            nonlocal bar
            bar = bar or stack.enter_context(progress_bar(f"Filling {name}"))
            total = current["total"]
            bar.show(current["written"] / (total or 1), f"{total:,} pairs" if total else "reading")

        yield on_progress


def _summary(memory: JsonObject) -> str:
    """Return a few lines that say what a memory holds and how its latest import went."""
    languages = f"{memory['source_language']} to {memory['target_language']}"
    lines = [f"{memory['name']}: {_count_entries(memory['size'])}, {languages}."]
    if owner := _default_of(memory):
        lines.append(f"It is the default of the {owner}.")
    if memory["suggestions"]:
        lines.append(f"Suggestions that are waiting: {memory['suggestions']:,}.")
    latest = memory["latest_import"]
    if latest and latest["state"] == "done":
        lines.append(f"Pairs in the latest import: {latest['total']:,}.")
        lines += report_notes(latest["report"]) if latest["report"] else []
    elif latest and latest["state"] == "failed":
        lines.append(f"The latest import has failed. {latest['error']}")
    elif latest:
        lines.append(f"An import is under way, and has written {latest['written']:,} pairs.")
    return "\n".join(lines)


def _count_entries(size: int) -> str:
    return "1 entry" if size == 1 else f"{size:,} entries"


def _default_of(memory: JsonObject) -> str | None:
    return " and ".join(["pair"] * memory["default"] + ["key"] * memory["key_default"]) or None


def _texts(entry: JsonObject) -> list[str | None]:
    return [_on_one_line(entry[name]) for name in ("author", "context", "source", "target")]


def _on_one_line(text: str | None) -> str | None:
    """Return a text with escapes for its line breaks, and for whatever else could steer a terminal."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text) if text else None
