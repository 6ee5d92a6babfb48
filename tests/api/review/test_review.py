"""A document's review over HTTP, from its memory and its segments to its download."""

import polib
import pytest

from tests.api.problems import refusal
from tests.ml.translation.documents.translating import msgfmt_errors
from tests.support.needs import eventually
from tests.support.service import only_on

SOURCE, TARGET = "Heute sieht der kleine Hund die alte Katze.", "Today the small dog sees the old cat."
SIMILAR, CORRECTED = "Heute sieht der kleine Hund die kleine Katze.", "Today the puppy spots the old cat."
CATALOGUE = f"""
msgid "{SOURCE}"
msgstr ""

msgctxt "title"
msgid "{SOURCE}"
msgstr ""

msgid "{SIMILAR}"
msgstr ""

#, c-format
msgid "Der Hund %s"
msgstr ""

msgid "{{n, plural, one {{Hund}}"
msgstr ""

msgid "translator-credits"
msgstr ""
"""

pytestmark = pytest.mark.usefixtures("trained")


@pytest.fixture
def memory(service):
    languages = {"source_language": "de", "target_language": "en"}
    service.http.post("/memories", json={"name": "reviewed", **languages}).raise_for_status()
    known = {"source": "Der Hund %d", "target": "Hound %d"}
    service.http.post("/memories/reviewed/entries", json={"entries": [known]}).raise_for_status()
    yield "reviewed"
    service.http.delete("/memories/reviewed")


def sent(http, name="a.po", content=CATALOGUE, **choice):
    """Send a document, and return its path when it is done."""
    answer = http.post("/documents", params={"name": name, "model": "toy", **choice}, content=content)
    path = f"/documents/{answer.raise_for_status().json()['id']}"
    eventually(lambda: http.get(path).json()["state"] in {"done", "failed"})
    assert http.get(path).json()["error"] is None
    return path


def entries_of(service, memory):
    items = service.http.get(f"/memories/{memory}/entries").json()["items"]
    return {(entry["source"], entry["context"]): entry["target"] for entry in items}


def test_a_correction_reaches_the_memory_the_segments_like_it_and_the_download(service, memory):
    client, path = service.client, sent(service.http, memory=memory)
    document = service.http.get(path).json()
    assert (document["memory"], document["num_segments"], document["num_reviewed"]) == (memory, 5, 0)
    doubtful = client.segments(document["id"])
    assert [segment["confidence"] for segment in doubtful] == sorted(segment["confidence"] for segment in doubtful)
    assert (doubtful[0]["number"], doubtful[0]["warnings"][0]["code"]) == (5, "untranslated")
    assert service.http.get(f"{path}/segment-order").json()["numbers"] == [segment["number"] for segment in doubtful]
    (match,) = client.segments(document["id"], order="file", limit=1, offset=3)
    assert (match["target"], match["origin"], match["matches"][0]["target"]) == ("Hound %s", "memory", "Hound %d")

    outcome = client.review_segment(document["id"], 1, CORRECTED)
    assert (outcome["saved_as"], outcome["segment"]["state"], outcome["notes"]) == ("entry", "edited", [])
    repeated, similar = outcome["retranslated"]
    assert (repeated["target"], repeated["origin"], repeated["state"]) == (CORRECTED, "memory", "unreviewed")
    assert (similar["source"], similar["matches"][0]["target"]) == (SIMILAR, CORRECTED)

    client.review_segment(document["id"], 2, "A title.")
    again = client.review_segment(document["id"], 1, f"{CORRECTED} Again.")
    assert (2 in [segment["number"] for segment in again["retranslated"]], again["num_reviewed"]) == (False, 2)
    assert (
        entries_of(service, memory).items()
        >= {(SOURCE, ""): f"{CORRECTED} Again.", (SOURCE, "title"): "A title."}.items()
    )
    assert "lacks %s" in refusal(service.http.put(f"{path}/segments/4", json={"target": "Hound"}), 422)
    assert "none with the number 6" in refusal(service.http.put(f"{path}/segments/6", json={}), 404)
    stale = {"target": "Mine.", "revision": 0}
    assert "has reviewed" in refusal(service.http.put(f"{path}/segments/2", json=stale), 409)
    assert "has changed" in refusal(service.http.put(f"{path}/segments/2", json={"revision": 0}), 409)

    client.review_segment(document["id"], 5, "{n, plural, other {dogs}}")
    warnings, document = client.document_warnings(document["id"]), service.http.get(path).json()
    assert [warning["unit"] for warning in warnings if warning["code"] == "untranslated"] == ["translator-credits"]
    assert (document["warning_details"], sum(document["warning_counts"].values())) == (warnings, len(warnings))
    download = service.http.get(f"{path}/result")
    assert download.headers["content-disposition"] == 'attachment; filename="a.en.po"'
    assert msgfmt_errors(download.content) == ""
    catalogue = polib.pofile(download.text)
    assert [entry.fuzzy for entry in catalogue] == [False, False, True, True, False, True]
    assert [entry.msgstr for entry in catalogue[:2]] == [f"{CORRECTED} Again.", "A title."]

    service.http.delete(f"/memories/{memory}").raise_for_status()
    assert [segment["matches"] for segment in client.segments(document["id"], state="unreviewed")] == [[], []]
    assert "has been deleted" in client.review_segment(document["id"], 4)["notes"][0]
    client.delete_document(document["id"])


@only_on("sqlite")
def test_a_key_that_may_only_translate_changes_its_file_and_suggests_free_of_charge(service, memory):
    made = service.client.create_key("translator", ["translate"])
    sender, stranger = (
        service.http_with(made["key"]),
        service.http_with(service.client.create_key("b", ["translate"])["key"]),
    )
    path = sent(sender, memory=memory)
    usage = service.client.usage(made["id"])
    outcome = sender.put(f"{path}/segments/1", json={"target": CORRECTED}).json()
    assert (outcome["saved_as"], outcome["retranslated"][0]["target"]) == ("suggestion", CORRECTED)
    assert sender.get(f"{path}/result").text.count(f'msgstr "{CORRECTED}"') >= 2
    assert (SOURCE, "") not in entries_of(service, memory)
    assert [each["target"] for each in service.http.get(f"/memories/{memory}/suggestions").json()["items"]] == [
        CORRECTED
    ]
    assert service.client.usage(made["id"]) == usage
    assert sender.get(f"{path}/segments", params={"number": 4}).json()["items"][0]["matches"] == []  # it may not read
    for answer in (stranger.get(f"{path}/segments"), stranger.put(f"{path}/segments/1", json={})):
        assert answer.status_code == 404
    sender.delete(path)


@only_on("sqlite")
def test_the_pairs_default_is_used_but_not_its_match_that_would_break_the_file(service, memory):
    service.http.post(f"/memories/{memory}/entries", json={"entries": [{"source": "Die Katze %s", "target": "Cat %d"}]})
    service.client.set_default_memory(memory)
    content = "".join(f'#, c-format\nmsgid "{source} %s"\nmsgstr ""\n\n' for source in ("Der Hund", "Die Katze"))
    path = sent(service.http, content=content)
    assert [each["origin"] for each in service.client.segments(path.rpartition("/")[2], order="file")] == [
        "memory",
        "model",
    ]
    assert msgfmt_errors(service.http.get(f"{path}/result").content) == ""
    service.http.delete(path)


@only_on("postgres")
def test_a_page_without_a_memory_is_reviewed_by_its_blocks(service):
    path = sent(service.http, "a.html", f'<p>{SOURCE}</p>\n<hr title="{SOURCE}">\n<p>{SOURCE}</p>', memory="none")
    outcome = service.http.put(f"{path}/segments/1", json={"target": 'A "dog" &amp; a cat.'}).json()
    assert (outcome["saved_as"], [segment["line"] for segment in outcome["retranslated"]]) == (None, [3])
    edited = '<p>A "dog" &amp; a cat.</p>'
    assert service.http.get(f"{path}/result").text == f'{edited}\n<hr title="{TARGET}">\n{edited}'
    service.http.delete(path)
