"""The database in which Optuna stores studies."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
import sqlalchemy

from pitchsense.common.errors import InputError

_HEARTBEAT_INTERVAL_S = 10  # Lets Optuna mark the trials of dead workers as failed.
_SQLITE_LOCK_TIMEOUT_S = 120  # Many workers exceed the default of 5 s.
_MAX_CONNECTION_ATTEMPTS, _RETRY_DELAY_S = 4, 1


def make_sqlite_url(path: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=str(path.absolute())).render_as_string()


@contextmanager
def open_storage(url: str) -> Iterator[optuna.storages.RDBStorage]:
    """Raise InputError, without the URL's password, for a database error at any time inside the context."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    source = "--storage"
    try:
        source = sqlalchemy.make_url(url).render_as_string(hide_password=True)
        storage = _connect_with_retries(url)
        try:
            yield storage
        finally:
            storage.engine.dispose()
    except ImportError as error:
        raise InputError(source, "needs its database driver; for PostgreSQL, install the `postgres` extra") from error
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise InputError(source, str(error).splitlines()[0]) from error


def _connect_with_retries(url: str, attempt_count: int = _MAX_CONNECTION_ATTEMPTS) -> optuna.storages.RDBStorage:
    """Machines that start simultaneously race to create the tables, and all but one must retry."""
    sqlite_options = {"connect_args": {"timeout": _SQLITE_LOCK_TIMEOUT_S}}
    server_options = {"pool_pre_ping": True}  # A server may close an idle connection.
    options = sqlite_options if url.startswith("sqlite") else server_options
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            return optuna.storages.RDBStorage(url, engine_kwargs=options, heartbeat_interval=_HEARTBEAT_INTERVAL_S)
    except sqlalchemy.exc.IntegrityError, sqlalchemy.exc.ProgrammingError:
        if attempt_count == 1:
            raise
    time.sleep(_RETRY_DELAY_S)
    return _connect_with_retries(url, attempt_count - 1)
