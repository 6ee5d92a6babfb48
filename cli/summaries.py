"""A finished job's result in a few sentences."""

from collections.abc import Callable

from tolmach.cli.attack_summaries import attack_summary, hardening_summary
from tolmach.cli.output import table
from tolmach.client import JsonObject

_RAW = "The scores are of the raw model, without the pipeline that serves it."
_METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF", "loss": "the loss"}


def summary(kind: str, result: JsonObject) -> str:
    text = _BY_KIND[kind](result)
    if hardening := result.get("hardening"):
        text += f"\n{hardening_summary(hardening)}"
    if gate := result.get("gate"):
        text += f"\n{_gate(gate)}"
    return text


def version_summary(job: JsonObject) -> str:
    """Say whether the job's version is served and is the default, with the commands that make it so."""
    name, version = job["name"], job["version"]
    text = f"{name}:{version['version']} is {'' if version['served'] else 'not '}served as {name}"
    if version["default"] is not None:
        text += f", and is {'' if version['default'] else 'not '}the default for its languages"
    advice = {
        "promote": f"To serve it: tolmach models promote {name} {version['version']}",
        "default": f"To make it the default: tolmach models default {name}",
    }
    return "\n".join([f"{text}.", *(advice[step] for step in version["steps"])])


def _gate(gate: JsonObject) -> str:
    checks = gate["checks"]
    promotion = "Promoted." if checks else "Served without any check."  # as an earlier release did
    sentences = [promotion if gate["promoted"] else "Not promoted.", gate["reason"]]
    if checks and gate["against"]:
        sentences.append(f"It was held against {gate['against']}.")
    if checks and _is_raw(gate):
        sentences.append(_RAW)
    if any("left_out" not in check for check in checks):
        sentences.append(
            "This verdict is from an earlier release, which also judged on sentences that a model had seen."
        )
    warnings = dict.fromkeys(f"{check['corpus']}: {warning}" for check in checks for warning in check["warnings"])
    return "\n".join([" ".join(sentences), *warnings])


def _is_raw(result: JsonObject) -> bool:
    """A result that does not say was stored by release 0.1, which measured only the raw model."""
    return bool(result.get("raw", True))


def _training(result: JsonObject) -> str:
    best = result["best"]
    which = "the mean of the best ones" if best["averaged"] else f"at update {best['step']:,}"
    metric = {"bleu": "greedy validation BLEU", "chrf": "greedy validation chrF"}.get(
        best["metric"], f"validation {best['metric']}"
    )
    if result.get("hardened"):
        metric = f"mean clean and attacked {metric}"
    vocabulary = f", with a vocabulary of {size:,}" if (size := result.get("vocabulary_size")) else ""
    text = (
        f"Trained for {result['updates']:,} updates in {result['minutes']:.1f} minutes{vocabulary}. "
        f"The best checkpoint, {which}, has a {metric} of {best['score']:.2f}."
    )
    if base := result.get("base"):
        text += (
            " Tuning did not beat the start, so that is kept." if base["won"] else f" It began at {base['score']:.2f}."
        )
    if learned := result.get("learned_valid_pairs"):
        text += (
            f" It has trained on {learned:,} of the {result['valid_pairs']:,} validation pairs, so that score says "
            "little about new text."
        )
    if base and "domain" in base:  # release 0.1 did not measure it
        text += "".join(f" {sentence}" for sentence in _forgetting(base))
    if not result["stop_reason"].startswith("max_"):
        text += f" It ended early, by training.{result['stop_reason']}."
    if skipped := sum(result["skipped_updates"].values()):
        text += f" Updates skipped: {skipped:,}."
    if long_pairs := result.get("long_valid_pairs"):
        text += f" Validation pairs left out as too long: {long_pairs:,}."
    return " ".join([text, *_cleaning(result["cleaning"])]) if "cleaning" in result else text


def _forgetting(base: JsonObject) -> list[str]:
    """Say what a tuning has done to keep what its base knew, and how much it has kept."""
    sentences = []
    if base["replayed"]:
        sentences.append(f"It replayed {', '.join(entry['corpus'] for entry in base['replayed'])}.")
    if base["interpolation"]:
        sentences.append(f"To forget less, its weights are {base['interpolation']:.0%} the base's.")
    if domain := base["domain"]:
        metric = next(name for name in ("bleu", "chrf", "loss") if name in domain["before"] and name in domain["after"])
        sentences.append(
            f"On the base's validation data ({', '.join(domain['corpora'])}), {_METRIC_NAMES[metric]} went from "
            f"{domain['before'][metric]:.2f} to {domain['after'][metric]:.2f}."
        )
    elif base["replayed"] or base["interpolation"]:
        sentences.append("To see what it has forgotten, evaluate both models on text of the base's kind.")
    return sentences


def _cleaning(report: JsonObject) -> list[str]:
    counts = [f"{own['dropped']:,} {rule.replace('_', ' ')}" for rule, own in report["rules"].items() if own["dropped"]]
    kept = f"Cleaning kept {report['kept']:,} of {report['pairs']:,} pairs (dropped: {', '.join(counts)})."
    return [kept, *report["warnings"]] if counts else report["warnings"]


def _evaluation(result: JsonObject) -> str:
    def cell(score: JsonObject) -> str:
        low, high = score["interval"]
        test = f" (p {score['p_value']:.3f})" if "p_value" in score else ""
        return f"{score['score']:.1f} +/- {(high - low) / 2:.1f}{test}"

    systems = result["systems"]
    rows = [(system["name"], *map(cell, system["scores"].values())) for system in systems]
    lines = [table(("SYSTEM", *map(str.upper, systems[0]["scores"])), rows)]
    if any("model" in system for system in systems):
        glossary = f", with the glossary {result['glossary']['name']}" if result.get("glossary") else ""
        lines.append(_RAW if _is_raw(result) else f"The scores are of what the endpoint serves{glossary}.")
    if left_out := result.get("left_out"):
        lines.append(f"They are of {result['sentences']:,} unseen sentences. Left out: {_listed(left_out)}.")
    lines += (f"{system['name']}: {note}" for system in systems for note in _notes(system))
    return "\n".join(lines)


def _notes(system: JsonObject) -> list[str]:
    notes = list(system["warnings"])
    if terms := system.get("terms"):
        used = f"It used {terms['used']:,} of the {terms['total']:,} terms in the sources."
        notes.append(used if terms["total"] else "No source has a term of the glossary.")
    if warning_counts := system.get("warning_counts"):
        notes.append(f"Warnings: {_listed(warning_counts)}.")
    return notes


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())


def _translation(result: JsonObject) -> str:
    sentences = [f"The corpus {result['corpus']} has {result['pairs']:,} pairs."]
    if _is_raw(result):
        sentences.append("They are the raw model's.")
    if dropped := result["dropped"]:
        sentences.append(f"Dropped: {_listed(dropped)}.")
    if warning_counts := result.get("warning_counts"):
        sentences.append(f"Warnings in those that are kept: {_listed(warning_counts)}.")
    return " ".join(sentences)


def _sweep(result: JsonObject) -> str:
    best = result["best"]
    values = ", ".join(f"{path} {value}" for path, value in best["values"].items())
    return (
        f"The best of {len(result['trials'])} trials, with {values}, has a {result['metric']} of {best['score']:.2f}."
    )


_BY_KIND: dict[str, Callable[[JsonObject], str]] = {
    "train": _training,
    "tune": _training,
    "attack": attack_summary,
    "evaluate": _evaluation,
    "translate": _translation,
    "sweep": _sweep,
    "import": lambda result: f"Imported a model of {result['parameters']:,} parameters.",
}
