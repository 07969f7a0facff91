#!/usr/bin/env python3
"""Time all marginals and P(e) for many rows of evidence, beside pyAgrum's LazyPropagation.

Both run on one thread. Partita's time is its whole process, reading and JSON output included;
pyAgrum's is inference alone. The answers are compared too.
"""

import argparse
import csv
import json
import math
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import pyagrum as gum

Row = dict[str, str]
Answer = tuple[float, list[list[float]]]


def partita(binary: Path, *arguments: object) -> tuple[str, float]:
    """The output of one run, and its CPU seconds."""
    before = os.times()
    output = subprocess.run([binary, *map(str, arguments)], check=True, capture_output=True, text=True).stdout
    after = os.times()
    return output, after.children_user + after.children_system - before.children_user - before.children_system


def draw_rows(binary: Path, network: Path, count: int, share: float, folder: Path) -> list[Row]:
    """Draws from the network, with each cell kept with probability `share`."""
    partita(binary, "sample", network, "-n", count, "--seed", 1, "-o", folder / "draws.csv")
    rng = random.Random(1)
    with (folder / "draws.csv").open(newline="") as draws:
        return [{name: state if rng.random() < share else "" for name, state in row.items()} for row in csv.DictReader(draws)]


def lazy_propagation(network: Path, rows: list[Row]) -> tuple[list[Answer], float]:
    """log10 P(e) and the marginals of each row, and the CPU seconds that they took."""
    gum.setNumberOfThreads(1)
    engine = gum.LazyPropagation(gum.loadBN(str(network)))
    answers, start = [], time.process_time()
    for row in rows:
        engine.setEvidence({name: state for name, state in row.items() if state})
        engine.makeInference()
        answers.append((math.log10(engine.evidenceProbability()), [engine.posterior(name).tolist() for name in row]))
    return answers, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", type=Path, help="a BIF file")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--observed", type=float, default=0.2, help="the share of variables that a row observes")
    parser.add_argument("--binary", type=Path, default=Path("target/release/partita"))
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [row for row in draw_rows(args.binary, args.network, args.rows, args.observed, folder) if any(row.values())]
        with (folder / "rows.csv").open("w", newline="") as table:
            writer = csv.DictWriter(table, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        options = ["--evidence", folder / "rows.csv", "--method", "exact", "--threads", 1, "--json"]
        output, ours = partita(args.binary, "marginals", args.network, *options)
    answers, theirs = lazy_propagation(args.network, rows)

    worst = 0.0
    for result, (log10_z, marginals) in zip(map(json.loads, output.splitlines()), answers, strict=True):
        gaps = [abs(p - q) for pair in zip(result["marginals"], marginals) for p, q in zip(*pair)]
        worst = max(worst, abs(result["log10_z"] - log10_z), *gaps)
    print(f"{len(rows)} rows: partita {ours:.2f} s, pyAgrum {theirs:.2f} s, {theirs / ours:.0f}x; greatest gap {worst:.1e}")


if __name__ == "__main__":
    main()
