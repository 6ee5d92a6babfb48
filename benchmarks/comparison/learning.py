"""Quality for the time spent: Tolmach from its defaults, and each peer with the best of several settings."""

import math
import sys
from dataclasses import asdict, replace
from operator import itemgetter
from typing import Any

from comparison import ours
from comparison.bench import Bench, Findings, Row
from comparison.peers.eole import Eole
from comparison.peers.joeynmt import JoeyNMT
from comparison.peers.marian import Marian
from comparison.peers.trainer import REPORT_EVERY, PeerTrainer, Pieces, Setup
from comparison.tasks import Task, captions, tatoeba, tokenised_captions
from tolmach.ml.tasks.train.sizing import dropout_for

SEEDS = (1, 2)
PUBLISHED_MINUTES = 30

_PEERS: list[type[PeerTrainer]] = [Marian, Eole, JoeyNMT]
_TRIAL_MINUTES, _PEER_MINUTES = 2, 15
_FINALISTS = 2
_LADDER = (1, 1.5, 2, 2.5, 3, 4, 5, 8, 15)  # Tolmach's budgets, in minutes
_LEARNED = 25  # BLEU. A peer below it has gone wrong, and a lead over it says nothing.
_PLAIN = {"model": {"preset": "tiny"}, "training": {"optimizer": "adamw", "precision": "fp32"}}


def five_minutes(bench: Bench) -> Findings:
    runs = [_ours(bench, captions(bench.data), 5, seed) for seed in SEEDS]
    return Findings([Row("Test BLEU after 5 minutes", [run["test"] for run in runs], 35, 39)], {"runs": runs})


def against_peers(bench: Bench) -> Findings:
    """Trials choose finalists and settings. They favour small models, so the leader also trains its best large one."""
    task = captions(bench.data)
    trials = {
        kind: [_peer(bench, kind(task, setup, bench.workshop), _TRIAL_MINUTES) for setup in kind.candidates]
        for kind in _PEERS
    }
    best_trials = {kind: max(tried, key=itemgetter("valid")) for kind, tried in trials.items()}
    finalists = sorted(_PEERS, key=lambda kind: -best_trials[kind]["valid"])[:_FINALISTS]
    finals = [(kind, _final(bench, kind, best_trials[kind])) for kind in finalists]
    leader, final = max(finals, key=lambda own: own[1]["valid"])
    if larger := [trial for trial in trials[leader] if trial["setup"]["width"] > final["setup"]["width"]]:
        finals.append((leader, _final(bench, leader, max(larger, key=itemgetter("valid")))))
    rows = [
        Row(
            f"Test BLEU after {run['seconds'] / 60:.1f} minutes, {kind.name}, width {run['setup']['width']}",
            [run["test"]],
        )
        for kind, run in finals
    ]
    if (best := max((run for _, run in finals), key=itemgetter("test")))["test"] < _LEARNED:
        sys.exit("No peer has learned, so there is nothing to compare with. Their logs are in the workshop.")

    ladder, shares = list[list[dict[str, Any]]](), [math.inf]
    for minutes in _LADDER:
        ladder.append(runs := [_ours(bench, task, minutes, SEEDS[0])])
        if _as_good(runs, best):
            runs += [_ours(bench, task, minutes, seed) for seed in SEEDS[1:]]
        if _as_good(runs, best):
            rows.append(Row(f"Test BLEU after {minutes} minutes, Tolmach", [run["test"] for run in runs]))
            shares = [run["seconds"] / best["seconds"] for run in runs]
            break
    rows.append(Row("Share of the best peer's time, to reach its BLEU", shares, 0.33, 0.2, lower_is_better=True))
    details = {"trials": {kind.name: own for kind, own in trials.items()}, "ours": ladder}
    return Findings(rows, details | {"finals": [{"peer": kind.name, **run} for kind, run in finals]})


def _as_good(runs: list[dict[str, Any]], peers: dict[str, Any]) -> bool:
    """On validation data too, so that no budget is chosen for its luck on the test set."""
    return all(run[split] >= peers[split] for run in runs for split in ("valid", "test"))


def _final(bench: Bench, kind: type[PeerTrainer], trial: dict[str, Any]) -> dict[str, Any]:
    """A trial is too short to gain by dropout, so that follows the epochs, by the rule that Tolmach has for itself."""
    task, setup = captions(bench.data), Setup(**trial["setup"])
    epoch_tokens = Pieces.of(task, setup.pieces, bench.workshop).target_tokens()
    epochs = trial["updates"] * setup.batch_tokens * _PEER_MINUTES / _TRIAL_MINUTES / epoch_tokens
    peer = kind(task, replace(setup, dropout=dropout_for(epochs)), bench.workshop)
    return _peer(bench, peer, _PEER_MINUTES) | {"test": task.bleu("test", peer.translate("test"))}


def other_corpora(bench: Bench) -> Findings:
    """The defaults were chosen on Multi30k de-en. Here they meet `tiny` with AdamW in float32, on other data."""
    runs = {
        f"{task.name}, {name}": _ours(bench, task, 3, SEEDS[0], sections)
        for task in (captions(bench.data, "en", "fr"), tatoeba(bench.data))
        for name, sections in {"defaults": {}, "plain": _PLAIN}.items()
    }
    return Findings([Row(f"Test BLEU after 3 minutes, {name}", [run["test"]]) for name, run in runs.items()], runs)


def published(bench: Bench) -> Findings:
    run = _ours(bench, tokenised_captions(bench.data), PUBLISHED_MINUTES, SEEDS[0])
    return Findings(
        [Row(f"Tokenised en-de, test BLEU after {PUBLISHED_MINUTES} minutes", [run["test"]], 38, 41.03)], run
    )


def _ours(
    bench: Bench, task: Task, minutes: float, seed: int, sections: dict[str, Any] | None = None
) -> dict[str, Any]:
    """`seconds` are those of the whole command, with its start and the learning of the vocabulary."""
    sections = sections or {}
    training = sections.get("training", {}) | {"max_minutes": minutes * bench.scale, "seed": seed}
    run = ours.train(task, sections | {"training": training}, bench.workshop / "runs" / "learning")
    return {
        "minutes": minutes,
        "seed": seed,
        "seconds": round(run.finished.seconds, 1),
        "tokens": run.curve("train/tokens")[-1],
        "valid": run.bleu(task, "valid"),
        "test": run.bleu(task, "test"),
        "recipe": run.resolved_recipe(),
    }


def _peer(bench: Bench, peer: PeerTrainer, minutes: float) -> dict[str, Any]:
    """A peer's schedule needs its number of updates, so a few are timed first. It spends no time on validation."""
    (start, _), *_, (end, _) = reports = peer.reports(peer.train(4 * REPORT_EVERY))
    pace = (end - start) / (len(reports) - 1)  # seconds for each report
    updates = REPORT_EVERY * max(1, round(60 * minutes * bench.scale / pace))
    seconds = peer.train(updates).seconds
    valid = captions(bench.data).bleu("valid", peer.translate("valid"))
    return {"setup": asdict(peer.setup), "updates": updates, "seconds": round(seconds, 1), "valid": valid}
