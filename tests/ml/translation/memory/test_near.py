"""Near matches: which are shown, which steer the search, and how the model reads them."""

from dataclasses import replace

import pytest

from tests.ml.translation.models import Scripted, shouting


class Steerable:
    """An engine that notes the pairs of its guides as text, and leaves the search to a scripted model."""

    name = "steerable"

    def __init__(self, model):
        self.model, self.pairs = model, []
        model.pipeline = replace(model.pipeline, steerable_engine=lambda: self)

    def search(self, sources, bounds, options, guides):
        decode = self.model.placeholders.decode
        self.pairs += [(decode(pair.source), decode(pair.values)) for guide in guides for pair in guide.pairs]
        return self.model.search(sources, bounds, options)


def pairs_for(text, memory):
    engine = Steerable(model := shouting())
    model(text, memory=memory)
    return engine.pairs


def test_the_answer_shows_the_similar_entries_the_best_first():
    memory = {"open the old file": "a", "open the new file now": "b", "the cat sat on the mat": "c"}
    (translation,) = shouting()("open the new file", memory=memory)
    assert [(match.target, match.similarity) for match in translation.matches] == [("b", 0.8), ("a", 0.75)]
    assert translation.origin == "model"


def test_a_sentence_that_the_memory_says_little_about_is_not_steered():
    assert pairs_for("the little girl is playing in the garden", {"the file is in the index": "x"}) == []
    scattered = ["little file", "one is playing", "in the index", "garden path"]  # nearly all its words
    assert pairs_for("the little girl is playing in the garden", dict.fromkeys(scattered, "x")) == []


def test_an_entry_with_a_word_that_the_best_matches_lack_steers_too():
    memory = {"a stash is a place for things": "Stash"} | {f"cannot open the {word}": word for word in "bcdefghijklm"}
    assert ("a stash is a place for things", "Stash") in pairs_for("cannot open the stash", memory)


def test_only_the_newest_translation_of_a_source_steers():
    memory = [("open the file", "alt", "a"), ("open the file", "neu", "b")]
    assert pairs_for("open the file now", memory) == [("open the file", "neu")]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("move %s to the {place} now", "nach {place} jetzt %s", ("move X1 to the X2 now", "nach X2 jetzt X1")),
        ("move '%s' to the top now", "„%1$s“ nach oben", ("move X1 to the top now", "X1 nach oben")),
        ("%s: move <b>it</b> to the top", "%s: <b>es</b> nach oben", ("move it to the top", "es nach oben")),
        ("&move it to the top", "nach &oben", ("move it to the top", "nach oben")),
        ("Stop. Move it to the top.", "Halt. Nach oben.", ("Move it to the top.", "Nach oben.")),
    ],
)
def test_an_entry_is_read_as_the_model_would_have_read_and_written_it(source, target, expected):
    assert pairs_for("move it to the end now", {source: target}) == [expected]


def test_a_name_or_a_number_that_the_sentence_lacks_is_not_proposed():
    memory = {"give Zork 7 of the cats": "gib Zork 7 der Katzen"}
    assert pairs_for("give Ann 8 of the cats", memory)[0][1] == "gib der Katzen"
    assert pairs_for("give Zork 7 of the dogs", memory)[0][1] == "gib Zork 7 der Katzen"


def test_a_model_that_has_learned_hints_reads_its_match_and_the_sentence_before():
    model = Scripted(lambda source: ["Gut."])
    model.pipeline = replace(model.pipeline, hints=["matches", "context"])
    model("Hello there. Open the new file.", memory={"Open the old file.": "Mach auf."}, context="Before it.")
    assert "Before it." in model.read[0]
    assert "Mach auf." not in model.read[0]
    assert "Hello there." in model.read[1]
    assert "Mach auf." in model.read[1]


@pytest.mark.parametrize(
    ("text", "source", "steers"),
    [
        ("the branch is not merged", "the branch is merged", False),
        ("the branch is merged", "the branch isn't merged", False),
        ("no branch is not merged", "the branch is not merged", False),
        ("the branch isn't merged", "the branch is not merged", True),
    ],
)
def test_a_close_match_of_the_opposite_meaning_is_shown_but_does_not_steer(text, source, steers):
    assert bool(pairs_for(text, {source: "x"})) == steers
    assert shouting()(text, memory={source: "x"})[0].matches[0].source == source
