"""Times bundles through `bpte run`, and prints a Markdown table.

    run.py latency PATH... [--stock] [-- BPTE_FLAG...]   each case's median time for one execution
    run.py suite PATH... [-- BPTE_FLAG...]               the wall time of one whole run

--stock also times `--engine executorch`, in turn with the native engine. A bundle that the native engine does not pass
ends the run, and one that the stock engine does not pass has no stock time.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROUNDS = 3
SECONDS_PER_ROUND = 0.7


def run_bpte(command: list[str]) -> tuple[list[Any], float]:
    """The cases of the report, and the seconds that the run took."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        start = time.perf_counter()
        done = subprocess.run([*command, "--json", str(report)], capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return [case for bundle in json.loads(report.read_text())["bundles"] for case in bundle["cases"]], seconds


def medians(command: list[str], repeat: int) -> list[float]:
    return [case["latency_ms"]["median"] for case in run_bpte([*command, "--repeat", str(repeat)])[0]]


def repeats_for(command: list[str]) -> int:
    return max(3, min(5000, int(1000 * SECONDS_PER_ROUND / sum(medians(command, 2)))))


def latency(command: list[str], paths: list[Path], with_stock: bool) -> None:
    print("| Bundle | Case | Native, ms |" + " Stock, ms | Ratio |" * with_stock)
    print("|---" * (5 if with_stock else 3) + "|")
    for path in (file for given in paths for file in (sorted(given.rglob("*.bpte")) if given.is_dir() else [given])):
        sides = [[*command, str(path)]]
        stock = [*command, str(path), "--engine", "executorch"]
        if with_stock and subprocess.run(stock, capture_output=True).returncode == 0:
            sides.append(stock)
        repeats = [repeats_for(side) for side in sides]
        rounds = [[medians(side, repeat) for side, repeat in zip(sides, repeats, strict=True)] for _ in range(ROUNDS)]
        for case in range(len(rounds[0][0])):
            best = [min(times[side][case] for times in rounds) for side in range(len(sides))]
            cells = [f"{milliseconds:.3f}" for milliseconds in best]
            if with_stock:
                cells += [f"{best[1] / best[0]:.2f}"] if len(best) == 2 else ["does not pass", ""]
            print(f"| {path.stem} | {case} | {' | '.join(cells)} |", flush=True)


def suite(command: list[str], paths: list[Path]) -> None:
    runs = [run_bpte([*command, *map(str, paths)]) for _ in range(ROUNDS)]
    count, seconds = len(runs[0][0]), statistics.median(seconds for _, seconds in runs)
    print(f"| Cases | Seconds | Cases a second |\n|---|---|---|\n| {count} | {seconds:.3f} | {count / seconds:.0f} |")


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["latency", "suite"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--stock", action="store_true")
    parser.add_argument("--bpte", default=str(Path(__file__).resolve().parent.parent / "build/bpte"))
    options = parser.parse_args(sys.argv[1:split])
    command = [options.bpte, "run", *sys.argv[split + 1 :]]
    if options.kind == "latency":
        latency(command, options.paths, options.stock)
    else:
        suite(command, options.paths)


if __name__ == "__main__":
    main()
