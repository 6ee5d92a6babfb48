"""The filter for Markdown: CommonMark with GitHub's extensions."""

import re

from markdown_it import MarkdownIt

from tolmach.ml.translation.passages import Passage, Skeleton, Text

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")


def parse_markdown(text: str) -> Skeleton:
    """Return each run of plain text as a passage, between markup that stays as it is."""
    line_starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
    skeleton: Skeleton = []
    position = 0
    for block in _PARSER.parse(text):
        for token in block.children or ():
            if token.type == "text" and token.content and block.map:
                start = text.find(token.content, max(position, line_starts[block.map[0]]))
                if start >= 0:
                    skeleton += [text[position:start], Passage([Text(token.content, token.content, start)])]
                    position = start + len(token.content)
    return [*skeleton, text[position:]]
