"""What is slow to make, like a model, is made once in a run, by whichever worker needs it first."""

import hashlib
import os
import pickle
from functools import cache, wraps
from pathlib import Path

from filelock import FileLock

FOLDER_VARIABLE = "PUAD_TESTS_SHARE"  # conftest.py sets it, and the workers inherit it


def shared(make):
    """Like `functools.cache`. The arguments must be plain values, or functions of a module."""

    @cache
    @wraps(make)
    def made(*arguments, **options):
        if FOLDER_VARIABLE not in os.environ:
            return make(*arguments, **options)
        key = pickle.dumps((make.__module__, make.__name__, arguments, sorted(options.items())))
        path = Path(os.environ[FOLDER_VARIABLE], hashlib.sha256(key).hexdigest())
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                path.write_bytes(pickle.dumps(make(*arguments, **options)))
        return pickle.loads(path.read_bytes())

    return made


def shared_files(make):
    """For a function that writes files into the folder that it is given. The result gives that folder."""

    @shared
    @wraps(make)
    def folder():
        (own := Path(os.environ[FOLDER_VARIABLE], make.__name__)).mkdir(exist_ok=True)
        make(own)
        return own

    return folder
