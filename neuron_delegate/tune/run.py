"""`tune` as a function: opens the phones and the study, runs it, and writes what it found."""

import logging
import math
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from neuron_delegate.backends import registry
from neuron_delegate.measure.record import Config
from neuron_delegate.measure.rig import Rig
from neuron_delegate.measure.setup import Setup
from neuron_delegate.measure.tuned import Tuned, TunedFor
from neuron_delegate.measure.workload import Workload
from neuron_delegate.model.sample import sample_model
from neuron_delegate.paths import write_atomically
from neuron_delegate.tune import memory
from neuron_delegate.tune.folder import REPORT, STUDY, TUNED, own_folder
from neuron_delegate.tune.page import report_page
from neuron_delegate.tune.phones import Crew
from neuron_delegate.tune.probe import rejected_options
from neuron_delegate.tune.result import Result, summarize
from neuron_delegate.tune.sampler import Sampler
from neuron_delegate.tune.scope import Scope, ScopedRig, wanted_backend
from neuron_delegate.tune.settings import Settings
from neuron_delegate.tune.snippets import Deployment, snippets, tensor_filter
from neuron_delegate.tune.store import Store, open_store, postgresql_url
from neuron_delegate.tune.study import Finding, run_study

_log = logging.getLogger(__name__)
_OPENING_S = 3  # Any more than this went on a build, or on waiting for a phone, and is not charged.
_CLOSING_S = 2  # Kept back from a budget, to write the results and put the phones back.


def tune(workload: Workload, setup: Setup, settings: Settings | None = None) -> Result:
    """Starts or resumes a study. Writes tuned.yaml, report.html and study.db to `Result.out`."""
    settings, start = settings or Settings(), time.monotonic()
    wanted = wanted_backend(settings)
    server = postgresql_url(settings.storage) if settings.storage else None
    with setup.rigs(workload) as rigs:
        budget_s = settings.budget_s or math.inf
        until = max(start, time.monotonic() - _OPENING_S) + budget_s - min(_CLOSING_S, budget_s / 5)
        scope = Scope.of(rigs, wanted, settings)
        identity, device = scope.identity, rigs[0].device
        where = "virtual" if device.virtual else device.info.soc or "local"
        name = re.sub(r"[^\w.+-]+", "_", f"{workload.model.path.stem[:100]}-{where}")
        with (
            own_folder(settings.out, name, identity) as out,
            open_store(server or out / STUDY) as store,
        ):
            store.attach(settings.study or (identity.digest if server else "tune"), identity)
            crew = Crew({rig.device.name: ScopedRig(rig, scope) for rig in rigs}, settings)
            rejected = rejected_options(crew, rigs, scope, settings, until)
            earlier = _earlier(store, scope, settings)
            space = scope.space.without(rejected)
            sampler = Sampler(space, settings.seed, [each.results for each in earlier])
            _log.info("tuning %s on %s, into %s", ", ".join(scope.held), _names(rigs), out)
            title = f"{workload.model.path.name} on {device.info.model}"
            try:
                finding = run_study(
                    crew, store, space, sampler, settings, cpu=scope.cpu, until=until
                )
            finally:
                memory.remember_study(title, identity, store.trials())
            rig = next(rig for rig in rigs if rig.device.name == crew.phones[0].name)
            commands = _commands(workload, setup, settings, scope)
            titles = [each.title for each in earlier]
            result = _result(finding, rig, scope, crew.lost, rejected, titles, commands, out)
            write_atomically(out / TUNED, _tuned(result, scope).as_yaml().encode())
            write_atomically(out / REPORT, report_page(result).encode())
    return result


def _names(rigs: Sequence[Rig]) -> str:
    return ", ".join(rig.device.name for rig in rigs)


def _earlier(store: Store, scope: Scope, settings: Settings) -> list[memory.Earlier]:
    earlier = [] if settings.cold else memory.earlier_studies(scope.identity)
    if done := len(store.trials()):
        _log.info("resuming a study that has %d trials", done)
        earlier = [each for each in earlier if each.identity != scope.identity]
    if earlier:
        _log.info("starting warm from %s", "; ".join(each.title for each in earlier))
    return earlier


def _commands(
    workload: Workload, setup: Setup, settings: Settings, scope: Scope
) -> tuple[str, str]:
    """How to measure the result again, and how to repeat the study. Neither names the storage."""

    def words(flags: Sequence[tuple[str, object]]) -> list[str]:
        return [f"--{name}={value}" for name, value in flags if value is not None]

    plain = Settings()
    model = None if workload.model.path == sample_model() else workload.model.path.absolute()
    if model and model.is_relative_to(Path.cwd()):
        model = model.relative_to(Path.cwd())
    shared = [
        ("soc", setup.soc),
        ("tf", setup.tf),
        ("inputs", workload.inputs_path),
        ("tolerance", workload.tolerance),
        ("fps", settings.fps),
    ]
    duration_s = settings.duration_s if "sustained" in settings.objectives else None
    bench = [*(("device", each) for each in setup.devices[:1]), *shared]
    bench += [("sustained", duration_s if settings.objectives[0] == "sustained" else None)]
    bench += [("config", TUNED)]
    study = [("model", model), *(("device", each) for each in setup.devices), *shared]
    study += [("backend", "all" if settings.all_backends else scope.space.backends[0])]
    study += [("option", f"{key}={value}") for key, value in settings.options.items()]
    study += [("objective", ",".join(settings.objectives)), ("sustained", duration_s)]
    study += [("space", settings.space), ("trials", settings.trial_limit)]
    study += [("budget", settings.budget_s and f"{settings.budget_s:g}s")]
    study += [("seed", None if settings.seed == plain.seed else settings.seed)]
    positional = ["--", str(model)] if model else []
    return (
        shlex.join(["neuron-delegate", "bench", *words(bench), *positional]),
        shlex.join(["neuron-delegate", "tune", *words(study), *["--cold"] * settings.cold]),
    )


def _result(
    finding: Finding,
    rig: Rig,
    scope: Scope,
    remarks: Sequence[str],
    rejected: Mapping[str, str],
    earlier: Sequence[str],
    commands: tuple[str, str],
    out: Path,
) -> Result:
    config = scope.whole(finding.config)
    backend = registry.get(config.backend)
    lossy = scope.space.lossy(finding.config)
    if not lossy and backend.half_precision(config.options):
        lossy = ["half precision"]
    engine = backend.engine(rig.hardware, config.options)
    use = Deployment.of(finding.best.model.name, config, engine, scope.cores)
    found = {each.name: getattr(finding, each.name) for each in fields(finding)}
    found["config"] = Config(config.backend, config.options)
    found["challenger"] = finding.challenger and scope.whole(finding.challenger)
    return Result(
        **found,
        virtual=finding.best.virtual,
        summary=[*summarize(finding, lossy), *remarks],
        changes_numerics=lossy,
        rejected_options=rejected,
        earlier_studies=earlier,
        nnstreamer=tensor_filter(use),
        snippets=snippets(use),
        bench_command=commands[0],
        tune_command=commands[1],
        out=out,
    )


def _tuned(result: Result, scope: Scope) -> Tuned:
    identity = scope.identity
    return Tuned(
        backend=result.config.backend,
        options=result.config.options,
        tuned_for=TunedFor(
            model=result.best.model.name,
            model_sha256=identity.model,
            soc=identity.chip,
            firmware=identity.firmware,
            virtual=identity.virtual,
            objective=identity.objectives[0],
            study=identity.digest,
        ),
        summary=tuple(result.summary),
        nnstreamer=result.nnstreamer,
    )
