"""A lab's memory: history.db, and beside it the builds that it may need again."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.nightly.lab import matching
from neuron_delegate.nightly.records import METRICS, Baseline, Blame, Evidence, Result
from neuron_delegate.nightly.verdict import Verdict
from neuron_delegate.text import fold
from neuron_delegate.toolchain.build import Build

T = TypeVar("T")

FORMAT = 1
NIGHTS_TO_ACCEPT = 14  # A build that no baseline uses is kept for this many nights.
_APPLICATION = int.from_bytes(b"NDnh")
_SCHEMA = f"""
BEGIN;
CREATE TABLE nights (id INTEGER PRIMARY KEY, started TEXT NOT NULL, is_virtual INTEGER);
CREATE TABLE baselines (
    id INTEGER PRIMARY KEY, cell TEXT NOT NULL, serial TEXT NOT NULL, build TEXT NOT NULL,
    night INTEGER NOT NULL, accepted TEXT NOT NULL, who TEXT NOT NULL, why TEXT NOT NULL,
    revision TEXT NOT NULL, evidence TEXT NOT NULL, recheck TEXT);
CREATE INDEX baselines_of_cell ON baselines (cell, serial);
CREATE TABLE results (
    night INTEGER NOT NULL, cell TEXT NOT NULL, verdict TEXT NOT NULL, code TEXT,
    baseline INTEGER, build TEXT, revision TEXT NOT NULL,
    latency_us REAL, startup_us REAL, peak_memory_kb REAL, record TEXT NOT NULL,
    PRIMARY KEY (night, cell));
-- Holds all that is read of past nights, with each cell's rows side by side.
CREATE INDEX past ON results (
    cell, night, verdict, code, baseline, revision, latency_us, startup_us, peak_memory_kb);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Night:
    id: int
    started: str
    virtual: bool


class Point(NamedTuple):
    night: int
    verdict: str
    latency_us: float | None
    startup_us: float | None
    peak_memory_kb: float | None


def _encode(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


def _decode(text: str, kind: type[T]) -> T:
    return msgspec.json.decode(text, type=kind, dec_hook=lambda made, value: made(value))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def open_history(folder: Path, mode: str) -> Iterator["History"]:
    """`mode` is SQLite's: ro, rw, or rwc to start a history if there is none."""
    path = folder.absolute() / "history.db"
    if mode != "rwc" and not path.is_file():
        raise InputError(f"{folder} has no {path.name}; give the --out folder of earlier nights")
    db = sqlite3.connect(f"{path.as_uri()}?mode={mode}", 60, uri=True, check_same_thread=False)
    try:
        if mode == "rwc" and not db.execute("SELECT 1 FROM sqlite_master").fetchall():
            db.executescript(_SCHEMA)
        if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise InputError(f"{path} is not a nightly history")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise InputError(f"{path} has format {version}, and this release reads {FORMAT}")
        yield History(db, path.parent)
    except sqlite3.OperationalError as error:  # The disk is full, say.
        raise DeviceError(f"{path}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged, or is not a nightly history: {error}") from error
    finally:
        db.close()


class History:
    """Every write is one transaction, so a kill loses only the cells that were running."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self._db = db
        self._lock = threading.Lock()  # Phones' threads share the connection.

    def check_kind(self, virtual: bool | None) -> None:
        """`virtual` is None if no phone answered."""
        if self._db.execute("SELECT 1 FROM nights WHERE is_virtual != ?", (virtual,)).fetchone():
            kind = "real" if virtual else "virtual"
            raise InputError(
                f"{self.folder} holds the history of {kind} phones, and the two kinds never mix; "
                "choose another --out"
            )

    def start_night(self, virtual: bool | None) -> Night:
        started = _now()
        with self._db:
            cursor = self._db.execute("INSERT INTO nights VALUES (NULL, ?, ?)", (started, virtual))
        return Night(cursor.lastrowid or 0, started, bool(virtual))

    def baseline(self, cell: str, serial: str) -> Baseline | None:
        return self._latest_baseline("cell = ? AND serial = ?", fold(cell), serial)

    def baseline_of(self, result: Result) -> Baseline | None:
        """The one that a result was judged against."""
        return self._latest_baseline("id = ?", result.baseline)

    def _latest_baseline(self, where: str, *values: object) -> Baseline | None:
        columns = "evidence, recheck, id, night, accepted, who, why, revision"
        query = f"SELECT {columns} FROM baselines WHERE {where}"
        with self._lock:
            row = self._db.execute(f"{query} ORDER BY id DESC LIMIT 1", values).fetchone()
        if not row:
            return None
        evidence, recheck, *rest = row
        return Baseline(_decode(evidence, Evidence), recheck and _decode(recheck, Evidence), *rest)

    def record(self, night: Night, result: Result) -> Result:
        """Returns the result as it is kept: with its blame, or with the baseline that it began."""
        evidence = result.evidence
        if result.code and result.code.alarm:
            result = replace(result, blame=self._blame(night, result))
        with self._lock, self._db:
            if result.verdict is Verdict.NEW_BASELINE:
                first = self._add_baseline(night.id, result, "nightly", "the first measurement")
                result = replace(result, baseline=first)
            if result.recheck:
                update = "UPDATE baselines SET recheck = ? WHERE id = ?"
                self._db.execute(update, (_encode(result.recheck), result.baseline))
            row = [night.id, fold(result.cell.name), result.verdict, result.code, result.baseline]
            row += [evidence and evidence.build, result.revision]
            row += [evidence and evidence.median(metric) for metric in METRICS]
            self._db.execute(
                "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [*row, _encode(result)],
            )
        return result

    def _blame(self, night: Night, result: Result) -> Blame | None:
        """Nights that could not judge the code are neither good nor bad."""
        if not (baseline := self.baseline_of(result)):
            return None
        query = "SELECT night, code, revision FROM results WHERE cell = ? AND baseline = ?"
        with self._lock:
            rows = self._db.execute(
                f"{query} AND code NOT NULL ORDER BY night DESC",
                (fold(result.cell.name), baseline.id),
            ).fetchall()
        blame = Blame(baseline.revision, result.revision, night.id)
        for earlier, code, revision in rows:
            if code == result.code:
                blame = replace(blame, first_bad=revision, since_night=earlier)
            elif Verdict(code).clears(result.verdict):
                return replace(blame, last_good=revision)
        return blame

    def _add_baseline(self, night: int, result: Result, who: str, why: str) -> int | None:
        assert result.evidence
        cell, evidence = fold(result.cell.name), result.evidence
        row = [cell, evidence.serial, evidence.build, night, _now(), who, why, result.revision]
        return self._db.execute(
            "INSERT INTO baselines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [*row, _encode(evidence)],
        ).lastrowid

    def results(self, night: int, patterns: Sequence[str]) -> list[Result]:
        records = dict(
            self._db.execute("SELECT cell, record FROM results WHERE night = ?", [night])
        )
        if not records:
            raise InputError(f"the history in {self.folder} has no results for night {night}")
        return [_decode(records[cell], Result) for cell in sorted(matching(records, patterns))]

    def accept(self, night: int, patterns: Sequence[str], who: str, why: str) -> list[Result]:
        """Makes that night's runs the baseline of each cell that has cause for a new one.

        Cells that were simply unchanged keep theirs, or small drifts would add up unseen.
        """
        results = self.results(night, patterns)
        if not (accepted := [result for result in results if result.acceptable]):
            verdicts = ", ".join(sorted({result.verdict for result in results}))
            raise InputError(
                f"nothing to accept in night {night} ({verdicts}): a new baseline takes a change, "
                "measured with right outputs on a cool phone"
            )
        with self._db:
            for build in {result.evidence.build for result in accepted if result.evidence}:
                self.kept(build)
            for result in accepted:
                self._add_baseline(night, result, who, why)
        return accepted

    def trend(self, cell: str, nights: int) -> list[Point]:
        """A cell's latest results, oldest first."""
        query = f"SELECT {', '.join(Point._fields)} FROM results WHERE cell = ?"
        rows = self._db.execute(f"{query} ORDER BY night DESC LIMIT ?", (fold(cell), nights))
        return list(map(Point._make, rows))[::-1]

    def keep(self, build: Build) -> Build:
        """Copies a build here, where neither a rebuild nor a cleared cache can touch it."""
        return build.copy_to(self.folder / "builds" / build.id)

    def kept(self, build: str) -> Build:
        if not (folder := self.folder / "builds" / build).is_dir():
            raise InputError(f"the build is no longer kept in {folder}")
        return Build.load(folder)

    def drop_unused_builds(self, night: Night) -> None:
        query = "SELECT build FROM baselines UNION SELECT build FROM results WHERE night > ?"
        used = {build for (build,) in self._db.execute(query, (night.id - NIGHTS_TO_ACCEPT,))}
        for manifest in list(self.folder.glob("builds/*/manifest.json")):
            if manifest.parent.name not in used:
                shutil.rmtree(manifest.parent)
