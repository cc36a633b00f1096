"""A user's function or model as bytes, for a worker."""

import io
import pickle
import types
from typing import TypeAliasType

import cloudpickle

from exactfilter.errors import ExactFilterError


class _Pickler(cloudpickle.Pickler):
    """cloudpickle's, which knows neither lazy imports nor a script's `type` statements."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, types.LazyImportType):
            return _same, (value.resolve(),)
        if isinstance(value, TypeAliasType) and value.__module__ == "__main__":
            return TypeAliasType, (value.__name__, value.__value__)
        return super().reducer_override(value)


def _same(value: object) -> object:
    return value


def pickled(job: object) -> bytes:
    """With whatever it refers to in a script or a notebook."""
    file = io.BytesIO()
    try:
        _Pickler(file).dump(job)
    except NameError as error:
        raise ExactFilterError(f"an annotation cannot be sent to workers: {error}. Put it in quotes") from error
    except (pickle.PicklingError, TypeError, ImportError, RecursionError) as error:
        raise ExactFilterError(f"the function cannot be sent to workers: {error}") from error
    return file.getvalue()
