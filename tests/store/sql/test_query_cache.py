from sqlalchemy import text

from tolmach.store.auth import keys, revocation
from tolmach.store.installation import Store
from tolmach.store.settings import ServiceSettings
from tolmach.store.sql import query_cache


def test_an_answer_is_read_again_after_any_process_has_committed_and_not_before(store):
    writer, queries = Store(store.settings), []
    with writer.transaction() as db:
        key, secret = keys.create(db, "app", ["translate"])

    def known():
        return store.cached("key", lambda db: queries.append(1) or keys.authenticate(db, secret)) is not None

    # Postgres counts the commits of all its databases, so another test's may cause a query.
    assert all(known() for _ in range(200))
    assert len(queries) < 100
    with writer.transaction() as db:
        revocation.revoke(db, key.id)
        db.flush()
        assert known()
    assert not known()
    writer.database.close()


def test_a_commit_during_a_query_is_not_missed(store):
    def read_and_be_overtaken(_db):
        with store.transaction() as db:
            keys.create(db, "app", ["translate"])
        return "old"

    assert store.cached("question", read_and_be_overtaken) == "old"
    assert store.cached("question", lambda _: "new") == "new"


def test_no_answer_is_kept_for_long(store, monkeypatch):
    monkeypatch.setattr(query_cache, "_MAX_SECONDS", -1)
    assert [store.cached("question", lambda _, n=n: n) for n in range(2)] == [0, 1]


def test_a_lost_connection_costs_only_a_query(postgres, tmp_path):
    store = Store(ServiceSettings(home=tmp_path, database_url=postgres.new_database()))
    store.cached("question", lambda _: "old")
    with store.transaction() as db:
        others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        db.execute(text(f"SELECT pg_terminate_backend(pid, 5000) FROM {others}"))
    assert store.cached("question", lambda _: "new") == "new"
    assert isinstance(store.database.commit_stamp(), list)
    store.database.close()
