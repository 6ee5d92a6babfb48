"""WMT's test sets in SGML."""

from tests.ml.data.sample_files import sgm


def test_sgm_is_paired_by_ids_and_not_by_order(add):
    files = {
        "ref.sgm": sgm("refset", 'trglang="en"', two=["c"], one=["R&D <3", "&quot;b&quot;"], three=["stray"]),
        "src.sgm": sgm("srcset", 'srclang="de"', one=["F&E &copy", "B"], two=["C", "D"]),
        "more.sgm": sgm("refset", 'trglang="en"', two=["see"]),
    }
    imported = add(files, "")
    assert imported.pairs == [("F&E &copy", "R&D <3"), ("B", '"b"'), ("C", "c", "see")]
    assert imported.report.skipped == {"without_target": 1, "without_source": 1}
