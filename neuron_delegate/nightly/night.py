"""A night: open the phones, build for them, measure them in parallel, and report."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
from tqdm import tqdm

from neuron_delegate.errors import DeviceError, Error, InputError
from neuron_delegate.measure.setup import Setup
from neuron_delegate.nightly.history import History, open_history
from neuron_delegate.nightly.lab import Cell, Phone
from neuron_delegate.nightly.records import Result
from neuron_delegate.nightly.reports import Report, remove_reports
from neuron_delegate.nightly.station import Station, open_station
from neuron_delegate.nightly.verdict import Verdict
from neuron_delegate.toolchain.build import Build

log = logging.getLogger(__name__)

Builds = Mapping[tuple[str, str], Build | Error]  # By TensorFlow pin and target.


def run_night(cells: Sequence[Cell], out: Path, prebuilt: Path | None = None) -> Report:
    """Every mistake in the input is raised before a phone is reserved. Every cell gets a result."""
    workloads = [(cell, cell.model.workload) for cell in cells]
    with _alone_in(out), open_history(out, "rwc") as history, ExitStack() as stack:
        phones = dict.fromkeys(cell.phone for cell in cells)
        opened = {phone: _open(phone, history, stack) for phone in phones}
        stations = {phone: each for phone, each in opened.items() if isinstance(each, Station)}
        virtual = _kind(stations)
        history.check_kind(virtual)
        builds = _build(cells, stations, prebuilt)
        for cell, workload in workloads:
            station = stations.get(cell.phone)
            if isinstance(build := station and builds[_needs(cell, station)], Build):
                workload.model.require_runtime(build.tflite_version)

        night, results = history.start_night(virtual), {}
        remove_reports(out)  # If this night is killed, the last one must not pass for it.
        builds = {key: history.keep(x) if isinstance(x, Build) else x for key, x in builds.items()}
        progress = stack.enter_context(tqdm(total=len(cells), unit="cell", disable=None))

        def record(result: Result) -> None:
            results[result.cell.name] = history.record(night, result)
            log.info("%s: %s", result.cell.name, result.verdict)
            progress.update()

        def work(phone: Phone) -> None:
            waiting = [cell for cell in cells if cell.phone == phone]
            try:
                if isinstance(station := opened[phone], Error):
                    raise station
                _measure(station, waiting, builds, history, record)
            except (Error, OSError, CancelledError) as error:
                for cell in waiting:
                    if cell.name not in results:
                        record(_unmeasured(cell, error))

        try:
            _in_parallel(work, phones, stations)
        finally:
            lost = DeviceError("the night ended first")
            report = Report(
                history, night, [results.get(x.name) or _unmeasured(x, lost) for x in cells]
            )
            report.write()
        history.drop_unused_builds(night)
        return report


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    """A second night in the same folder waits for the first, and then builds on its results."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from error
    lock = filelock.FileLock(out / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        log.info("another night is running in %s; waiting for it", out)
        held = lock.acquire()
    with held:
        yield


def _open(phone: Phone, history: History, stack: ExitStack) -> Station | Error:
    try:
        return stack.enter_context(open_station(phone, history))
    except InputError:
        raise
    except Error as error:
        return error


def _kind(stations: Mapping[Phone, Station]) -> bool | None:
    """Whether the phones are virtual; None if there are none."""
    kinds = {station.device.virtual: phone.label for phone, station in stations.items()}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} is virtual and {kinds[False]} is real, and their results never mix; "
            "give each kind a lab file of its own"
        )
    return next(iter(kinds), None)


def _needs(cell: Cell, station: Station) -> tuple[str, str]:
    return cell.tensorflow, station.device.info.target


def _build(
    cells: Sequence[Cell], stations: Mapping[Phone, Station], prebuilt: Path | None
) -> Builds:
    """All of it comes before any measuring, which a compiler on the same host could disturb."""
    devices = {
        _needs(cell, station): station.device
        for cell in cells
        if (station := stations.get(cell.phone))
    }
    builds: dict[tuple[str, str], Build | Error] = {}
    for (tensorflow, target), device in devices.items():
        try:
            build = Setup(tf=tensorflow, build=prebuilt).build_for(target)
            builds[tensorflow, target] = build
        except InputError:
            raise
        except Error as error:
            builds[tensorflow, target] = error
        else:
            if (build.tensorflow, build.target) != (tensorflow, target):
                raise InputError(
                    f"{build.folder} is for {build.target} with TensorFlow {build.tensorflow}, "
                    f"and {device.name} needs {target} with {tensorflow}"
                )
    return builds


def _in_parallel(
    work: Callable[[Phone], None], phones: Mapping[Phone, None], stations: Mapping[Phone, Station]
) -> None:
    with ThreadPoolExecutor(len(phones)) as pool:
        try:
            list(pool.map(work, phones))
        except KeyboardInterrupt:
            for station in stations.values():
                station.stop.set()
            raise


def _measure(
    station: Station,
    cells: Sequence[Cell],
    builds: Builds,
    history: History,
    record: Callable[[Result], None],
) -> None:
    """Raises if the phone is gone, so that its other cells do not each wait for it."""
    serial = station.device.info.serial
    with station.device.reserve():
        for cell in cells:
            if isinstance(build := builds[_needs(cell, station)], Error):
                record(_unmeasured(cell, build))
                continue
            try:
                result = station.examine(cell, build, history.baseline(cell.name, serial))
            except Error as error:
                record(_unmeasured(cell, error))
                station.device.sensors()
            else:
                record(result)


def _unmeasured(cell: Cell, error: Exception) -> Result:
    """Of all that stops a cell, only a failed build is a plain Error, and the code's doing."""
    verdict = Verdict.BUILD_FAILED if type(error) is Error else Verdict.LAB_FAULT
    return Result(cell=cell, verdict=verdict, reason=str(error))
