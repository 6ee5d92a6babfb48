import os

from tolmach.ml.core.folders import atomic_folder, drafts_in


def test_a_folder_is_a_draft_only_while_it_is_filled(tmp_path):
    with atomic_folder(tmp_path / "checkpoints" / "step-1") as draft:
        assert drafts_in(tmp_path) == [draft]
    assert drafts_in(tmp_path) == []


def test_the_search_for_drafts_outlasts_a_folder_that_goes_meanwhile(tmp_path, monkeypatch):
    (pruned := tmp_path / "checkpoints" / "step-1").mkdir(parents=True)

    def remove_and_scan(path, scan=os.scandir):
        if os.fspath(path) == str(pruned):
            pruned.rmdir()
        return scan(path)

    with atomic_folder(pruned.with_name("step-2")) as draft, monkeypatch.context() as patch:
        patch.setattr(os, "scandir", remove_and_scan)
        assert drafts_in(tmp_path) == [draft]
    assert not pruned.exists()
