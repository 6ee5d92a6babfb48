"""Looking for a user's text within a column, in any case.

`LIKE` and `lower` know only ASCII's letters on SQLite, and on a Postgres with the locale C. The patterns here name both
cases of each letter instead.
"""

from typing import Any

from sqlalchemy import Boolean, ColumnElement, SQLColumnExpression, false
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tolmach.store.errors import Invalid

MAX_CHARACTERS = 1000


class _Matches(FunctionElement[bool]):
    """Whether a text matches a pattern, which is given both as a glob and as a regular expression."""

    type = Boolean()
    inherit_cache = True


@compiles(_Matches)
def _compile_match(match: _Matches, compiler: SQLCompiler, **options: Any) -> str:
    text, glob, expression = match.clauses
    operator, pattern = ("GLOB", glob) if compiler.dialect.name == "sqlite" else ("~", expression)
    return f"({compiler.process(text, **options)} {operator} {compiler.process(pattern, **options)})"


def contains(column: SQLColumnExpression[str], text: str) -> ColumnElement[bool]:
    """Return the condition that a column contains the text, whatever the case of its letters."""
    if len(text) > MAX_CHARACTERS:
        raise Invalid(
            f"A search may have {MAX_CHARACTERS:,} characters, but this has {len(text):,}. Give a part of it."
        )
    if "\0" in text:
        return false()
    glob, expression = "", ""
    for character in text:
        cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
        if len(cases) > 1:
            glob += f"[{''.join(sorted(cases))}]"
            expression += f"[{''.join(sorted(cases))}]"
        else:
            glob += f"[{character}]" if character in "*?[" else character
            expression += f"\\{character}" if character in "\\^$.|?*+()[]{}" else character
    return _Matches(column, f"*{glob}*", expression)
