from datetime import timedelta

import pytest

from tests.store.rows import do
from tolmach.store.auth import keys, sign_ins
from tolmach.store.settings import ServiceSettings
from tolmach.store.tables import Key


def sign_in(store, kind):
    return do(store, lambda db: sign_ins.create(db, db.get(Key, "admin"), kind))[0]


@pytest.mark.parametrize("kind", ["link", "session"])
def test_it_expires(store, kind, monkeypatch):
    assert do(store, sign_ins.authenticate, sign_in(store, kind), kind).name == "admin"
    monkeypatch.setitem(sign_ins.LIFETIMES, kind, timedelta(seconds=-1))
    assert do(store, sign_ins.authenticate, sign_in(store, kind), kind) is None


def test_it_ends_when_the_operator_replaces_the_key(store):
    token = sign_in(store, "session")
    do(store, keys.install_operator_key, ServiceSettings(home=store.settings.home, admin_key="another-long-admin-key"))
    assert do(store, sign_ins.authenticate, token) is None
