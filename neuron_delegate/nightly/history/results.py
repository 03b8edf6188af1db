"""The nights, baselines and results in history.db."""

import logging
import sqlite3
import statistics
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from neuron_delegate.errors import InputError
from neuron_delegate.nightly.history.builds import BuildArchive
from neuron_delegate.nightly.history.database import FILE, decode, encode, open_database
from neuron_delegate.nightly.lab import matching
from neuron_delegate.nightly.records import Baseline, Blame, CellResult, Evidence
from neuron_delegate.nightly.verdict import Verdict
from neuron_delegate.text import fold, printable

_log = logging.getLogger(__name__)
_read_medians = msgspec.json.Decoder(dict[str, Annotated[float, msgspec.Meta(gt=0)]]).decode


@dataclass(frozen=True)
class Night:
    id: int
    started: str
    virtual: bool


class Point(NamedTuple):
    night: int
    verdict: str
    medians: Mapping[str, float]  # By each metric's stored name.


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _compact(result: CellResult) -> object:
    """Without the model's unset keys, which would be much of each night's row."""
    record = msgspec.to_builtins(result, enc_hook=str)
    model = record["cell"]["model"]
    record["cell"]["model"] = {key: x for key, x in model.items() if x not in (None, ())}
    return record


@contextmanager
def open_history(folder: Path, mode: str) -> Iterator["History"]:
    """`mode` is SQLite's: ro, rw, or rwc to start a history if there is none."""
    with open_database(folder.absolute() / FILE, mode) as db:
        yield History(db, folder.absolute())


class History:
    """Every write is one transaction, so a kill loses only the cells that were running."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self.builds = BuildArchive(db, folder / "builds")
        self._db = db
        self._lock = threading.Lock()  # Devices' threads share the connection.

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

    def baseline_of(self, result: CellResult) -> Baseline | None:
        """The one that a result was judged against."""
        return self._latest_baseline("id = ?", result.baseline)

    def _latest_baseline(self, where: str, *values: object) -> Baseline | None:
        columns = "evidence, recheck, id, night, accepted, who, why, revision"
        query = f"SELECT {columns} FROM baselines WHERE {where}"
        with self._lock:
            row = self._db.execute(f"{query} ORDER BY id DESC LIMIT 1", values).fetchone()
        if not row:
            return None
        with self._reading(f"baseline {row[2]}", f"baselines WHERE id = {row[2]}"):
            evidence, recheck, *rest = row
            details = msgspec.convert(rest, tuple[int, int, str, str, str, str])
            later = None if recheck is None else decode(recheck, Evidence)
            return Baseline(decode(evidence, Evidence), later, *details)

    @contextmanager
    def _reading(self, what: str, rows: str = "") -> Iterator[None]:
        try:
            yield
        except (InputError, TypeError, ValueError) as error:
            cure = f"; restore the file, or drop it with `DELETE FROM {rows}`" if rows else ""
            message = f"{what} in {self.folder / FILE} is damaged ({error}){cure}"
            raise InputError(message) from error

    def record(self, night: Night, result: CellResult) -> CellResult:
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
                self._db.execute(update, (encode(result.recheck), result.baseline))
            row = [night.id, fold(result.cell.name), result.verdict, result.code, result.baseline]
            row += [evidence and evidence.build, result.revision]
            figures = evidence.figures if evidence else {}
            row += [encode({name: statistics.median(each) for name, each in figures.items()})]
            insert = "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            self._db.execute(insert, [*row, encode(_compact(result))])
        return result

    def _blame(self, night: Night, result: CellResult) -> Blame | None:
        """Nights that could not judge the code are neither good nor bad."""
        if not (baseline := self.baseline_of(result)):
            return None
        columns = "CAST(night AS INTEGER), code, CAST(revision AS TEXT)"
        query = f"SELECT {columns} FROM results WHERE cell = ? AND baseline = ?"
        query += " AND code NOT NULL ORDER BY night DESC"
        blame = Blame(baseline.revision, result.revision, night.id)
        which = (fold(result.cell.name), baseline.id)
        with self._lock, closing(self._db.execute(query, which)) as rows:
            for earlier, code, revision in rows:
                if code == result.code:
                    blame = replace(blame, first_bad=revision, since_night=earlier)
                elif code in list(Verdict) and Verdict(code).clears(result.verdict):
                    return replace(blame, last_good=revision)
        return blame

    def _add_baseline(self, night: int, result: CellResult, who: str, why: str) -> int | None:
        assert result.evidence
        cell, evidence = fold(result.cell.name), result.evidence
        row = [cell, evidence.serial, evidence.build, night, _now(), printable(who), printable(why)]
        return self._db.execute(
            "INSERT INTO baselines VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [*row, result.revision, encode(evidence)],
        ).lastrowid

    def results(self, night: int, patterns: Sequence[str]) -> list[CellResult]:
        query = "SELECT CAST(cell AS TEXT), record FROM results WHERE night = ?"
        records = dict(self._db.execute(query, [str(night)]))  # As text, no number is too large.
        if not records:
            raise InputError(f"the history in {self.folder} has no results for night {night}")
        results = []
        for cell in sorted(matching(records, patterns)):
            with self._reading(f"night {night}'s result for {cell}"):
                results.append(decode(records[cell], CellResult))
        return results

    def accept(self, night: int, patterns: Sequence[str], who: str, why: str) -> list[CellResult]:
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
                self.builds.load(build)
            for result in accepted:
                self._add_baseline(night, result, who, why)
        return accepted

    def trend(self, cell: str, nights: int) -> list[Point]:
        """A cell's latest results, oldest first."""
        query = "SELECT night, verdict, medians FROM results WHERE cell = ? ORDER BY night DESC"
        points = []
        for night, verdict, medians in self._db.execute(f"{query} LIMIT ?", (fold(cell), nights)):
            try:
                points.append(Point(int(night), verdict, _read_medians(medians)))
            except (TypeError, ValueError) as error:
                _log.warning("night %s of %s is damaged in %s: %s", night, cell, FILE, error)
        return points[::-1]
