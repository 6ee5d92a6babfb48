import random
from datetime import UTC, datetime
from itertools import groupby

import pytest
from sqlalchemy import event

from tests.store.rows import create_job
from tolmach.store.jobs import downsampling, history

NOW = datetime.now(UTC)


@pytest.fixture
def db(store):
    with store.transaction() as db:
        yield db


@pytest.fixture
def job(db):
    return create_job(db, {"kind": "train", "name": "m", "data": {"train": "c"}})


def outline(points, width):
    """Return what a drawing shows of each bin of each curve."""
    shapes = {}
    ordered = sorted(points, key=lambda point: (point.name, point.step))
    for place, members in groupby(ordered, key=lambda point: (point.name, point.step // width)):
        members = list(members)
        finite = [point.value for point in members if point.value is not None]
        extremes = min(finite, default=None), max(finite, default=None)
        shapes[place] = members[0].step, members[-1].step, extremes, len(finite) < len(members)
    return shapes


@pytest.mark.parametrize("seed", [1, 2])
def test_a_downsampled_curve_has_the_outline_of_the_whole_through_rewinds_and_late_points(db, job, seed):
    chance, step = random.Random(seed), 0
    for _ in range(500):
        step += chance.choice([0, 1, 1, 3, 10, 10, 90])
        names = chance.sample(["loss", "rate", "bleu"], chance.randint(1, 2))
        values = {name: None if chance.random() < 0.02 else chance.gauss(0, 1) for name in names}
        history.add_metrics(db, job, chance.randint(0, step) if chance.random() < 0.02 else step, values, NOW)
        if chance.random() < 0.02:
            history.rewind(db, job, step := max(0, step - chance.randint(1, 300)))
    whole = history.metrics(db, job.id)
    end = whole[-1].step
    for level in range(end.bit_length() + 1):
        downsampled = downsampling.read(db, job.id, [], 0, None, (end >> level) + 1)
        assert outline(downsampled, 1 << level) == outline(whole, 1 << level)
        assert len(downsampled) <= 5 * len(outline(whole, 1 << level))

    zoomed = downsampling.read(db, job.id, ["loss"], 1030, 2040, 8)
    assert outline(zoomed, 128) == outline(
        [point for point in whole if point.name == "loss" and 1024 <= point.step < 2048], 128
    )
    assert len(downsampling.read(db, job.id, [], 0, None, None)) == len(whole)
    assert downsampling.read(db, job.id, [], end + 1, None, 10) == []


def test_a_reader_fetches_about_as_many_rows_as_it_draws(db, job):
    for step in range(2000):
        history.add_metrics(db, job, step, {"loss": 99 if step == 777 else 1 / (step + 1)}, NOW)
    fetched = []

    @event.listens_for(db, "do_orm_execute")
    def count(state):
        rows = state.invoke_statement().freeze()
        fetched.extend(rows())
        return rows()

    assert (777, 99) in [(point.step, point.value) for point in downsampling.read(db, job.id, [], 0, None, 4)]
    assert 8 < len(fetched) < 60
