"""Run the benchmarks: `python -m benchmarks [SUITE ...]`. Each updates results.json."""

import argparse
import datetime
import json
import os
import platform
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks import accuracy, ar, ar_accuracy, completions, designs, peers, regression, tools

RESULTS = Path(__file__).with_name("results.json")
SUITES: dict[str, Callable[[], Iterable[Any]]] = {
    suite.__name__: suite
    for suite in [
        ar.search,
        ar.hard_series,
        ar.growth,
        ar.ar_calls,
        ar.structure_calls,
        ar_accuracy.against_auto_arima,
        ar_accuracy.price_of_the_rival,
        ar_accuracy.false_structure,
        ar_accuracy.ar_coverage,
        regression.subsets,
        regression.regression_growth,
        regression.regression_calls,
        completions.against_imputation,
        completions.flexible_growth,
        completions.flexible_calls,
        completions.incomplete_tables,
        designs.slopes,
        designs.hard_slopes,
        accuracy.curved_formulas,
        designs.coverage,
        designs.false_choices,
        designs.normal_data,
        tools.own_models,
        tools.simulation,
        tools.plots,
    ]
}


def describe_machine() -> dict[str, str]:
    """What a reader needs to compare these timings with their own."""
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    packages = {name: version(name) for name in ["numpy", "numba", "statsmodels"]}
    versions = {"Python": platform.python_version()} | packages | peers.r_versions()
    return {
        "date": datetime.date.today().isoformat(),
        "machine": f"{os.cpu_count()} cores, {processor.partition(': ')[2] or platform.machine()}",
        "versions": ", ".join(f"{name} {number}" for name, number in versions.items()),
    }


def main() -> None:
    """Print each result as it comes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    chosen = parser.parse_args().suites
    # The peers warn about their starting values.
    warnings.simplefilter("ignore")
    for name in chosen or SUITES:
        print(f"\n{name}: {SUITES[name].__doc__}")
        found = []
        for result in map(asdict, SUITES[name]()):
            print("  ", *result.values(), sep="  ", flush=True)
            found.append(result)
        results = json.loads(RESULTS.read_text()) | describe_machine() | {name: found}
        RESULTS.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
