"""`tolmach corpus`."""

from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.output import AsJson, show, table
from tolmach.cli.progress import progress_bar
from tolmach.client import Client, Document

app = typer.Typer(help="Add and inspect corpora. Alone, lists them.")


@app.callback(invoke_without_command=True)
def list_corpora(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        corpora = Client().corpora()
        rows = [(c["name"], c["state"], c["source_language"], c["target_language"], c["size"]) for c in corpora]
        show(corpora, as_json, table(("NAME", "STATE", "SOURCE", "TARGET", "PAIRS"), rows))


@app.command()
def add(
    name: str,
    files: Annotated[list[Path], typer.Argument(help="Line-aligned: the source, the target, any further references.")],
    source: Annotated[str, typer.Option(help="The language of the first file, such as de.")],
    target: Annotated[str | None, typer.Option(help="Of the second. One file alone is monolingual text.")] = None,
    as_json: AsJson = False,
) -> None:
    """Upload files and import them as a corpus."""
    corpus = add_with_progress(Client(), name, files, source, target)
    show(corpus, as_json, _summary(corpus))


@app.command("show")
def show_corpus(name: str, as_json: AsJson = False) -> None:
    """Say how a corpus's import went."""
    corpus = Client().corpus(name)
    show(corpus, as_json, _summary(corpus))


def add_with_progress(client: Client, name: str, files: list[Path], source: str, target: str | None) -> Document:
    total, sent = sum(file.stat().st_size for file in files), 0
    with progress_bar(f"Adding {name}") as bar:

        def on_upload(size: int) -> None:
            nonlocal sent
            sent += size
            bar.show(sent / max(total, sent), f"{sent / 1e6:.1f} MB")

        return client.add_corpus(name, files, source_language=source, target_language=target, on_upload=on_upload)


def _summary(corpus: Document) -> str:
    if corpus["state"] != "ready":
        return f"{corpus['name']}: {corpus['state']}. {corpus['error'] or ''}".rstrip()
    source, target = corpus["source_language"], corpus["target_language"]
    text = f"{corpus['name']}: {corpus['size']:,} " + (
        f"pairs, {source} to {target}." if target else f"lines of {source}."
    )
    return f"{text} {dropped_pairs(corpus['report'])}".rstrip()


def dropped_pairs(report: Document | None) -> str:
    if not report or not report["blank_pairs"]:
        return ""
    lines = ", ".join(map(str, report["blank_lines"][:10])) + (" and more" if report["blank_pairs"] > 10 else "")
    return f"Dropped {report['blank_pairs']:,} with a blank side (lines: {lines})."
