"""Import options, the import report, downloads and the cleaning report."""

import pytest
from playwright.sync_api import expect

from tests.support import toys
from tests.support.service import only_on
from tolmach.cli.demo.phrasebook import pairs


@pytest.mark.slow
@only_on("sqlite")
def test_a_spreadsheet_is_imported_mended_downloaded_and_cleaned(visit, service, tmp_path):
    rows = [*pairs(30), pairs(1)[0], ("=1+1", "two"), ("leer", "")]
    (path := tmp_path / "sheet.csv").write_bytes("".join(f"note;{a};{b}\r\n" for a, b in rows).encode("cp1252"))
    user = visit(service).sign_in(at="/corpora")
    page = user.page
    page.get_by_label("Drop files here").set_input_files(path)
    page.get_by_text("Import options").click()
    user.field("Encoding").fill("klingon")
    user.press("Upload and import")
    user.sees("'klingon' is not an encoding")
    user.forgive("422")
    user.field("Encoding").fill("windows-1252")
    user.audit()
    user.press("Upload and import")

    user.sees("which are the source and the target")
    expect(user.field("Encoding")).to_have_value("cp1252")
    user.field("Columns").fill("2, 3")
    user.field("Source fields").fill("Kind=1")
    user.press("Import")
    user.sees("Name a field with up to 32")
    user.forgive("422")
    user.field("Source fields").fill("kind = 1")
    user.field("Source language").fill("en")
    user.field("Target language").fill("de")
    user.press("Import")
    user.sees("The languages seem to be swapped")
    for fact in ("CSV", "sheet.csv (cp1252)", "Semicolon", "en, as given"):
        expect(user.card("How it was read")).to_contain_text(fact)
    user.sees("Line 33")
    expect(user.card("Preview").get_by_role("columnheader")).to_have_text(["Line", "en", "kind", "de"])
    expect(user.card("Preview").get_by_role("cell", name="note", exact=True)).to_have_count(20)
    expect(page.get_by_label("Download as TMX")).to_have_count(0)
    user.press("Read another way")
    expect(user.field("Source fields")).to_have_value("kind=1")
    user.field("Source fields").fill("")
    user.field("Source language").fill("")
    user.field("Target language").fill("")
    user.audit()
    user.press("Import")
    user.sees_page("sheet-2")
    user.sees("de, told from the text")

    with page.expect_download() as download:
        user.follow("Download as TSV")
    assert download.value.suggested_filename == "sheet-2.tsv"
    assert download.value.path().read_text(encoding="utf-8").endswith("'=1+1\ttwo\n")

    job = service.client.submit(toys.endless("cleaned") | {"data": {"train": "sheet-2", "valid": "val"}})
    try:
        page.goto(f"/jobs/{job['id']}")
        expect(user.card("Cleaning")).to_contain_text("Kept 31 of 32 training pairs.")
    finally:
        service.client.cancel(job["id"])
    page.get_by_text("Duplicates: 1").click()
    expect(user.card("Cleaning").get_by_text(rows[0][0])).to_be_visible()
    user.audit()
    service.job_in(job["id"], "cancelled")
