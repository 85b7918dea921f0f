"""Looks at the program's objects and modules without running any of its code."""

import functools
import sys
from pathlib import Path
from types import MemberDescriptorType, ModuleType
from typing import Any

#: The objects of these packages keep nothing that decides which commands they enqueue, or only what cannot change.
STEADY_PACKAGES = ("pyopencl", "pytools", "reikna", "pyclblast", "numpy")


def package_of(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def is_library(namespace: dict[str, Any]) -> bool:
    package, file = package_of(namespace), str(namespace.get("__file__"))
    is_known = package in sys.stdlib_module_names or package in (__package__, *STEADY_PACKAGES)
    return is_known or "-packages/" in file or _is_installed(package, file)


@functools.lru_cache(maxsize=4096)
def _is_installed(package: str, file: str) -> bool:
    """Tell whether a package lies in a folder that pip has installed to, which may have any name."""
    folder, _, _ = file.rpartition(f"/{package}/")
    return bool(folder) and any(Path(folder).glob("*.dist-info"))


def attributes_of(value: object) -> dict[str, Any]:
    """Return an object's own attributes, without calling its ``__getattr__``."""
    getter = type.__getattribute__ if issubclass(type(value), type) else object.__getattribute__
    try:
        attributes = getter(value, "__dict__")
        return attributes if type(value) is ModuleType else dict(attributes)
    except Exception:  # noqa: BLE001 (a proxy's own `__dict__` may fail in any way)
        return {}


def members_of(kind: type) -> list[MemberDescriptorType]:
    """Return the slots of a class, and the like of a built-in type, such as a bound method's ``__self__``."""
    classes = type.mro(kind)
    return [item for base in classes for item in list(vars(base).values()) if type(item) is MemberDescriptorType]
