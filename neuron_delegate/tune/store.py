"""A study in Optuna's storage: study.db in the output folder, or a PostgreSQL server."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec
import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from neuron_delegate.errors import DeviceError, InputError
from neuron_delegate.tune.sampler import RETRY
from neuron_delegate.tune.trial import FORMAT, Identity, Trial

Params = Mapping[str, str]

_IDENTITY = "neuron_delegate"
_RECORD = "record"
_OWNER = "owner"
_TURN = 0x4E44_5455  # The advisory lock that one process at a time holds to change the study.


def _identity(stored: object, where: object) -> Identity:
    version = stored.get("format") if isinstance(stored, dict) else None
    if version != FORMAT:
        raise InputError(
            f"{where} holds a study of format {version}, and this release reads format {FORMAT}; "
            "upgrade neuron-delegate"
        )
    return msgspec.convert(stored, Identity)


def identity_in(path: Path) -> Identity | None:
    """Which study a file holds, found without changing the file."""
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if "study_user_attributes" not in tables:
                return None
            query = "SELECT value_json FROM study_user_attributes WHERE key = ?"
            row = database.execute(query, [_IDENTITY]).fetchone()
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is not a study: {error}") from error
    return _identity(msgspec.json.decode(row[0]), path) if row else None


def postgresql_url(text: str) -> sqlalchemy.URL:
    """Errors never repeat `text`, which may hold a password."""
    try:
        url = sqlalchemy.make_url(text)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("--storage takes a URL such as postgresql://USER@HOST/DATABASE")
    return url.set(drivername="postgresql+psycopg")


class Store:
    """Safe for threads. On a server, also for processes; a file needs a lock from its user."""

    def __init__(
        self, storage: optuna.storages.BaseStorage, server: sqlalchemy.Connection | None = None
    ) -> None:
        self._storage = optuna.storages.get_storage(storage)  # Adds Optuna's cache of trials.
        self._server = server
        self._lock = threading.RLock()
        self._owner = secrets.randbits(62)
        self._parsed: dict[int, Trial] = {}

    def attach(self, name: str, identity: Identity) -> None:
        """Starts the study, or joins it and frees the trials whose processes have died."""
        with self._turn():
            self._study = optuna.create_study(
                storage=self._storage,
                study_name=name,
                directions=["minimize"] * len(identity.objectives),
                sampler=optuna.samplers.RandomSampler(),  # Unused: `claim` is told how to choose.
                load_if_exists=True,
            )
            self._id = self._storage.get_study_id_from_name(name)
            if stored := self._study.user_attrs.get(_IDENTITY):
                if differences := identity.differences(_identity(stored, f"the study {name}")):
                    raise InputError(
                        f"the study {name} has another {' and '.join(differences)}; "
                        "choose another --study"
                    )
            elif self._study.get_trials(deepcopy=False):
                raise InputError(f"the study {name} is another program's; choose another name")
            else:
                self._study.set_user_attr(_IDENTITY, msgspec.to_builtins(identity))
            # The server drops this lock when the process dies, which is how others can tell.
            self._ask("pg_advisory_lock", self._owner)
            for trial in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
                if self._ask("pg_try_advisory_xact_lock", trial.user_attrs.get(_OWNER, 0)):
                    self.release(trial.number)

    def claim(
        self,
        propose: Callable[[optuna.Study], Params | None],
        distributions: Mapping[str, BaseDistribution],
        limit: int | None,
    ) -> tuple[int, Params] | None:
        """Starts a trial, unless the study has its `limit` or there is nothing left to propose."""
        with self._turn():
            every = self._study.get_trials(deepcopy=False)
            if limit and sum(not each.user_attrs.get(RETRY) for each in every) >= limit:
                return None
            if (params := propose(self._study)) is None:
                return None
            # Whole, in one transaction: Study.ask would spend one on each parameter.
            trial = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=dict(params),
                distributions={name: distributions[name] for name in params},
                user_attrs={_OWNER: self._owner},
            )
            trial_id = self._storage.create_new_trial(self._id, trial)
            return self._storage.get_trial_number_from_id(trial_id), params

    def finish(self, trial: Trial) -> None:
        state = TrialState.FAIL if trial.failure else TrialState.COMPLETE
        self._end(trial.number, {_RECORD: msgspec.to_builtins(trial)}, state, trial.relative)

    def release(self, number: int, lost: bool = False) -> None:
        """Ends a trial that was cut short, so that its configuration can be tried again."""
        self._end(number, {RETRY: "lost" if lost else "interrupted"}, TrialState.FAIL, ())

    def lost_a_phone(self, params: Params) -> bool:
        """Whether a phone has gone missing before while it ran this point."""
        every = self._frozen()
        return any(each.user_attrs.get(RETRY) == "lost" and each.params == params for each in every)

    def trials(self) -> list[Trial]:
        """Those that have finished, in any process."""
        finished = [
            each
            for each in self._frozen()
            if each.state.is_finished() and _RECORD in each.user_attrs
        ]
        for each in finished:
            if each.number not in self._parsed:
                self._parsed[each.number] = msgspec.convert(each.user_attrs[_RECORD], Trial)
        return [self._parsed[each.number] for each in finished]

    def _frozen(self) -> list[FrozenTrial]:
        with self._lock:
            return self._study.get_trials(deepcopy=False)

    def _end(
        self, number: int, attrs: Mapping[str, object], state: TrialState, values: tuple[float, ...]
    ) -> None:
        with self._lock:
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._id, number)
            for key, value in attrs.items():
                self._storage.set_trial_user_attr(trial_id, key, value)
            self._storage.set_trial_state_values(trial_id, state, values or None)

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
    try:
        with ExitStack() as stack:
            server = None
            if isinstance(place, Path):
                url, arguments = "sqlite:///file", {"creator": lambda: _connect_to_file(place)}
            else:
                url, arguments = place.render_as_string(hide_password=False), {}
                server = stack.enter_context(_connect_to_server(place))
            with _turn_on(server):  # Two processes must not both make the tables.
                storage = optuna.storages.RDBStorage(url, arguments)
            stack.callback(storage.engine.dispose)
            stack.callback(storage.remove_session)
            yield Store(storage, server)
    except (sqlalchemy.exc.DBAPIError, optuna.exceptions.StorageInternalError) as error:
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        where = place if isinstance(place, Path) else "PostgreSQL"
        raise DeviceError(f"cannot keep the study in {where}: {cause}") from error


def _connect_to_server(url: sqlalchemy.URL) -> sqlalchemy.Connection:
    try:
        engine = sqlalchemy.create_engine(
            url, poolclass=sqlalchemy.NullPool, connect_args={"connect_timeout": 20}
        )
    except ImportError as error:
        raise InputError("--storage needs this package's `postgresql` extra") from error
    return engine.connect()
