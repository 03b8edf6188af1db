"""`tune` as a function: opens the phones and the study, runs it, and writes what it found."""

import logging
import math
import time
from contextlib import ExitStack
from dataclasses import replace

from neuron_delegate.backends import registry
from neuron_delegate.measure.setup import Setup
from neuron_delegate.measure.tuned import Tuned, TunedFor
from neuron_delegate.measure.workload import Workload
from neuron_delegate.paths import write_atomically
from neuron_delegate.tune import memory
from neuron_delegate.tune.commands import commands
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
from neuron_delegate.tune.study import run_study
from neuron_delegate.tune.trial import Identity

_log = logging.getLogger(__name__)
_OPENING_S = 3  # Any more than this went on a build, or on waiting for a phone, and is not charged.
_CLOSING_S = 2  # Kept back from a budget, to write the results and put the phones back.


def tune(workload: Workload, setup: Setup, settings: Settings | None = None) -> Result:
    """Starts or resumes a study. Writes tuned.yaml, report.html and study.db to `Result.out`."""
    settings, start = settings or Settings(), time.monotonic()
    wanted = wanted_backend(settings)
    server = postgresql_url(settings.storage) if settings.storage else None
    with ExitStack() as stack:
        rigs = stack.enter_context(setup.rigs(workload))
        budget_s = settings.budget_s or math.inf
        until = max(start, time.monotonic() - _OPENING_S) + budget_s - min(_CLOSING_S, budget_s / 5)
        scope = Scope.of(rigs, wanted, settings)
        identity = scope.identity
        out = stack.enter_context(own_folder(settings.out, workload.model.path.stem, identity))
        store = stack.enter_context(open_store(server or out / STUDY))
        store.attach(settings.study or (identity.digest if server else "tune"), identity)
        _log.info("tuning %s; the results go to %s", ", ".join(scope.held), out)

        crew = Crew({rig.device.name: ScopedRig(rig, scope) for rig in rigs}, settings)
        rejected = rejected_options(crew, rigs, scope, settings, until)
        space, earlier = scope.space.without(rejected), _earlier(store, identity, settings)
        sampler = Sampler(space, settings.seed, [each.results for each in earlier])
        try:
            finding = run_study(crew, store, space, sampler, settings, cpu=scope.cpu, until=until)
        finally:
            title = f"{workload.model.path.name} on {rigs[0].device.info.model}"
            memory.remember_study(title, identity, store.trials())

        lossy = scope.lossy(finding.config)
        finding = replace(
            finding,
            config=scope.whole(finding.config),
            challenger=finding.challenger and scope.whole(finding.challenger),
        )
        rig = next(rig for rig in rigs if rig.device.name == crew.phones[0].name)  # Not a lost one.
        engine = registry.get(finding.config.backend).engine(rig.hardware, finding.config.options)
        use = Deployment.of(workload.model.path.name, finding.config, engine, scope.cores)
        result = Result(
            **vars(finding),
            virtual=identity.virtual,
            summary=[*summarize(finding, lossy), *crew.lost],
            changes_numerics=lossy,
            rejected_options=rejected,
            earlier_studies=[each.title for each in earlier],
            nnstreamer=tensor_filter(use),
            snippets=snippets(use),
            commands=commands(workload, setup, settings, out / TUNED),
            out=out,
        )
        write_atomically(out / TUNED, _tuned(result, identity).as_yaml().encode())
        write_atomically(out / REPORT, report_page(result).encode())
    return result


def _earlier(store: Store, identity: Identity, settings: Settings) -> list[memory.Earlier]:
    earlier = [] if settings.cold else memory.earlier_studies(identity)
    if done := len(store.trials()):
        _log.info("resuming a study that has %d trials", done)
        earlier = [each for each in earlier if each.identity != identity]
    if earlier:
        _log.info("starting warm from %s", "; ".join(each.title for each in earlier))
    return earlier


def _tuned(result: Result, identity: Identity) -> Tuned:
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
