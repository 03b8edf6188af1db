"""A study in Optuna's storage: study.db in the output folder, or a PostgreSQL server."""

import json
import math
import secrets
import sqlite3
import threading
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution, distribution_to_json
from optuna.storages._rdb.models import BaseModel, TrialParamModel
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.tune.records import StudyKey, Trial
from neuron_delegate.tune.sampler import RETRY
from neuron_delegate.tune.space import Space
from neuron_delegate.tune.split.record import Split

Params = Mapping[str, str]

FORMAT = 2
_KEY = "neuron_delegate"  # The study's attribute that holds its format and its StudyKey.
_SPLIT = "neuron_delegate:split"
_RECORD = "record"
_OWNER = "owner"
_TURN = 0x4E44_5455  # The advisory lock that one process at a time holds to change the study.


@contextmanager
def _reading(where: object) -> Iterator[None]:
    """Optuna trusts its rows, so a damaged one can surface as any of these."""
    try:
        yield
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{where} is damaged ({type(error).__name__}: {error}); restore it, or start a new "
            "study elsewhere"
        ) from error


def _key(stored: Any, where: object) -> StudyKey:
    if stored["format"] > FORMAT:
        raise InputError(
            f"{where} holds a study of format {stored['format']}, and this release reads up to "
            f"format {FORMAT}; upgrade neuron-delegate"
        )
    return msgspec.convert(stored, StudyKey)


def _trial(record: Any) -> Trial:
    """Optuna never changes a finished trial, so those of format 1 are migrated as they are read."""
    if "values_us" in record:
        record = {**record, "values": record["values_us"]}
    return msgspec.convert(record, Trial)


def key_in(path: Path) -> StudyKey | None:
    """Which study a file holds, found without changing it. None if it holds nothing yet."""
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path)) as database, _reading(path):
            query = "SELECT name FROM sqlite_master WHERE type = 'table'"
            tables = {name for (name,) in database.execute(query)}
            if "study_user_attributes" in tables:
                query = "SELECT value_json FROM study_user_attributes WHERE key = ?"
                if row := database.execute(query, [_KEY]).fetchone():
                    return _key(json.loads(row[0]), path)
            # A kill can leave some of Optuna's tables, but never a trial without the key.
            used = "trials" in tables and database.execute("SELECT 1 FROM trials").fetchone()
            if used or tables - {*BaseModel.metadata.tables, "alembic_version"}:
                raise InputError(f"{path} is damaged, or is another program's database")
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is not a study: {error}") from error
    return None


class _Database(optuna.storages.RDBStorage):
    """Adds a trial's parameters in one statement.

    Optuna spends two queries on each, to compare its distribution with an earlier trial's. A
    study's key already fixes its space.
    """

    def _set_trial_param_without_commit(
        self,
        session: sqlalchemy.orm.Session,
        trial_id: int,
        param_name: str,
        param_value_internal: float,
        distribution: BaseDistribution,
        previous_distribution: BaseDistribution | None = None,
    ) -> None:
        session.add(
            TrialParamModel(
                trial_id=trial_id,
                param_name=param_name,
                param_value=param_value_internal,
                distribution_json=distribution_to_json(distribution),
            )
        )


class Store:
    """Safe for threads. On a server, also for processes; a file needs a lock from its user."""

    def __init__(
        self,
        storage: optuna.storages.BaseStorage,
        server: sqlalchemy.Connection | None = None,
        path: Path | None = None,
    ) -> None:
        self._storage = optuna.storages.get_storage(storage)  # Adds Optuna's cache of trials.
        self._server, self._path = server, path
        self._lock = threading.RLock()
        self._owner = secrets.randbits(62)
        self._finished: dict[int, Trial] = {}

    def attach(self, name: str, key: StudyKey, space: Space) -> None:
        """Starts the study, or joins it and frees the trials whose processes have died."""
        where = self._path or f"the study {name}"
        with self._turn():
            with _reading(where):
                self._open(name, key, where)
                self._check_trials(key, space)
            self._study.set_user_attr(_KEY, {"format": FORMAT, **msgspec.to_builtins(key)})
            # A timeout holds only for the run that saw it, so these may be proposed again.
            self._timed_out = {each.number for each in self.trials() if each.timed_out}
            # The server drops this lock when the process dies, which is how others can tell.
            self._ask("pg_advisory_lock", self._owner)
            for trial in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
                if self._ask("pg_try_advisory_xact_lock", trial.user_attrs.get(_OWNER, 0)):
                    self.release(trial.number)

    def _open(self, name: str, key: StudyKey, where: object) -> None:
        if self._path and (names := optuna.get_all_study_names(self._storage)):
            (name,) = names
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=name,
            directions=["minimize"] * len(key.objectives),
            sampler=optuna.samplers.RandomSampler(),  # Unused: `claim` is told how to choose.
            load_if_exists=True,
        )
        self._id = self._storage.get_study_id_from_name(name)
        if stored := self._study.user_attrs.get(_KEY):
            if differences := key.differences(_key(stored, where)):
                raise InputError(
                    f"{where} has another {' and '.join(differences)}; choose another --study"
                )
        elif self._study.get_trials(deepcopy=False):
            raise InputError(f"{where} is damaged, or is another program's")

    def _check_trials(self, key: StudyKey, space: Space) -> None:
        """Finds damage now, and not after an hour of trials."""
        count = len(key.objectives)
        if self._study.directions != [StudyDirection.MINIMIZE] * count:
            raise ValueError("its directions do not match its objectives")
        self.split()
        for number, each in enumerate(self._read()):
            space.row(each.params)
            record = self._finished.get(number)
            lengths = {count if each.state is TrialState.COMPLETE else 0, len(each.values or ())}
            lengths |= {len(record.relative), len(record.values)} if record else {0}
            if each.number != number or len(lengths) > 1:
                raise ValueError(f"trial {number} is incomplete")
            if not all(map(math.isfinite, each.values or ())):
                raise ValueError(f"trial {number} has the values {each.values}")

    def claim(
        self,
        propose: Callable[[optuna.Study, Container[int]], Params | None],
        distributions: Mapping[str, BaseDistribution],
        limit: int | None,
    ) -> tuple[int, Params] | None:
        """Starts a trial, unless the study has its `limit` or there is nothing left to propose."""
        with self._turn():
            every = self._read()
            retried = sum(bool(each.user_attrs.get(RETRY)) for each in every) + len(self._timed_out)
            if limit and len(every) - retried >= limit:
                return None
            if (params := propose(self._study, self._timed_out)) is None:
                return None
            # Whole, in one transaction: Study.ask would spend one on each parameter.
            trial = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=dict(params),
                distributions={name: distributions[name] for name in params},
                user_attrs={_OWNER: self._owner},
            )
            self._storage.create_new_trial(self._id, trial)
            return len(every), params

    def finish(self, trial: Trial) -> None:
        state = TrialState.FAIL if trial.failure else TrialState.COMPLETE
        self._end(trial.number, {_RECORD: msgspec.to_builtins(trial)}, state, trial.scores)

    def release(self, number: int, lost: bool = False) -> None:
        """Ends a trial that was cut short, so that its configuration can be tried again."""
        self._end(number, {RETRY: "lost" if lost else "interrupted"}, TrialState.FAIL, ())

    def lost_a_device(self, params: Params) -> bool:
        """Whether a device has gone missing before while it ran this point."""
        every = self._read()
        return any(each.user_attrs.get(RETRY) == "lost" and each.params == params for each in every)

    def trials(self) -> list[Trial]:
        """Those that had finished, in any process, when this one last began or ended a trial."""
        with self._lock:
            return [self._finished[number] for number in sorted(self._finished)]

    def split(self) -> Split | None:
        """What an earlier run, or another process, has chosen."""
        with self._lock:
            stored = self._study.user_attrs.get(_SPLIT)
        return msgspec.convert(stored, Split) if stored else None

    def keep_split(self, split: Split, in_place_of: Split | None) -> Split:
        """Returns the one to go on with: processes that share a study take the first's."""
        with self._turn():
            if (other := self.split()) and other != in_place_of and other.complete:
                return other
            self._study.set_user_attr(_SPLIT, msgspec.to_builtins(split))
        return split

    def _read(self) -> list[FrozenTrial]:
        with self._lock:
            every = self._study.get_trials(deepcopy=False)
            for each in every:
                new = each.number not in self._finished and each.state.is_finished()
                if new and _RECORD in each.user_attrs:
                    self._finished[each.number] = _trial(each.user_attrs[_RECORD])
        return every

    def _end(
        self, number: int, attrs: Mapping[str, object], state: TrialState, values: tuple[float, ...]
    ) -> None:
        with self._lock:
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._id, number)
            for key, value in attrs.items():
                self._storage.set_trial_user_attr(trial_id, key, value)
            self._storage.set_trial_state_values(trial_id, state, values or None)
            self._read()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, _turn_on(self._server):
            yield

    def _ask(self, function: str, key: int) -> bool:
        """Calls one of the server's lock functions. With no server, no lock is ever held."""
        if self._server is None:
            return True
        return bool(self._server.scalar(sqlalchemy.select(getattr(sqlalchemy.func, function)(key))))


@contextmanager
def _turn_on(server: sqlalchemy.Connection | None) -> Iterator[None]:
    with ExitStack() as stack:
        if server:
            stack.enter_context(server.begin())
            server.execute(sqlalchemy.select(sqlalchemy.func.pg_advisory_xact_lock(_TURN)))
        yield


def _connect_to_file(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
    # Together these survive a kill or a power cut without a wait for the disk on every commit.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


@contextmanager
def open_store(place: Path | sqlalchemy.URL) -> Iterator[Store]:
    """Turns the database's failures, for as long as it is open, into DeviceError."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    path = place if isinstance(place, Path) else None
    try:
        with ExitStack() as stack:
            server = None
            if isinstance(place, Path):
                url, arguments = "sqlite:///file", {"creator": lambda: _connect_to_file(place)}
            else:
                url, arguments = place.render_as_string(hide_password=False), {}
                server = stack.enter_context(_connect_to_server(place))
            with _turn_on(server):  # Two processes must not both make the tables.
                try:
                    storage = _Database(url, arguments)
                except RuntimeError as error:  # Its tables are not of this Optuna's version.
                    raise InputError(f"cannot open {path or 'the study'}: {error}") from error
            stack.callback(storage.engine.dispose)
            stack.callback(storage.remove_session)
            yield Store(storage, server, path)
    except (sqlalchemy.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        raise DeviceError(f"cannot keep the study in {path or 'PostgreSQL'}: {cause}") from error


def _connect_to_server(url: sqlalchemy.URL) -> sqlalchemy.Connection:
    try:
        engine = sqlalchemy.create_engine(
            url, poolclass=sqlalchemy.NullPool, connect_args={"connect_timeout": 20}
        )
    except ImportError as error:
        raise InputError("--storage needs this package's `postgresql` extra") from error
    return engine.connect()
