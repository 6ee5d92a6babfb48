"""Small files of each format."""

import io
import json
import zipfile
from pathlib import Path

from openpyxl import Workbook

CASES = Path(__file__).with_name("cases")
PAIRS = [
    ("Schöne Grüße aus Köln", "Kind regards from Cologne"),
    ("Das Café öffnet früh, für 5 €", "The café opens early, for €5"),
    ("Äpfel; Birnen", "Apples; pears"),
]


def cases(*names):
    return {name: (CASES / name).read_bytes() for name in names}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(formats=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def tmx(*units, doctype=""):
    """Each unit maps languages to markup."""
    body = "".join(
        "<tu>" + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items()) + "</tu>\n"
        for unit in units
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>{doctype}\n<tmx><header srclang="de"/><body>\n{body}</body></tmx>\n'


def xliff(*files):
    """Each file is its source language, its target language and its units' markup."""
    body = "".join(f'<file source-language="{a}" target-language="{b}"><body>{c}</body></file>' for a, b, c in files)
    return f'<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">\n{body}</xliff>\n'


def trans_unit(source, target):
    return f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>\n"


def po(entries, language="en", more=""):
    header = f'"Content-Type: text/plain; charset=UTF-8\\n"\n"Language: {language}\\n"\n{more}'
    return f'msgid ""\nmsgstr ""\n{header}\n{entries}'


def sgm(kind, attributes, **documents):
    body = "".join(
        f'<doc docid="{name}">\n' + "".join(f'<seg id="{n}">{t}</seg>\n' for n, t in enumerate(texts, 1)) + "</doc>\n"
        for name, texts in documents.items()
    )
    return f"<{kind} {attributes}>\n{body}</{kind}>\n"


def in_every_text_format(pairs):
    sources, targets = zip(*pairs, strict=True)
    sides = ["".join(f'<seg id="{n}">{text}</seg>\n' for n, text in enumerate(side)) for side in (sources, targets)]
    return {
        "text": {"a.de": "\n".join(sources) + "\n", "a.en": "\n".join(targets) + "\n"},
        "tsv": {"a.tsv": "de\ten\n" + "".join(f"{a}\t{b}\n" for a, b in pairs)},
        "csv": {"a.csv": "de,en\n" + "".join(f'"{a}","{b}"\n' for a, b in pairs)},
        "jsonl": {"a.jsonl": "".join(json.dumps({"de": a, "en": b}, ensure_ascii=False) + "\n" for a, b in pairs)},
        "tmx": {"a.tmx": tmx(*({"de": a, "en": b} for a, b in pairs))},
        "xliff": {"a.xlf": xliff(("de", "en", "".join(trans_unit(*pair) for pair in pairs)))},
        "po": {"a.po": po("".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in pairs))},
        "sgm": {"a.sgm": sgm("srcset", 'srclang="de"', d=sources), "b.sgm": sgm("refset", 'trglang="en"', d=targets)},
        "wmt_xml": {
            "a.xml": '<dataset><doc>\n<src lang="de">{}</src><ref lang="en">{}</ref></doc></dataset>'.format(*sides)
        },
    }
