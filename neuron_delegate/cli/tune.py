"""`tune`: searches for a model's best options."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from neuron_delegate.cli import arguments
from neuron_delegate.cli.output import VIRTUAL, Output, table
from neuron_delegate.measure.metrics import METRICS
from neuron_delegate.tune.settings import DEFAULT_TRIALS, Settings

if TYPE_CHECKING:
    from neuron_delegate.tune.report.result import TuneResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", type=Path, metavar="FILE", help="default: a small generated model")
    arguments.add_setup(parser)
    arguments.add_backend(parser)
    arguments.add_workload(parser)
    add(
        "--objective",
        action="append",
        metavar="NAME",
        help=f"{', '.join(METRICS)}; two give a Pareto front (default: latency)",
    )
    add(
        "--limit",
        action="append",
        metavar="NAME=BOUND",
        help="what the result has to keep, such as fps=30, p90=20ms, memory=200MB or energy=8mJ",
    )
    add(
        "--energy-run",
        type=arguments.duration,
        default=Settings.energy_s,
        metavar="TIME",
        help="the length of each run that reads the battery (default: %(default)g s)",
    )
    add(
        "--sustained",
        type=arguments.duration,
        default=Settings.duration_s,
        metavar="TIME",
        help="the length of each run for that objective (default: %(default)g s)",
    )
    add("--fps", type=float, help="start inferences at this rate (default: flat out)")
    add(
        "--trials",
        type=int,
        help=f"how many the study is to have (default: about {DEFAULT_TRIALS})",
    )
    add(
        "--budget",
        type=arguments.duration,
        metavar="TIME",
        help="end within this time, such as 10m",
    )
    add(
        "--timeout",
        type=arguments.duration,
        metavar="TIME",
        help="when a run counts as hung (default: by the runs so far)",
    )
    arguments.add_pause(parser)
    add(
        "--compile-jobs",
        type=int,
        metavar="N",
        help="the most compiles at once on a device (default: up to 4, by its cores and memory)",
    )
    add("--space", type=Path, metavar="FILE", help="a search space of your own")
    add("--seed", type=int, default=Settings.seed, help="of the search")
    add("--cold", action="store_true", help="use nothing from earlier studies")
    add("--out", type=Path, metavar="DIR", help="default: a folder for this study in out/tune")
    add("--storage", metavar="URL", help="keep the study in PostgreSQL, to share it among hosts")
    add("--study", metavar="NAME", help="its name there (default: from what is being tuned)")


def run(args: argparse.Namespace, output: Output) -> int:
    from neuron_delegate import api

    settings = Settings(
        backend=args.backend,
        fallback=args.fallback,
        options=arguments.options(args),
        space=args.space,
        objectives=",".join(args.objective or Settings.objectives).split(","),
        limits=args.limit or (),
        duration_s=args.sustained,
        energy_s=args.energy_run,
        fps=args.fps,
        trials=args.trials,
        budget_s=args.budget,
        timeout_s=args.timeout,
        pause_s=args.pause,
        compile_jobs=args.compile_jobs,
        seed=args.seed,
        cold=args.cold,
        out=args.out,
        storage=args.storage,
        study=args.study,
    )
    workload = arguments.workload(args)
    result = api.tune(workload, arguments.setup(args), settings)
    output.result(result, _text(result))
    return 0


def _text(result: TuneResult) -> str:
    from neuron_delegate.report import page
    from neuron_delegate.tune.report.result import options_text
    from neuron_delegate.tune.storage.folder import REPORT, TUNED

    best, comparisons = result.best, result.comparisons
    failed = sum(bool(each.failure) for each in result.trials)
    parts = [
        f"{best.model.name} on {best.device.model}: {len(result.trials)} trials, {failed} failed"
    ]
    if len(best.checked_signatures) > 1:
        parts[0] += f", timing the signature {best.signature}"
    alternative = "tuned" if result.verdict.tuned else "best alternative"
    values = {
        alternative: [each.challenger for each in comparisons],
        "defaults": [each.defaults for each in comparisons],
        "this computer's CPU" if result.virtual else "CPU": [each.cpu for each in comparisons],
    }
    metrics = [each.metric for each in comparisons]
    headers = [each.title for each in metrics]
    if rows := [
        [name, *(x.unit.format(value) for x, value in zip(metrics, row, strict=True) if value)]
        for name, row in values.items()
        if row[0]
    ]:
        parts.append(table([f"over {result.rounds} rounds", *headers], rows))
    if result.pareto_front:
        front = [
            [
                *(page.change(x.cost(r)) for x, r in zip(metrics, each.relative, strict=False)),
                f"{each.config.backend}: {options_text(each.config)}",
            ]
            for each in result.pareto_front
        ]
        parts.append(table([*headers[:2], "Pareto front (single trials)"], front))
    parts.append("\n".join([*result.summary, *[VIRTUAL] * result.virtual]))
    chosen = [("backend", result.config.backend)]
    chosen += [("option", f"{name}={value}") for name, value in result.config.options.items()]
    chosen += [("config", str(result.out / TUNED)), ("report", str(result.out / REPORT))]
    chosen += [("replaced", str(each)) for each in result.replaced[:1]]
    parts.append("\n".join(f"  {name:<8} {value}" for name, value in chosen))
    return "\n\n".join(parts)
