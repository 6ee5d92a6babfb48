"""Reviews that overtake each other, and what becomes of segments when their document goes."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from tests.api.in_process import SOURCE, Connection, add_model, new_key
from tests.store.rows import do
from tests.support.needs import eventually
from tolmach.api.auth.metering import Meter
from tolmach.api.documents.queue import DocumentQueue
from tolmach.api.documents.service import DocumentService
from tolmach.api.review.schemas import SegmentReview
from tolmach.api.review.service import Review
from tolmach.api.translation.caller import Caller
from tolmach.api.translation.selection import ModelChoice
from tolmach.api.translation.service import TranslationService
from tolmach.store import documents
from tolmach.store.errors import Conflict
from tolmach.store.tables import DocumentSegment, DocumentTask


class Sent:
    """A translated text of four equal paragraphs."""

    def __init__(self, service):
        queue = DocumentQueue(service)
        self.service, self.documents, self.key = service, DocumentService(service, queue), new_key(service.store, "a")
        content, choice = "\n\n".join([SOURCE] * 4).encode(), ModelChoice(model="toy", source="de")
        self.id = asyncio.run(self.documents.submit(Connection(), self.key, "a.txt", content, choice))[0].id
        with queue:
            eventually(lambda: self.documents.get(self.id, self.key).state == "done")

    def review(self, number, target):
        return Review(self.service, self.key, self.id, number, SegmentReview(target=target))

    def download(self):
        return self.documents.download(self.documents.get(self.id, self.key))


@pytest.fixture
def sent(store, toy_checkpoint):
    add_model(store, "toy", toy_checkpoint)
    with TranslationService(store, Meter(store)) as service:
        yield Sent(service)


def test_a_slow_review_overwrites_neither_a_later_one_nor_what_has_followed_that(sent):
    slow = sent.review(1, "First.")
    save_others = slow._save_others

    def overtaken(*arguments):
        sent.review(2, "Second.").carry_out(Caller())
        return save_others(*arguments)

    slow._save_others = overtaken
    assert slow.carry_out(Caller()).retranslated == []
    assert sent.download().body.split() == [b"First.", b"Second.", b"Second.", b"Second."]


@pytest.mark.parametrize("has_expired", [False, True])
def test_segments_go_with_their_document(store, sent, has_expired):
    def count(db):
        return db.scalar(select(func.count(DocumentSegment.number)))

    assert do(store, count) == 4
    if has_expired:
        with store.transaction() as db:
            db.execute(update(DocumentTask).values(created_at=datetime.now(UTC) - timedelta(days=8)))
            documents.delete_expired(db)
    else:
        sent.documents.delete(sent.id, sent.key)
    assert do(store, count) == 0


def test_a_document_of_an_earlier_release_has_a_download_and_no_review(store, sent):
    with store.transaction() as db:
        db.execute(update(DocumentTask).values(num_segments=None))
    with pytest.raises(Conflict, match="Send it again"):
        sent.review(1, None).carry_out(Caller())
    assert sent.download().path.is_file()
