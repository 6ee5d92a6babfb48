"""A review in the browser, from the upload to the download, by keyboard."""

import re

import polib
from playwright.sync_api import expect

from tests.api.review.test_review import CORRECTED, SOURCE, entries_of, memory  # noqa: F401
from tests.ml.translation.documents.translating import msgfmt_errors
from tests.support.service import only_on

CATALOGUE = f"""
msgid "{SOURCE}"
msgstr ""

#, c-format
msgid "Der kleine Hund %d"
msgstr ""

msgctxt "<b>title</b>"
msgid "{SOURCE}"
msgstr ""

msgid "{{n, plural, one {{Hund}}"
msgstr ""
"""


@only_on("sqlite")
def test_a_catalogue_is_reviewed_from_upload_to_download(service, trained, memory, visit):  # noqa: F811
    user = visit(service).sign_in(at="/translate/documents?model=toy")
    page, keyboard = user.page, user.page.keyboard

    def is_at(number):
        expect(user.field(f"Translation of segment {number}")).to_be_focused()
        return user.field(f"Translation of segment {number}")

    def retype(text):
        keyboard.press("ControlOrMeta+a")
        keyboard.insert_text(text)

    def order():
        return page.get_by_role("listitem", name=re.compile(r"^Segment \d")).evaluate_all(
            "(all) => all.map((each) => each.ariaLabel)"
        )

    user.field("Memory").select_option(memory)
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Drop files here").focus()
        keyboard.press("Space")
    chooser.value.set_files({"name": "review.po", "mimeType": "text/plain", "buffer": CATALOGUE.encode()})
    page.get_by_role("listitem").filter(has_text="review.po").get_by_role("link", name="Review").press("Enter")
    is_at(4)  # the broken message is the most doubtful
    user.sees("It is left untranslated")
    doubtful_first = order()
    retype("{n, plural, other {dogs}}")
    keyboard.press("Control+Enter")
    user.sees("1 of 4 reviewed")
    assert order() == doubtful_first

    user.field("Order").select_option("file")
    is_at(1)
    keyboard.press("Alt+ArrowDown")
    is_at(2)
    retype("The hound")
    keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("lacks %d")
    user.audit()
    user.forgive("422")
    keyboard.press("Alt+ArrowUp")
    is_at(1)
    retype(CORRECTED)
    keyboard.press("Control+Enter")
    expect(is_at(2)).to_have_value("The hound")  # the edit has outlasted the other's answer
    keyboard.press("Control+1")
    expect(is_at(2)).to_have_value("Hound %d")
    keyboard.press("Control+Enter")
    expect(is_at(3)).to_have_value(CORRECTED)  # it has been translated again
    keyboard.press("Control+Enter")
    with page.expect_download() as download:
        keyboard.press("Control+s")
    user.sees("4 of 4 reviewed")

    content = download.value.path().read_bytes()
    targets = [CORRECTED, "Hound %d", CORRECTED, "{n, plural, other {dogs}}"]
    assert (download.value.suggested_filename, msgfmt_errors(content)) == ("review.en.po", "")
    catalogue = polib.pofile(content.decode())
    assert [(entry.msgstr, entry.fuzzy) for entry in catalogue] == [(target, False) for target in targets]
    entries = entries_of(service, memory)
    assert [entries[entry.msgid, entry.msgctxt or ""] for entry in catalogue] == targets
    document_id = re.search(r"/documents/(\w+)", page.url)[1]
    user.leave()
    service.client.delete_document(document_id)
