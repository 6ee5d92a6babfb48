"""Whole numbers in a recipe, which the form and YAML both give as text."""

import pytest

from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.tasks.parsing import parse_recipe


def training(settings):
    return parse_recipe(f"{{kind: train, name: m, data: {{train: t}}, training: {{{settings}}}}}".encode()).training


@pytest.mark.parametrize(("text", "meant"), [("10.000", 10_000), ("1.000.000", 1_000_000), ("2.500", 2500)])
def test_dots_between_thousands_are_refused_and_never_read_as_a_smaller_number(text, meant):
    with pytest.raises(
        FieldErrors, match=rf"training\.max_updates: Write a whole number without dots, such as {meant}\."
    ):
        training(f"max_updates: {text}")


def test_a_decimal_point_still_has_its_meaning():
    settings = training("max_updates: 10.0, max_minutes: 1.500")
    assert (settings.max_updates, settings.max_minutes) == (10, 1.5)
