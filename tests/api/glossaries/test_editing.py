"""Editing glossaries of one direction and of several languages, with no service running."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from tests.store.rows import create_job, do
from tolmach.api.glossaries import editing, service
from tolmach.api.glossaries.schemas import GlossaryEdit, NewGlossary, RowsEdit
from tolmach.api.glossaries.selection import choose_glossary
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora import term_checks
from tolmach.ml.data.corpora.term_tables import terms_for
from tolmach.store import glossaries
from tolmach.store.auth import keys
from tolmach.store.errors import Conflict, Invalid, NotFound
from tolmach.store.tables import GlossarySnapshot

EN_DE = {"source_language": "en", "target_language": "de"}
SHOP = {"table": "en,de,forbidden\ncart,Korb,Wagen\nshop,Laden,\n,,Handy\n", **EN_DE}
TERMBASE = {"table": "en,de,fr\ncart,Korb,panier\nshop,,boutique\n"}


def pair(languages):
    source, target = languages.split()
    return LanguagePair(source=source, target=target)


class Editor:
    """Adds a glossary as an admin, and edits it."""

    def __init__(self, store, fields):
        self.store, self.key = store, do(store, keys.get, "admin")
        self.id = service.add_from_json(store, self.key, NewGlossary(name="shop", **fields)).id

    def edit(self, **fields):
        return editing.edit_entries(self.store, self.key, self.id, GlossaryEdit(**fields))

    def change(self, *changes):
        rows = [{"old": old and {"terms": old}, "new": new and {"terms": new}} for old, new in changes]
        return editing.edit_rows(self.store, self.key, self.id, RowsEdit(changes=rows))

    def terms(self, languages="en de"):
        return do(self.store, lambda db: terms_for(service.tables_of(glossaries.get(db, self.id)), pair(languages)))


def entry(source, target="", *forbidden):
    return {"source": source, "target": target, "forbidden": list(forbidden)}


def test_an_edit_changes_only_what_it_names(store):
    shop = Editor(store, SHOP)
    edited = shop.edit(entries=[entry(" cart ", "Warenkorb", "Karre"), entry("till", "Kasse"), entry("", "", "Mail")])
    assert (edited.id, edited.revision, edited.size, edited.directions[0].size) == (shop.id, 2, 5, 3)
    assert shop.terms() == (
        [("cart", "Warenkorb"), ("shop", "Laden"), ("till", "Kasse")],
        [("", "Handy"), ("", "Mail"), ("cart", "Wagen"), ("cart", "Karre")],
    )
    shop.edit(remove=["shop"], allow=[{"target": "Handy"}, {"source": "cart", "target": "Wagen"}])
    assert shop.terms() == ([("cart", "Warenkorb"), ("till", "Kasse")], [("", "Mail"), ("cart", "Karre")])
    assert shop.edit(remove=["cart", "till", ""], name="bare").size == 0
    assert do(store, service.get_readable, shop.key, "bare").id == shop.id


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"entries": [entry("cart", "wagen")]}, "requires 'wagen', which it also forbids"),
        ({"entries": [entry("phone", "Handy")]}, "requires 'Handy', which row 3 forbids"),
        ({"entries": [entry("", "", "Laden")]}, "requires 'Laden'"),
        ({"entries": [entry("a", "b"), entry("a", "c")]}, "Entry 2 of the edit gives 'a' a second translation"),
        ({"entries": [entry("a")]}, "lacks a term or its translation"),
        ({"entries": [entry("a", "b\nc")]}, "line break"),
        ({"entries": [entry("a", "b", " ")]}, "blank forbidden term"),
        ({"remove": ["shop", "Cart"]}, "no entry for 'Cart'"),
        ({"allow": [{"source": "shop", "target": "Wagen"}]}, "does not forbid 'Wagen' for 'shop'"),
    ],
)
def test_a_faulty_edit_is_refused_whole(store, edit, message):
    shop = Editor(store, SHOP)
    before = shop.terms()
    with pytest.raises(InputError, match=message):
        shop.edit(name="renamed", **edit)
    assert (shop.terms(), do(store, glossaries.get, shop.id).name) == (before, "shop")


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_TERMS", "MAX_CHARACTERS", "MAX_TABLES"])
def test_edits_cannot_grow_a_glossary_past_its_limits(store, monkeypatch, limit):
    shop = Editor(store, SHOP)
    monkeypatch.setattr(term_checks, limit, {"MAX_ENTRIES": 3, "MAX_TERMS": 6, "MAX_CHARACTERS": 27}.get(limit, 1))
    shop.edit(name="fits")
    with pytest.raises(InputError, match="at most"):
        shop.edit(entries=[entry("till", "caisse")], source_language="en", target_language="fr")


def test_edits_at_once_all_count(store):
    shop = Editor(store, SHOP)
    with ThreadPoolExecutor(6) as pool:
        edits = pool.map(lambda n: shop.edit(entries=[entry(f"s{n}", "t"), entry("cart", "", f"f{n}")]), range(18))
        assert sorted(edit.revision for edit in edits) == list(range(2, 20))
    assert tuple(map(len, shop.terms())) == (20, 20)


def test_a_row_is_replaced_in_its_place_unless_somebody_has_changed_it(store):
    termbase = Editor(store, TERMBASE)
    termbase.change((["cart", "Korb", "panier"], ["basket", "Korb", "panier"]), (None, ["till", "Kasse", ""]))
    assert termbase.terms("de en").required == [("Korb", "basket"), ("Kasse", "till")]
    with pytest.raises(Conflict, match="change 2 has been changed or deleted"):
        termbase.change((["till", "Kasse", ""], None), (["cart", "Korb", "panier"], ["cart", "Wagen", "panier"]))
    with pytest.raises(InputError, match="an item for each of en, de, fr; got 2"):
        termbase.change((None, ["bag", "Tüte"]))
    assert termbase.change((["till", "Kasse", ""], None)).size == 2


def test_an_edit_of_a_multilingual_glossary_counts_in_every_direction(store):
    termbase = Editor(store, TERMBASE)
    termbase.edit(entries=[entry("cart", "Warenkorb"), entry("shop", "Laden", "Shop")], **EN_DE)
    assert termbase.terms("fr de") == ([("panier", "Warenkorb"), ("boutique", "Laden")], [("boutique", "Shop")])
    edited = termbase.edit(entries=[entry("carrello", "panier")], source_language="it", target_language="fr-FR")
    assert (edited.languages, edited.size, len(edited.directions)) == (["en", "de", "fr", "it"], 2, 12)
    assert termbase.terms("de it").required == [("Warenkorb", "carrello")]

    termbase.edit(remove=["shop"], **EN_DE)
    assert termbase.terms("fr de") == ([("panier", "Warenkorb")], [])
    assert termbase.terms("fr en").required == [("panier", "cart"), ("boutique", "shop")]
    termbase.edit(remove=["panier"], source_language="fr")
    assert termbase.terms("en de").required == []
    with pytest.raises(InputError, match="several directions"):
        termbase.edit(entries=[entry("bag", "Tüte")])
    with pytest.raises(NotFound, match="no such direction"):
        termbase.edit(remove=["shop"], source_language="es")


def test_a_further_direction_of_another_glossary_has_its_own_terms(store):
    shop = Editor(store, SHOP)
    with pytest.raises(Invalid, match="is for en to de, but the translation is de to en"):
        do(store, choose_glossary, shop.key, "shop", pair("de en"))
    shop.edit(entries=[entry("Korb", "basket")], source_language="de", target_language="en")
    assert do(store, choose_glossary, shop.key, "shop", pair("de en")) == (shop.id, 2, "de", "en")
    assert (shop.terms("de en").required, shop.terms().required[0]) == ([("Korb", "basket")], ("cart", "Korb"))


def test_a_name_stands_for_the_newest_glossary_in_each_direction(store):
    older, termbase = Editor(store, SHOP), Editor(store, TERMBASE)
    assert do(store, service.get_readable, older.key, "shop").id == termbase.id
    newer = Editor(store, SHOP)
    chosen = [do(store, choose_glossary, older.key, "shop", pair(languages)).id for languages in ("en de", "fr de")]
    assert chosen == [newer.id, termbase.id]
    assert [glossary.id for glossary in do(store, service.usable_by_name, older.key)] == chosen


def test_a_jobs_attempts_and_children_keep_the_terms_that_it_was_submitted_with(store):
    shop = Editor(store, SHOP)
    recipe = {"kind": "evaluate", "name": "e", "models": ["toy"], "data": {"test": "test"}, "glossary": shop.id}
    with store.transaction() as db:
        parent, child, later = (create_job(db, recipe) for _ in range(3))
        child.parent_id = parent.id
        submitted = glossaries.snapshot(db, parent, shop.id).tables
    shop.edit(remove=["cart"])
    kept = [do(store, glossaries.snapshot, job, shop.id).tables == submitted for job in (parent, child, later)]
    assert kept == [True, True, False]
    do(store, lambda db: db.delete(glossaries.get(db, shop.id)))
    assert do(store, lambda db: db.scalars(select(GlossarySnapshot)).all()) == []


@pytest.mark.parametrize("fields", [SHOP, TERMBASE])
def test_an_edit_for_one_variety_does_not_change_the_terms_of_all(store, fields):
    editor = Editor(store, fields)
    with pytest.raises(InputError, match="has no de-CH, but de"):
        editor.edit(entries=[{"source": "cart", "target": "Chorb"}], source_language="en", target_language="de-CH")
    assert editor.edit(remove=["cart"], source_language="en-GB", target_language="de").revision == 2
