"""Writing, searching and exporting entries, suggestions, and the statistics of editing."""

import pytest
from sqlalchemy import event

from tests.api.memories.conftest import DE_EN
from tests.api.problems import refusal
from tests.store.rows import do
from tolmach import TolmachError
from tolmach.api.memories import reading
from tolmach.store import changes
from tolmach.store.memories import suggestions


def test_entries_are_written_corrected_searched_and_deleted(api):
    api.add_memory("shop", [("Öffnen", "Open", "menu"), ("Öffnen", "Opening"), ("100% Wolle", "All wool")])
    ann = api.client_with("train", name="Ann")
    assert ann.add_entries("shop", {"Öffnen": "To open"}) == {"written": 1, "size": 3}
    newest, wool, menu = ann.entries("shop")
    assert (newest["target"], newest["author"], menu["author"]) == ("To open", "Ann", "admin")
    assert ann.entries("shop", search="ÖFF") == [newest, menu]
    assert ann.entries("shop", search="%") == [wool]

    corrected = ann.edit_entry("shop", wool["id"], target="Pure wool")
    assert (corrected["id"], corrected["author"]) == (wool["id"], "Ann")
    assert corrected["updated_at"] > newest["updated_at"]
    moved = ann.edit_entry("shop", menu["id"], context="")  # onto the other entry of its source
    assert ann.entries("shop") == [moved, corrected]
    ann.delete_entry("shop", moved["id"])
    assert ann.memory("shop")["size"] == 1
    assert "no entry" in refusal(api.http.delete(f"/memories/shop/entries/{moved['id']}"), 404)
    actions = [entry["action"] for entry in api.client.audit(subject="shop")]
    assert actions == ["memory.remove", *["memory.write"] * 4, "memory.add"]


def test_bad_requests_are_refused_and_change_nothing(api):
    api.add_memory("shop", {"Ja": "Yes"})
    api.add_memory("other")
    for entry in ({"source": " "}, {"target": ""}, {"target": "a" * 10_001}, {"context": "\0"}, {"author": "Ann"}):
        body = {"entries": [{"source": "Nein", "target": "No"}, {"source": "Ja", "target": "Aye"} | entry]}
        refusal(api.http.post("/memories/shop/entries", json=body), 422)
    for fields in ({"name": "none"}, {"name": "a/b"}, {"source_language": "auto"}, {"options": {"header": True}}):
        refusal(api.http.post("/memories", json={"name": "new", **DE_EN} | fields), 422)
    refusal(api.http.post("/memories", json={"name": "shop", **DE_EN}), 409)
    assert "Did you mean 'shop'" in refusal(api.http.get("/memories/shopp"), 404)
    (entry,) = api.client.entries("shop")
    refusal(api.http.delete(f"/memories/other/entries/{entry['id']}"), 404)
    assert api.pairs("shop") == {"Ja": "Yes"}


def test_a_repeat_of_a_request_does_not_undo_a_later_correction(api):
    api.add_memory("shop")
    request = {"json": {"entries": [{"source": "Ja", "target": "Aye"}]}, "headers": {"Idempotency-Key": "once"}}
    first = api.http.post("/memories/shop/entries", **request)
    api.client.add_entries("shop", {"Ja": "Yes"})
    assert api.http.post("/memories/shop/entries", **request).json() == first.json()
    assert api.pairs("shop") == {"Ja": "Yes"}


def test_matches_are_ranked_by_similarity_and_then_by_context(api):
    api.add_memory(
        "shop",
        [
            ("Der Korb ist leer", "The basket is empty", "page"),
            ("Der Korb ist leer", "Your cart is empty"),
            ("Der Korb ist voll", "The cart is full"),
            ("Vielen Dank", "Thanks"),
        ],
    )
    matches = api.client.matches("shop", "Der Korb ist leer", context="page")
    assert [(match["target"], match["similarity"]) for match in matches] == [
        ("The basket is empty", 1),
        ("Your cart is empty", 1),
        ("The cart is full", 0.75),
    ]


def test_an_export_fills_another_memory_with_the_same_entries(api, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_ENTRIES_AT_ONCE", 2)
    api.add_corpus("old", "Eins\tOne\nZwei\tTwo\nDrei\tThree\n")  # whose entries all have the same time
    api.client.add_memory("shop", corpora="old", **DE_EN)
    entries = [(" <b>Ja</b> &\r\n", "\x1b[1mYes\x1b[0m ]]>", "a\x04b"), ("Ja", "Yes", "x"), ("Ja", "Aye", "y")]
    api.client_with("train", name="Ann <&>").add_entries("shop", entries)
    api.client.export_memory("shop", tmp_path / "shop.tmx")
    api.client.add_memory("copy", tmp_path / "shop.tmx", **DE_EN)

    def described(name):
        return [entry | {"id": 0, "updated_at": entry["updated_at"][:19]} for entry in api.client.entries(name)]

    assert described("copy") == described("shop")
    assert len(described("copy")) == 6
    assert api.translation("Ja", memory="copy")["text"] == "Aye"


def test_a_suggestion_counts_only_once_it_is_accepted(api):
    api.add_memory("shop", {"Ja": "Aye"})
    visitor = api.client_with("translate", name="visitor")
    visitor.suggest("shop", "Ja", "Yep")
    first, second, third = (
        visitor.suggest("shop", *pair) for pair in [("Ja", "Yes"), ("Nein", "Nope"), ("So", "Spam")]
    )
    assert [(item["target"], item["replaces"]) for item in api.client.suggestions("shop")] == [
        ("Yes", "Aye"),
        ("Nope", None),
        ("Spam", None),
    ]
    assert api.translation("Ja", memory="shop")["text"] == "Aye"
    for forbidden in (lambda: visitor.accept_suggestion("shop", first["id"]), lambda: visitor.suggestions("shop")):
        with pytest.raises(TolmachError, match="scope"):
            forbidden()

    assert api.http.post(f"/memories/shop/suggestions/{first['id']}/accept").json()["author"] == "visitor"
    assert api.client.accept_suggestion("shop", second["id"], target="No")["author"] == "admin"
    api.client.reject_suggestion("shop", third["id"])
    refusal(api.http.post(f"/memories/shop/suggestions/{third['id']}/accept"), 404)
    assert api.pairs("shop") == {"Ja": "Yes", "Nein": "No"}
    assert api.client.memory("shop")["suggestions"] == 0


def test_the_queue_of_suggestions_is_bounded_for_each_key_and_for_all(api, monkeypatch):
    monkeypatch.setattr(suggestions, "MAX_PER_KEY", 2)
    monkeypatch.setattr(suggestions, "MAX_PER_MEMORY", 3)
    api.add_memory("shop")
    visitor = api.client_with("translate")
    for client, source in ((visitor, "a"), (visitor, "b"), (visitor, "b")):
        client.suggest("shop", source, "text")
    with pytest.raises(TolmachError, match="no room"):
        visitor.suggest("shop", "c", "text")
    api.client.suggest("shop", "c", "text")
    with pytest.raises(TolmachError, match="no room"):
        api.client.suggest("shop", "d", "text")


def test_the_statistics_count_the_words_that_reviewers_have_edited(api):
    api.add_memory("shop", {"Nicht geprüft": "Not reviewed"})
    assert api.client.editing("shop") == []
    reviewed = [
        {"source": "a", "proposed": "the cart is empty", "target": "The cart is empty."},
        {"source": "b", "proposed": "Thank you all", "target": "Thank you all", "origin": "memory"},
    ]
    api.client.add_entries("shop", reviewed)
    (day,) = api.client.editing("shop")
    assert day | {"day": ""} == {"day": "", "segments": 2, "from_memory": 1, "unchanged_share": 0.5, "edit_rate": 2 / 8}


def test_many_reviewed_entries_are_counted_with_one_update_for_each_origin(api):
    api.add_memory("shop")
    reviewed = [
        {"source": f"Zeile {number}", "proposed": "A row", "target": "A line", "origin": origin}
        for number, origin in enumerate(["model", "memory", "model"] * 20)
    ]
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(api.store.database.engine, "before_cursor_execute", note)
    api.client.add_entries("shop", reviewed)
    event.remove(api.store.database.engine, "before_cursor_execute", note)
    assert sum(statement.startswith("UPDATE review_tallies") for statement in statements) == 2
    (day,) = api.client.editing("shop")
    assert day | {"day": ""} == {"day": "", "segments": 60, "from_memory": 20, "unchanged_share": 0, "edit_rate": 0.5}


def test_every_change_is_news_for_the_dashboard(api):
    client = api.client
    steps = [
        lambda: api.add_memory("shop"),
        lambda: client.add_entries("shop", {"Ja": "Aye"}),
        lambda: client.add_entries("shop", {"Ja": "Yes"}),
        lambda: client.set_default_memory("shop"),
        lambda: client.suggest("shop", "Ja", "Yep"),
        lambda: client.reject_suggestion("shop", client.suggestions("shop")[0]["id"]),
        lambda: client.delete_memory("shop"),
    ]
    for step in steps:
        before = do(api.store, changes.summaries)["memories"]
        step()
        assert do(api.store, changes.summaries)["memories"] != before
