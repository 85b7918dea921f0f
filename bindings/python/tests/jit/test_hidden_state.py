"""State that a body reaches in ways that its code does not spell out."""

import copy
import ctypes
import dataclasses
import functools
import operator
import threading
import weakref

import numpy as np
import pyopencl as cl
import pytest
import pytools

import uberkernel

CALLS = 40


@dataclasses.dataclass(eq=False)
class Settings:
    gain: float

    @pytools.memoize_method
    def table(self):
        return {}


def by_getter(settings):
    get = operator.attrgetter("gain")
    return lambda: get(settings), functools.partial(setattr, settings, "gain")


def by_pattern(settings):
    def read():
        match settings:
            case Settings(factor):
                return factor

    return read, functools.partial(setattr, settings, "gain")


def by_weak_reference(settings):
    reference = weakref.ref(settings)
    return lambda: reference().gain, functools.partial(setattr, settings, "gain")


def in_a_cache(_):
    cached = functools.cache(lambda: Settings(1.0))
    return lambda: cached().gain, functools.partial(setattr, cached(), "gain")


def in_a_memoized_method(settings):
    return lambda: settings.table()["gain"], functools.partial(settings.table().__setitem__, "gain")


def in_a_thread_s_storage(_):
    local = threading.local()
    return lambda: local.gain, functools.partial(setattr, local, "gain")


def in_a_c_value(_):
    value = ctypes.c_float()
    return lambda: value.value, functools.partial(setattr, value, "value")


def in_a_polynomial(_):
    polynomial = np.poly1d([1.0, 2.0])
    return lambda: float(polynomial(1)), functools.partial(polynomial.__setitem__, 0)


PLACES = [by_getter, by_pattern, by_weak_reference, in_a_cache, in_a_memoized_method]


@pytest.mark.parametrize("place", [*PLACES, in_a_thread_s_storage, in_a_c_value, in_a_polynomial])
def test_a_change_is_seen(replays, array, place):
    def program(jit):
        (read, write), x = place(Settings(1.0)), array()
        step = jit(lambda x: x * read())
        for n in range(CALLS):
            write(1.0 + n // 20)
            yield step(x)

    replays(program)


@pytest.mark.parametrize("is_cached", [False, True])
def test_objects_that_differ_only_as_keys_are_told_apart(replays, array, is_cached):
    def program(jit):
        first, second, x = Settings(1.0), Settings(1.0), array()
        weights = {first: array(1), second: array(2)}
        cached = functools.cache(weights.get)
        cached(first), cached(second)
        step = jit(lambda x, key: x * (cached(key) if is_cached else weights[key]))
        for n in range(CALLS):
            yield step(x, first if n < 20 else second)

    replays(program)


def test_a_module_that_the_body_imports_is_checked(replays, array, tmp_path, monkeypatch):
    (package := tmp_path / "simulation").mkdir()
    (package / "config.py").write_text("DT = 1.0")
    (package / "solver.py").write_text("def step(x):\n    from .config import DT\n    return x * DT")
    monkeypatch.syspath_prepend(tmp_path)
    from simulation import config, solver

    def program(jit):
        step, x = jit(solver.step), array()
        for n in range(CALLS):
            config.DT = 1.0 + n // 20
            yield step(x)

    replays(program)


def test_a_replay_leaves_the_arguments_that_the_body_sets(replays, array, queue, kernels):
    def program(jit):
        @jit
        def step(x, t):
            kernels["add"].set_args(x.data, np.float32(t))
            cl.enqueue_nd_range_kernel(queue, kernels["add"], x.shape, None)

        for n in range(CALLS):
            step(x := array(n), 0.5 * n)
            cl.enqueue_nd_range_kernel(queue, kernels["add"], x.shape, None)
            yield x

    replays(program)


def test_a_copy_of_an_object_has_a_method_of_its_own(array):
    class Model:
        def __init__(self):
            self.gain, self.step = 2, uberkernel.jit(self.scale)

        def scale(self, x):
            return x * self.gain

    other, x = copy.deepcopy(Model()), array()
    other.gain = 3
    np.testing.assert_array_equal(other.step(x).get(), x.get() * 3)
