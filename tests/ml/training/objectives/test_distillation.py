from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.networks import RECURRENT, Toy
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.nn.mapping import probabilities
from tolmach.ml.training.objectives.distillation import Distillation, OnlineDistillation
from tolmach.ml.training.objectives.likelihood import Likelihood
from tolmach.ml.training.objectives.objective import ValidationResult
from tolmach.ml.training.objectives.settings import DistillationSettings, OnlineDistillationSettings
from tolmach.ml.training.objectives.terms import ForwardPass, WeightedSum


def distillation(teacher, **settings):
    return Distillation(teacher.model, DistillationSettings(teacher="t", **settings))


@pytest.mark.parametrize("likelihood", ["cross_entropy", "entmax"])
@pytest.mark.parametrize("loss", ["divergence", "squared_error"])
def test_a_student_that_is_its_teacher_has_nothing_to_learn(likelihood, loss):
    student, teacher = Toy(likelihood=likelihood), Toy(likelihood=likelihood)
    value = distillation(teacher, loss=loss)(ForwardPass(student.model, student.batch))
    assert abs(value.logged) < 1e-10
    assert student.gradient(value.minimised).abs().max() < 1e-10


@pytest.mark.parametrize("likelihood", ["cross_entropy", "sparsemax"])
def test_the_gradient_is_the_difference_of_the_shares_and_padding_adds_nothing(likelihood):
    student, teacher = Toy(likelihood=likelihood), Toy(RECURRENT)
    term, forward = distillation(teacher), ForwardPass(student.model, student.batch)
    value, target = term(forward), ForwardPass(teacher.model, student.batch).logits.softmax(1)
    (gradient,) = torch.autograd.grad(value.minimised, forward.logits)
    assert_close(gradient, probabilities(forward.logits, student.model.output.alpha) - target)
    assert value.logged.isfinite()  # as a divergence from a sparse student would not be
    assert_close(
        value.logged, sum(term(ForwardPass(student.model, PairBatch.of([pair]))).logged for pair in student.pairs)
    )


def test_the_squared_error_is_each_sentences_mean():
    student, teacher = Toy(), Toy(seed=1)
    alone = [
        [ForwardPass(toy.model, PairBatch.of([pair])).logits for toy in (student, teacher)] for pair in student.pairs
    ]
    error = distillation(teacher, loss="squared_error")(ForwardPass(student.model, student.batch)).logged
    assert_close(
        error, sum((student_logits - teacher_logits).square().sum(1).mean() for student_logits, teacher_logits in alone)
    )


@pytest.mark.parametrize(("combine", "kept"), [("addition", 2), ("interpolation", 2 * 0.75)])
def test_terms_are_weighed_and_logged_by_name_from_one_forward_pass(combine, kept):
    student, passes = Toy(), []
    student.model.register_forward_hook(lambda *_: passes.append(1))
    term = distillation(Toy(seed=1), weight=0.25, combine=combine)
    loss = WeightedSum(student.model, Likelihood(weight=2), [term])(student.batch)
    assert (len(passes), list(loss.terms)) == (1, ["loss", "likelihood", "nll", "distillation"])
    assert_close(loss.total, kept * loss.terms["likelihood"] + 0.25 * loss.terms["distillation"])
    assert_close(loss.terms["loss"], loss.total)


class Student:
    """A student whose weights all equal the number of the validation."""

    def __init__(self, **settings):
        self.toy, self.number = Toy(), 0
        self.term = OnlineDistillation(self.toy.model, OnlineDistillationSettings(**settings), keep_best=3)
        assert self.term.weight, "the trial of the largest batch must include the teacher"
        self.term.on_update_start(1)

    def fill(self, value):
        for weight in self.toy.model.parameters():
            weight.data.fill_(value)

    def validate(self, score, epoch=1, scored_weights=nullcontext):
        """The teacher's weights while it is on."""
        self.number += 1
        self.fill(self.number)
        self.term.on_validation(ValidationResult(score, epoch, scored_weights))
        self.fill(-1)
        (value,) = torch.cat([weight.flatten() for weight in self.term.teacher.parameters()]).unique().tolist()
        return value if self.term.weight else None


@pytest.mark.parametrize(
    ("patience", "teachers"), [(1, [None, None, 2, 2, None, 5]), (2, [None] * 3 + [2, None, None])]
)
def test_it_is_on_while_the_run_is_below_its_best(patience, teachers):
    student = Student(patience=patience)
    assert [student.validate(score) for score in (10, 12, 11, 11.5, 12, 9)] == teachers


def test_the_warm_up_counts_epochs_and_not_validations():
    student = Student(warmup_epochs=2)
    assert [student.validate(*validation) for validation in [(9, 0), (1, 0), (1, 1), (1, 1), (1, 2)]] == [None] * 4 + [
        1
    ]


def test_the_mean_of_the_best_waits_for_enough_and_includes_those_that_were_no_record():
    student = Student(teacher_weights="mean_of_best")
    teachers = [student.validate(score) for score in (1, 5, 4, 0, 6, 0)]
    assert teachers == [None, None, 2, 2, None, pytest.approx((2 + 3 + 5) / 3)]


def test_the_moving_average_is_taken_in_place_of_the_weights():
    @contextmanager
    def averaged():
        student.fill(0.5)
        yield

    for teacher, expected in [("moving_average", 0.5), ("best", 1)]:
        student = Student(teacher_weights=teacher)
        assert [student.validate(score, 1, averaged) for score in (2, 1)] == [None, expected]


@pytest.mark.parametrize("teacher", ["best", "mean_of_best"])
def test_its_state_holds_the_teacher_the_count_and_the_switch(teacher):
    scores = (1, 5, 6, 4, 3, 2, 7, 0, 0)
    whole = Student(teacher_weights=teacher, patience=2)
    expected = [whole.validate(score) for score in scores]
    for stop in range(len(scores)):
        first, second = Student(teacher_weights=teacher, patience=2), Student(teacher_weights=teacher, patience=2)
        teachers = [first.validate(score) for score in scores[:stop]]
        second.term.load_state_dict(first.term.state_dict())
        second.number = stop
        assert second.term.is_on == first.term.is_on
        assert teachers + [second.validate(score) for score in scores[stop:]] == expected


def test_while_it_is_off_the_loss_is_the_plain_one_even_under_interpolation():
    student = Student(combine="interpolation", weight=0.5)
    model, batch = student.toy.model, student.toy.batch
    loss = WeightedSum(model, Likelihood(), [student.term])(batch)
    assert_close(loss.total, WeightedSum(model, Likelihood())(batch).total)
    assert (loss.terms["online_distillation"], loss.terms["online_distillation_on"]) == (0, 0)
