"""Runs clang-tidy on each compiled source whose inputs have changed since it last passed."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """Each source with every file that it includes, as Ninja recorded them."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    resolve = functools.cache(lambda line: (build / line.strip()).resolve())
    records = [[resolve(line) for line in block.splitlines()[1:]] for block in listing.split("\n\n")]
    return {record[0]: record for record in records if record}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("folders", nargs="*", type=Path, default=[ROOT])
    options = parser.parse_args()
    build: Path = options.build.resolve()
    options.cache.mkdir(parents=True, exist_ok=True)
    inputs = inputs_by_source(build)
    settings = subprocess.check_output(["clang-tidy", "--version"]) + digest(ROOT / ".clang-tidy")

    def passes(entry: dict[str, str]) -> bool:
        source = Path(entry["file"])
        key = hashlib.sha256(settings + entry["command"].replace(str(ROOT), "").encode())
        key.update(b"".join(map(digest, inputs[source])))
        stamp = options.cache / key.hexdigest()
        if stamp.exists():
            return True
        done = subprocess.run(["clang-tidy", "-p", build, "--quiet", source], capture_output=True, text=True)
        if done.returncode:
            print(done.stdout or done.stderr, flush=True)
        else:
            stamp.touch()
        return done.returncode == 0

    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(folder.resolve()) for folder in options.folders)
        and not Path(entry["file"]).is_relative_to(build)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy: {len(entries)} files, {failures} with findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
