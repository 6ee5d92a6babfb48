"""The beam makes its way through terms that the model finds unlikely, and round forbidden ones."""

from functools import partial

import pytest
import torch

from tolmach.ml.data.tokenizers.special_ids import BOS, EOS
from tolmach.ml.inference.beam import beam_search
from tolmach.ml.inference.guides import Guide
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.terms import TermConstraints

THE, DOG, BARKS, CUR, MON, GREL, GRELS, HOWLS, NEVER = range(10, 19)
OPTIONS = SearchOptions(beam_size=4, n_best=4, length_penalty="none")
# The logits of a model that looks only at the last token. All that are not listed are -20.
LOGITS = {
    BOS: {THE: 0},
    THE: {DOG: 0, CUR: -9, MON: -12},
    **{noun: {BARKS: 0, HOWLS: -8} for noun in (DOG, CUR, GREL, GRELS)},
    MON: {GREL: -1, GRELS: 0},
    **{verb: {EOS: 0} for verb in (BARKS, HOWLS)},
}
TABLE = torch.full((20, 20), -20.0)
for last, logits in LOGITS.items():
    TABLE[last, list(logits)] = torch.tensor(list(logits.values()), dtype=torch.float)
TABLE[:, NEVER] = -100


class Bigrams:
    def step(self, tokens):
        return TABLE[tokens]

    def select(self, sentences, parents):
        pass


def search(*guides):
    """Return for each guide the likeliest of the hypotheses that have the most terms, as the pipeline chooses."""
    terms = TermConstraints(guides, OPTIONS.beam_size)
    n_best_lists = beam_search(Bigrams(), torch.full([len(guides)], 12), OPTIONS, [], terms=terms)
    return [max(n_best, key=partial(count_terms, guide)) for guide, n_best in zip(guides, n_best_lists, strict=True)]


def count_terms(guide, hypothesis):
    return sum(any(bytes(spelling) in bytes(hypothesis.ids) for spelling in term) for term in guide.terms)


CASES = [
    (Guide(), [THE, DOG, BARKS]),
    (Guide(terms=(((CUR,),),)), [THE, CUR, BARKS]),
    (Guide(terms=(((MON, GREL), (MON, GRELS)),)), [THE, MON, GRELS, BARKS]),
    (Guide(terms=(((HOWLS,),), ((MON, GREL),))), [THE, MON, GREL, HOWLS]),
    (Guide(terms=(((NEVER,),),)), [THE, DOG, BARKS]),
    (Guide(terms=(((NEVER,),), ((CUR,),))), [THE, CUR, BARKS]),
    (Guide(forbidden=((DOG,),)), [THE, CUR, BARKS]),
    (Guide(forbidden=((DOG, BARKS),)), [THE, DOG, HOWLS]),
    (Guide(terms=(((MON, GREL), (MON, GRELS)),), forbidden=((MON, GRELS),)), [THE, MON, GREL, BARKS]),
]


@pytest.mark.parametrize(("guide", "expected"), CASES)
def test_the_model_chooses_the_place_and_the_form_and_keeps_its_own_score(guide, expected):
    (best,) = search(guide)
    assert best.ids == [*expected, EOS]
    assert best.score == pytest.approx(TABLE.log_softmax(1)[[BOS, *expected], best.ids].sum().item(), abs=1e-4)


def test_a_sentence_is_the_same_alone_and_among_others():
    guides = [guide for guide, _ in CASES]
    assert search(*guides) == [search(guide)[0] for guide in guides]
