"""Only finished translations of XLIFF are pairs, segment by segment."""

import pytest

from tests.ml.data.sample_files import cases, trans_unit, xliff
from tests.ml.translation.documents.translating import translated_text
from tolmach.ml.core.errors import InputError

FINISHED = trans_unit("Haus", "house")


def outcome(imported):
    """The cause that the one other unit is skipped for, or None if it is a pair."""
    assert len(imported.pairs) + sum(imported.report.skipped.values()) == 2
    return next(iter(imported.report.skipped), None)


def segments(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in texts)


def test_rejected_and_machine_made_segments_are_counted_by_cause(add):
    imported = add(cases("drafts.xlf"))
    assert imported.pairs == [("Ein Mann läuft.", "A man runs.")]
    assert imported.report.skipped_lines == {"rejected": [3], "machine_translated": [4]}


@pytest.mark.parametrize(
    ("unit", "target", "trados", "cause"),
    [
        ("", 'state="translated"', "", None),
        ("", 'state="needs-review-translation"', "", "draft"),
        ("", 'state="needs-adaptation"', "", "draft"),
        ("", 'state-qualifier="fuzzy-match"', "", "draft"),
        ("", 'state="translated" state-qualifier="fuzzy-match"', "", None),
        ("", 'state="final" state-qualifier="rejected-grammar"', "", "rejected"),
        ("", 'state="translated" state-qualifier="leveraged-mt"', "", "machine_translated"),
        ("", 'state="signed-off" state-qualifier="mt-suggestion"', "", None),
        ('approved="yes"', 'state-qualifier="mt-suggestion"', "", None),
        ('mq:status="ManuallyConfirmed"', "", "", None),
        ('mq:status="PartiallyEdited"', "", "", "draft"),
        ('mq:status="PreTranslated"', "", "", "draft"),
        ('mq:status="MachineTranslated"', "", "", "machine_translated"),
        ('mq:status="Rejected"', "", "", "rejected"),
        ("", "", 'conf="Translated" origin="tm"', None),
        ("", "", 'origin="interactive"', "draft"),
        ("", "", 'conf="Translated" origin="nmt"', "machine_translated"),
        ("", "", 'conf="ApprovedTranslation" origin="mt"', None),
        ("", "", 'conf="RejectedSignOff"', "rejected"),
    ],
)
@pytest.mark.parametrize("is_segmented", [True, False])
def test_the_states_of_version_1_and_of_its_tools(add, unit, target, trados, cause, is_segmented):
    definitions = f'<s:seg-defs xmlns:s="sdl"><s:seg id="1" {trados}/></s:seg-defs>' if trados else ""
    marked = (
        f'<trans-unit xmlns:mq="MQXliff" {unit}><source>Hund</source><seg-source>{segments((1, "Hund"))}</seg-source>'
        f"<target {target}>{segments((1, 'dog')) if is_segmented else 'dog'}</target>{definitions}</trans-unit>"
    )
    assert outcome(add({"a.xlf": xliff(("de", "en", FINISHED + marked))})) == cause


def version_2(*units):
    body = "".join(f'<unit id="u{n}">{unit}</unit>' for n, unit in enumerate(units))
    namespace = "urn:oasis:names:tc:xliff:document:2.0"
    return f'<xliff xmlns="{namespace}" version="2.0" srcLang="de" trgLang="en"><file id="f">{body}</file></xliff>'


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ('state="translated"', None),
        ('state="initial"', "draft"),
        ('state="translated" subState="x:mt"', "machine_translated"),
        ('state="translated" subState="x:Rejected"', "rejected"),
        ('state="reviewed" subState="tolmach:needs-review"', None),
    ],
)
def test_the_states_of_version_2(add, attributes, cause):
    units = (f"<segment {state}><source>Hund</source><target>dog</target></segment>" for state in ("", attributes))
    assert outcome(add({"a.xlf": version_2(*units)})) == cause


@pytest.mark.parametrize(
    "content",
    [
        xliff(("de", "en", FINISHED + '<trans-unit id="2"><source>Hund</source></trans-unit>')),
        version_2(*(f"<segment><source>Hund</source>{target}</segment>" for target in ("<target>dog</target>", ""))),
    ],
    ids=["1.2", "2.0"],
)
def test_a_model_never_learns_from_a_document_that_it_has_translated(add, content):
    assert outcome(add({"a.xlf": translated_text("a.xlf", content, check_languages=False)})) == "machine_translated"


def test_segments_are_paired_by_their_ids_and_a_paragraph_whose_ids_differ_stays_whole(add):
    marked = segments((1, "Eins."), (2, "Zwei."), (3, "Drei."))
    source = f"<source>Eins. Zwei. Drei.</source><seg-source>{marked}</seg-source>"
    targets = [segments((2, "Two."), (1, "One.")), segments((7, "One, two."), (8, "Three."))]
    units = "".join(f"<trans-unit>{source}<target>{target}</target></trans-unit>" for target in targets)
    imported = add({"a.xlf": xliff(("de", "en", units))})
    assert imported.pairs == [("Eins.", "One."), ("Zwei.", "Two."), ("Eins. Zwei. Drei.", "One, two. Three.")]
    assert imported.report.blank_pairs == 1


@pytest.mark.parametrize("languages", ["de en", ""])
def test_each_file_may_spell_its_languages_in_its_own_way(add, languages):
    content = xliff(("de-DE", "en-US", FINISHED), ("de", "en", trans_unit("Hund", "dog")))
    imported = add({"a.xlf": content}, languages)
    assert (imported.languages, imported.pairs) == ("de to en", [("Haus", "house"), ("Hund", "dog")])


def test_xliff_sets_aside_what_is_not_a_translation(add):
    units = (
        '<trans-unit><source>a<x id="1"/></source><target><g id="2">b</g></target>'
        "<alt-trans><target>older</target></alt-trans></trans-unit>"
        f'<group translate="no">{trans_unit("c", "c")}</group>'
        '<trans-unit><source>d</source><target state="needs-translation">d</target></trans-unit>'
    )
    files = {"a.xlf": xliff(("de", "en", units), ("de", "fr", trans_unit("e", "f")))}
    imported = add(files)
    assert imported.pairs == [("a", "b")]
    assert imported.report.skipped == {"not_to_translate": 1, "needs_translation": 1, "other_languages": 1}
    with pytest.raises(InputError, match="has de to en and de to fr"):
        add(files, "de")


def test_xliff_2_has_a_pair_for_each_segment_and_its_languages_can_be_overridden(add):
    content = (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="fr"><file><unit>'
        '<segment><source><pc id="1">a</pc><cp hex="0007"/></source><target>b</target></segment>'
        "<ignorable><source>-</source><target>-</target></ignorable>"
        "<segment><source>c</source><target>d</target></segment></unit></file></xliff>"
    )
    imported = add({"a.xlf": content})
    assert (imported.languages, imported.pairs) == ("de to en", [("a\a", "b"), ("c", "d")])
    assert imported.report.warnings == ["The file declares its target as fr, but it is stored as en."]
