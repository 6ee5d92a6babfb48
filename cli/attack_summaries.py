"""The results of attacks and of hardening, for a terminal."""

from tolmach.cli.output import table
from tolmach.client import JsonObject


def attack_summary(result: JsonObject) -> str:
    clean, attacked = result["clean"]["bleu"], result["attacked"]["bleu"]
    lines = [f"Raw BLEU went from {clean:.1f} to {attacked:.1f}, with {result['edit_rate']:.0%} of the tokens edited."]
    if result["space"] == "embedding":
        lines.append("The edits are to embeddings. No text gives these translations.")
    rows = [(result["method"], result), *result.get("by_kind", {}).items()]
    rows += [(f"{p['method']} {p.get('max_edits', p.get('rate'))}", p) for p in result.get("curve", [])]
    if baseline := result.get("baseline"):
        rows.append((f"{baseline['method']} (p {baseline['p_value']['bleu']:.3f})", baseline))
    header = ["ATTACK", "RAW BLEU", "RAW CHRF", "SOURCE CHRF", "EDITED", "SUCCESS"]
    cells = [_cells(*row) for row in rows]
    if served := [figures["served"] for _, figures in rows if figures.get("served")]:
        lines.append(_served_sentence(served[0]["clean"], result["served"]))
        header[3:3] = ["SERVED BLEU", "SERVED CHRF"]
        for row, (_, figures) in zip(cells, rows, strict=True):
            row[3:3] = _scores(figures["served"]) if figures["served"] else ["-", "-"]
    lines.append(table(header, cells))
    return "\n".join(lines + result["warnings"])


def hardening_summary(report: JsonObject) -> str:
    rows = [
        (
            "base (kept)" if role == "hardened" and row.get("step") == 0 else role.replace("_", " "),
            f"{row['clean']['bleu']:.1f}",
            f"{row['attacked']['bleu']:.1f}",
            _shown(row.get("replayed", {}).get("bleu"), ".1f"),
            _shown(row.get("won_back"), ".0%"),
        )
        for role, row in report["models"].items()
    ]
    judged = f"{report['sentences']:,} unseen sentences of " if "left_out" in report else ""
    heading = f"Raw BLEU on {judged}{report['corpus']}, under {report['attack']['kind']}:"
    warnings = dict.fromkeys(warning for row in report["models"].values() for warning in row.get("warnings", []))
    return "\n".join([heading, table(("MODEL", "CLEAN", "FRESH ATTACK", "OLD ATTACK", "WON BACK"), rows), *warnings])


def _served_sentence(clean: JsonObject, headline: JsonObject | None) -> str:
    if headline is None:  # a suite's is of the worst case for the raw model
        return f"As served, the clean BLEU is {clean['bleu']:.1f}."
    return f"As served, BLEU went from {clean['bleu']:.1f} to {headline['attacked']['bleu']:.1f}."


def _cells(name: str, figures: JsonObject) -> list[str]:
    shares = (_shown(figures[share], ".0%") for share in ("edit_rate", "success_rate"))
    return [name, *_scores(figures), _shown(figures["source_chrf"], ".1f"), *shares]


def _scores(figures: JsonObject) -> list[str]:
    return [f"{figures['attacked'][metric]:.1f}" for metric in ("bleu", "chrf")]


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
