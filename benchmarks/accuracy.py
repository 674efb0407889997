"""Trains on a file and scores on another, through `nlu-cli`, and prints a row of the table in docs/training.md.

python -m benchmarks.accuracy TRAIN TEST --out MODEL [options of `nlu-cli train`]
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

from tests.servers import CLI

SHARES = ("top_ranked_accuracy", "accuracy", "out_of_scope_recall", "bert_share")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--out", required=True, type=Path)
    options, passed_on = parser.parse_known_args()

    subprocess.run([CLI, "train", options.train, "--out", options.out, *passed_on], stdout=sys.stderr, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    scores = json.loads(subprocess.check_output([CLI, "evaluate", options.test, "--model", options.out, "--json"]))
    cells = [
        " ".join([options.train.parent.name, options.train.stem, *passed_on]),
        *("" if scores[key] is None else f"{100 * scores[key]:.1f}" for key in SHARES),
        f"{scores['expected_calibration_error']:.3f}",
        f"{(used.ru_utime + used.ru_stime) / 60:.1f}",
        f"{used.ru_maxrss / 2**20:.1f}",
    ]
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
