"""Glossaries from files, and reading a corpus's files another way."""

from playwright.sync_api import expect

from tests.ml.data.sample_files import CASES, workbook
from tests.support.service import only_on
from tolmach.cli.demo.phrasebook import pairs


def add_glossary(user, file, source, target):
    user.field("From a file").set_input_files(file)
    user.field("Source language").fill(source)
    user.field("Target language").fill(target)
    user.press("Add glossary")


@only_on("sqlite")
def test_a_key_that_only_translates_adds_glossaries_from_files(service, visit, tmp_path):
    key = service.client.create_key("terminologist", ["translate"])["key"]
    user = visit(service).sign_in(key, at="/translate/glossaries")
    page = user.page
    add_glossary(user, CASES / "glossary-1251.csv", "en", "ru")
    expect(page.get_by_role("cell", name="собака")).to_be_visible()
    user.sees("was read as cp1251")

    page.go_back()
    (sheet := tmp_path / "furniture.xlsx").write_bytes(
        workbook(
            Terms=[["noun", "chair", "Sessel"], ["noun", "lamp", "Lampe"], ["noun", "chair", "Stuhl"], ["x", "bed"]]
        )
    )
    add_glossary(user, sheet, "en", "de")
    user.sees("which are the source and the target")
    user.field("Columns").fill("2, 3")
    user.press("Add glossary")
    expect(page.get_by_role("alert")).to_contain_text(["gives 'chair' a second translation", "Line 4"])
    user.forgive("422")
    sheet.write_bytes(workbook(Terms=[["noun", "chair", "Sessel"]]))
    add_glossary(user, sheet, "en", "de")
    expect(page.get_by_role("cell")).to_have_text(["chair", "Sessel", ""])
    for glossary in service.client.glossaries():
        if glossary["key_name"] == "terminologist":
            service.client.delete_glossary(glossary["id"])


@only_on("sqlite")
def test_files_are_swapped_and_removed_when_read_another_way(service, visit, tmp_path):
    german, english = zip(*pairs(30), strict=True)
    files = {"data_in.txt": german, "data_out.txt": english, "data_more.txt": english}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    user = visit(service).sign_in(at="/corpora")
    page = user.page
    page.get_by_label("Drop files here").set_input_files([tmp_path / name for name in files])
    expect(user.field("Name")).to_have_value("data")
    user.field("Name").fill("another-way")
    user.press("Upload and import")
    user.sees("de, told from the text")

    user.press("Read another way")
    expect(user.field("Source language")).to_have_value("")
    expect(user.field("Target language")).to_have_value("")
    user.press("Remove data_more.txt")
    user.press("Swap source and target")
    user.press("Import")
    user.sees_page("another-way-2")
    expect(user.card("How it was read")).to_contain_text("data_out.txt (utf-8), data_in.txt (utf-8)")
    corpus = service.client.corpus("another-way-2")
    assert (corpus["source_language"], corpus["target_language"], len(corpus["files"])) == ("en", "de", 2)
