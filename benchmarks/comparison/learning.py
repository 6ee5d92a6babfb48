"""Quality for the time spent: Tolmach from its defaults, and each peer with the best of several settings."""

import math
import sys
from dataclasses import asdict, replace
from operator import itemgetter
from typing import Any

from comparison import ours
from comparison.bench import Bench, Findings, Row
from comparison.datasets import Dataset, captions, tatoeba, tokenised_captions
from comparison.peers.eole import Eole
from comparison.peers.joeynmt import JoeyNMT
from comparison.peers.marian import Marian
from comparison.peers.trainer import REPORT_EVERY, PeerTrainer, Pieces, Setup
from tolmach.ml.tasks.train.defaults import dropout_for

SEEDS = (1, 2)
PUBLISHED_MINUTES = 30

_PEERS: list[type[PeerTrainer]] = [Marian, Eole, JoeyNMT]
_TRIAL_MINUTES, _PEER_MINUTES = 2, 15
_FINALISTS = 2
_LADDER = (1, 1.5, 2, 2.5, 3, 4, 5, 8, 15)  # Tolmach's budgets, in minutes
_LEARNED = 25  # BLEU. A peer below it has gone wrong, and a lead over it says nothing.
_PLAIN = {"model": {"preset": "tiny"}, "training": {"optimizer": "adamw", "precision": "fp32"}}


def five_minutes(bench: Bench) -> Findings:
    """Measure the BLEU that Tolmach's defaults reach in five minutes."""
    runs = [_train_tolmach(bench, captions(bench.data), 5, seed) for seed in SEEDS]
    return Findings([Row("Test BLEU after 5 minutes", [run["test"] for run in runs], 35, 39)], {"runs": runs})


def against_peers(bench: Bench) -> Findings:
    """Measure which share of the best peer's time Tolmach needs to reach that peer's BLEU.

    Short trials choose the finalists and their settings. They favour small models, so the leader also trains its best
    large one.
    """
    dataset = captions(bench.data)
    trials = {
        peer_class: [
            _train_peer(bench, peer_class(dataset, setup, bench.workshop), _TRIAL_MINUTES)
            for setup in peer_class.candidates
        ]
        for peer_class in _PEERS
    }
    best_trials = {peer_class: max(tried, key=itemgetter("valid")) for peer_class, tried in trials.items()}
    finalists = sorted(_PEERS, key=lambda peer_class: -best_trials[peer_class]["valid"])[:_FINALISTS]
    finals = [(peer_class, _train_finalist(bench, peer_class, best_trials[peer_class])) for peer_class in finalists]
    leader, final = max(finals, key=lambda entry: entry[1]["valid"])
    if larger := [trial for trial in trials[leader] if trial["setup"]["width"] > final["setup"]["width"]]:
        finals.append((leader, _train_finalist(bench, leader, max(larger, key=itemgetter("valid")))))
    rows = [
        Row(
            f"Test BLEU after {run['seconds'] / 60:.1f} minutes, {peer_class.name}, width {run['setup']['width']}",
            [run["test"]],
        )
        for peer_class, run in finals
    ]
    best = max((run for _, run in finals), key=itemgetter("test"))
    if best["test"] < _LEARNED:
        sys.exit("No peer has learned, so there is nothing to compare with. Their logs are in the workshop.")

    ladder: list[list[dict[str, Any]]] = []
    shares = [math.inf]
    for minutes in _LADDER:
        runs = [_train_tolmach(bench, dataset, minutes, SEEDS[0])]
        ladder.append(runs)
        if _as_good(runs, best):
            runs += [_train_tolmach(bench, dataset, minutes, seed) for seed in SEEDS[1:]]
        if _as_good(runs, best):
            rows.append(Row(f"Test BLEU after {minutes} minutes, Tolmach", [run["test"] for run in runs]))
            shares = [run["seconds"] / best["seconds"] for run in runs]
            break
    rows.append(Row("Share of the best peer's time, to reach its BLEU", shares, 0.33, 0.2, lower_is_better=True))
    details = {"trials": {peer_class.name: tried for peer_class, tried in trials.items()}, "ours": ladder}
    return Findings(rows, details | {"finals": [{"peer": peer_class.name, **run} for peer_class, run in finals]})


def _as_good(runs: list[dict[str, Any]], peer_run: dict[str, Any]) -> bool:
    """Return whether all runs match the peer's BLEU, on validation data too, so that none wins by luck."""
    return all(run[split] >= peer_run[split] for run in runs for split in ("valid", "test"))


def _train_finalist(bench: Bench, peer_class: type[PeerTrainer], trial: dict[str, Any]) -> dict[str, Any]:
    """Train a peer at length with the settings of a trial, and return its scores.

    A trial is too short to gain by dropout, so that is set from the epochs, by the rule that Tolmach has for itself.
    """
    dataset, setup = captions(bench.data), Setup(**trial["setup"])
    epoch_tokens = Pieces.of(dataset, setup.pieces, bench.workshop).target_tokens()
    epochs = trial["updates"] * setup.batch_tokens * _PEER_MINUTES / _TRIAL_MINUTES / epoch_tokens
    peer = peer_class(dataset, replace(setup, dropout=dropout_for(epochs)), bench.workshop)
    return _train_peer(bench, peer, _PEER_MINUTES) | {"test": dataset.bleu("test", peer.translate("test"))}


def other_corpora(bench: Bench) -> Findings:
    """Compare the defaults, which were chosen on Multi30k de-en, with plain settings on other corpora."""
    runs = {
        f"{dataset.name}, {name}": _train_tolmach(bench, dataset, 3, SEEDS[0], sections)
        for dataset in (captions(bench.data, "en", "fr"), tatoeba(bench.data))
        for name, sections in {"defaults": {}, "plain": _PLAIN}.items()
    }
    return Findings([Row(f"Test BLEU after 3 minutes, {name}", [run["test"]]) for name, run in runs.items()], runs)


def published(bench: Bench) -> Findings:
    """Measure BLEU on tokenised Multi30k en-de, the setting for which papers publish theirs."""
    run = _train_tolmach(bench, tokenised_captions(bench.data), PUBLISHED_MINUTES, SEEDS[0])
    return Findings(
        [Row(f"Tokenised en-de, test BLEU after {PUBLISHED_MINUTES} minutes", [run["test"]], 38, 41.03)], run
    )


def _train_tolmach(
    bench: Bench, dataset: Dataset, minutes: float, seed: int, sections: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Train Tolmach for `minutes`, and return its scores. `seconds` include its start and its vocabulary."""
    sections = sections or {}
    training = sections.get("training", {}) | {"max_minutes": minutes * bench.scale, "seed": seed}
    run = ours.train(dataset, sections | {"training": training}, bench.workshop / "runs" / "learning")
    return {
        "minutes": minutes,
        "seed": seed,
        "seconds": round(run.finished.seconds, 1),
        "tokens": run.curve("train/tokens")[-1],
        "valid": run.bleu(dataset, "valid"),
        "test": run.bleu(dataset, "test"),
        "recipe": run.resolved_recipe(),
    }


def _train_peer(bench: Bench, peer: PeerTrainer, minutes: float) -> dict[str, Any]:
    """Train a peer for about `minutes` without validation, and return its score.

    Its schedule needs the number of updates, so a few are timed first.
    """
    reports = peer.reports(peer.train(4 * REPORT_EVERY))
    (start, _), *_, (end, _) = reports
    pace = (end - start) / (len(reports) - 1)  # seconds for each report
    updates = REPORT_EVERY * max(1, round(60 * minutes * bench.scale / pace))
    seconds = peer.train(updates).seconds
    valid = captions(bench.data).bleu("valid", peer.translate("valid"))
    return {"setup": asdict(peer.setup), "updates": updates, "seconds": round(seconds, 1), "valid": valid}
