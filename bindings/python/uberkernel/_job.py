"""Manifests as dicts, with NumPy arrays in and out."""

from __future__ import annotations

import ast
import json
import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InputError
from ._library import c_text, ffi, library, report
from ._values import converted, refuse_masked


class Job:
    """A manifest that is loaded and planned, to run any number of times.

    ``job[name]`` reads a buffer or an image as an array, and ``job[name] = values`` writes one. The values
    are converted to its type, and records are matched by the names of their fields. A value that does not fit or is
    masked raises :exc:`InputError`. ``name in job`` tells whether there is a buffer or an image of that name.

    :arg manifest: as in a JSON file. An array may also stand for an entry of ``buffers`` or ``images``, or for its
        ``data``, and gives it its type, shape and values. A ``type`` may be one of NumPy's, such as ``np.float32``.
    :arg params: overrides for the manifest's ``params``.
    :arg device: an index from ``uberkernel devices``, ``"gpu"``, ``"cpu"`` or part of a name.
    :arg folder: where the manifest's relative paths start.
    """

    def __init__(
        self,
        manifest: Mapping[str, Any],
        *,
        params: Mapping[str, float | str] | None = None,
        device: str | int | None = None,
        folder: str | os.PathLike[str] = ".",
    ) -> None:
        overrides = c_text("\n".join(f"{name}={value}" for name, value in (params or {}).items()))
        selector = ffi.NULL if device is None else c_text(str(device))
        job = ffi.new("SharedJob **")
        with tempfile.TemporaryDirectory() as scratch:
            text = json.dumps(_plain(_with_files(manifest, Path(scratch))), indent=1)
            library.ukPyLoadJob(text.encode(), c_text(folder), overrides, selector, job)
        self._job = job[0]
        weakref.finalize(self, library.ukPyReleaseJob, self._job).atexit = False

    def _fact(self, name: str) -> Any:
        return json.loads(report(library.ukPyJobFacts, self._job))[name]

    @property
    def tasks(self) -> int:
        """The number of its tasks."""
        return int(self._fact("tasks"))

    @property
    def launches(self) -> int:
        """The number of launches in a run."""
        return int(self._fact("launches"))

    def run(self) -> None:
        """Run the tasks on what the buffers hold now, and wait for them."""
        library.ukPyRunJob(self._job)

    def rounds(self, name: str) -> list[int]:
        """Return the rounds in the last run of each loop with ``until`` or ``while`` that has this ``name``."""
        return [int(rounds) for rounds in json.loads(report(library.ukPyJobRounds, self._job, c_text(name)))]

    def outputs(self) -> dict[str, NDArray[Any]]:
        """Read the manifest's outputs."""
        return {name: self[name] for name in self._fact("outputs")}

    def explain(self) -> str:
        """Return the launches, and the reasons for them."""
        return report(library.ukPyExplainJob, self._job)

    def _layout(self, name: str) -> tuple[np.dtype[Any], tuple[int, ...]]:
        descr, shape = ast.literal_eval(report(library.ukPyJobLayout, self._job, c_text(name)))
        return np.lib.format.descr_to_dtype(descr), tuple(shape)

    def __contains__(self, name: object) -> bool:
        try:
            return isinstance(name, str) and bool(self._layout(name))
        except InputError:
            return False

    # Python would otherwise iterate by asking for ``job[0]``.
    __iter__ = None

    def __getitem__(self, name: str) -> NDArray[Any]:
        dtype, shape = self._layout(name)
        values = np.empty(shape, dtype)
        library.ukPyReadJob(self._job, c_text(name), _address(values), values.nbytes)
        return values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        layout = self._layout(name)
        with _about(name):
            array = converted(values, *layout)
        library.ukPyWriteJob(self._job, c_text(name), _address(array), array.nbytes)

    def __reduce__(self) -> str:
        raise TypeError("a job cannot be copied or pickled")


def run(
    manifest: Mapping[str, Any],
    *,
    params: Mapping[str, float | str] | None = None,
    device: str | int | None = None,
    folder: str | os.PathLike[str] = ".",
) -> dict[str, NDArray[Any]]:
    """Run a manifest once, and return its outputs by name. The arguments are those of :class:`Job`."""
    job = Job(manifest, params=params, device=device, folder=folder)
    job.run()
    return job.outputs()


def _address(array: NDArray[Any]) -> Any:
    return ffi.cast("uint8_t *", array.ctypes.data)


def _with_files(manifest: Mapping[str, Any], scratch: Path) -> dict[str, Any]:
    """Each array becomes a ``.npy`` file, whose reader knows every type, order and layout."""
    if not isinstance(manifest, Mapping):
        raise InputError(f"a manifest is a dict, not a {type(manifest).__name__}")
    result = dict(manifest)
    for section in ("buffers", "images"):
        if isinstance(entries := result.get(section), Mapping):
            paths = (scratch / f"{section}{index}.npy" for index in range(len(entries)))
            result[section] = {}
            for (name, entry), path in zip(entries.items(), paths, strict=True):
                with _about(name):
                    result[section][name] = _with_file(entry, path)
    return result


def _with_file(entry: Any, path: Path) -> Any:
    if not isinstance(entry, (np.ndarray, Mapping)):
        return entry
    keys: dict[str, Any] = {"data": entry} if isinstance(entry, np.ndarray) else dict(entry)
    has_array = isinstance(keys.get("data"), np.ndarray) and "file" not in keys
    if isinstance(keys.get("type"), (np.dtype, type)):
        dtype = _numpy_type(keys.pop("type"))
        if dtype.names is None:
            keys["type"] = "uchar" if dtype == np.bool_ else dtype.name
        elif has_array:
            keys["data"] = converted(keys["data"], dtype, keys["data"].shape)
        else:
            raise ValueError("records come from an array, such as `np.zeros(n, dtype)`, and not from a `type` alone")
    if has_array:
        refuse_masked(keys["data"])
        np.save(path, np.asarray(keys.pop("data")), allow_pickle=False)
        keys["file"] = path
    return keys


def _numpy_type(given: np.dtype[Any] | type) -> np.dtype[Any]:
    # Python's `float` and `int` have 64 bits in NumPy, and OpenCL's have 32.
    if isinstance(given, type) and not issubclass(given, np.generic):
        raise TypeError(f'`{given.__name__}` is no type of a fixed size; write a name such as "float", or `np.float32`')
    return np.dtype(given)


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Turns NumPy's complaints about some values into ours."""
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"`{subject}`: {error}") from error


def _plain(value: Any, key: str = "manifest") -> Any:
    """The value in the types that JSON has. *key* is the one under which it stands."""
    if isinstance(value, (np.ndarray, np.generic)):
        with _about(key):
            refuse_masked(value)
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(inner): _plain(item, inner) for inner, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, key) for item in value]
    if isinstance(value, complex):
        return _plain([value.real, value.imag])
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise InputError(f"a manifest cannot hold a {type(value).__name__}")
