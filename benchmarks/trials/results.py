"""Saved results, and the Markdown tables that are made of them and written into a page of docs/."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

NOT_RUN = "not run"

Figures = dict[str, Any]
# Results are keyed by the name of their trial, and tables by the name of their marker in the page.
Results = dict[str, Figures]
Tables = Callable[[Results], dict[str, str]]


def results_file(name: str) -> Path:
    return ROOT / "benchmarks" / "results" / f"{name}.jsonl"


def page_file(name: str) -> Path:
    return ROOT / "docs" / f"{name}.md"


def read_results(path: Path) -> Results:
    """A trial that was run again has its last result."""
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
    return {row["trial"]: row for row in rows}


def filled_page(name: str, tables: Tables) -> str:
    """The page, with each table between its `<!-- name -->` and the next `<!-- end -->`."""
    made = tables(read_results(results_file(name)))
    return re.sub(
        r"<!-- ([\w ]+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{made[found[1]]}\n<!-- end -->",
        page_file(name).read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def percent(results: Results, trial: str, figure: str = "accuracy", digits: int = 1) -> str:
    """Empty for a figure that the trial does not have."""
    if trial not in results:
        return NOT_RUN
    share = results[trial].get(figure)
    return "" if share is None else f"{100 * share:.{digits}f}"
