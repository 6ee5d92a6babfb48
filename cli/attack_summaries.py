"""The results of attacks and of hardening, for a terminal."""

from tolmach.cli.output import table
from tolmach.client import Document


def attack_summary(result: Document) -> str:
    clean, attacked = result["clean"]["bleu"], result["attacked"]["bleu"]
    lines = [f"BLEU went from {clean:.1f} to {attacked:.1f}, with {result['edit_rate']:.0%} of the tokens edited."]
    if result["space"] == "embedding":
        lines.append("The edits are to embeddings. No text gives these translations.")
    rows = [(result["method"], result), *result.get("by_kind", {}).items()]
    rows += [(f"{p['method']} {p.get('max_edits', p.get('rate'))}", p) for p in result.get("curve", [])]
    if baseline := result.get("baseline"):
        rows.append((f"{baseline['method']} (p {baseline['p_value']['bleu']:.3f})", baseline))
    lines.append(table(("ATTACK", "BLEU", "CHRF", "SOURCE CHRF", "EDITED", "SUCCESS"), [_cells(*row) for row in rows]))
    return "\n".join(lines + result["warnings"])


def hardening_summary(report: Document) -> str:
    rows = [
        (
            role.replace("_", " "),
            f"{row['clean']['bleu']:.1f}",
            f"{row['attacked']['bleu']:.1f}",
            _shown(row.get("replayed", {}).get("bleu"), ".1f"),
            _shown(row.get("won_back"), ".0%"),
        )
        for role, row in report["models"].items()
    ]
    heading = f"BLEU on {report['corpus']}, under {report['attack']['kind']}:"
    return f"{heading}\n{table(('MODEL', 'CLEAN', 'FRESH ATTACK', 'OLD ATTACK', 'WON BACK'), rows)}"


def _cells(name: str, figures: Document) -> tuple[str, ...]:
    scores = (f"{figures['attacked'][metric]:.1f}" for metric in ("bleu", "chrf"))
    shares = (_shown(figures[share], ".0%") for share in ("edit_rate", "success_rate"))
    return name, *scores, _shown(figures["source_chrf"], ".1f"), *shares


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
