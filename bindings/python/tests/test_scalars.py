"""The values that `Plan.set_scalar` takes."""

from fractions import Fraction

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import uberkernel

SOURCE = """
typedef struct { int a; float b; } Pair;
kernel void store(global float *x, float real, int whole, float2 two, float3 three, Pair pair) {
    float all[] = {real, whole, two.x, two.y, three.x, three.y, three.z, pair.a, pair.b};
    for (int at = 0; at < 9; at++) x[at] = all[at];
}"""
PLACES = {"real": slice(0, 1), "whole": slice(1, 2), "two": slice(2, 4), "three": slice(4, 7), "pair": slice(7, 9)}


@pytest.fixture(scope="module")
def stored(queue):
    """Sets a parameter, and gives what the kernel then sees of it."""
    store = cl.Program(queue.context, SOURCE).build().store
    x = cl.array.zeros(queue, 9, np.float32)
    with uberkernel.capture(queue) as plan:
        store(queue, (1,), None, x.data, *(np.zeros(words, np.float32) for words in (1, 1, 2, 4, 2)))

    def set_and_read(parameter, value):
        plan.set_scalar("store", parameter, value)
        plan.run()
        return x.get()[PLACES[parameter]]

    return set_and_read


@pytest.mark.parametrize(
    ("parameter", "value", "expected"),
    [
        ("real", np.array(3, np.int32), [3]),
        ("real", np.array([4], np.int32), [4]),
        ("real", np.array(5, ">f4"), [5]),
        ("real", np.longdouble(6), [6]),
        ("real", Fraction(1, 4), [0.25]),
        ("real", -np.inf, [-np.inf]),
        ("real", np.float32(7).tobytes(), [7]),
        ("whole", np.array(True), [1]),
        ("whole", np.ma.array(8), [8]),
        ("two", np.array([1, 2], np.int32), [1, 2]),
        ("two", cl.cltypes.make_int2(3, 4), [3, 4]),
        ("two", np.complex128(5 + 6j), [5, 6]),
        ("three", (1, 2, 3.5), [1, 2, 3.5]),
        ("three", cl.cltypes.make_float3(4, 5, 6), [4, 5, 6]),
        ("pair", np.array((1, 2.5), "i4,f4"), [1, 2.5]),
        ("pair", np.array((3, 4.5), ">i4,>f4"), [3, 4.5]),
    ],
)
def test_numbers_take_the_type_of_the_parameter(stored, parameter, value, expected):
    assert stored(parameter, value).tolist() == expected


def test_a_nan_keeps_its_bits(stored):
    bits = np.array([0xFFC01234, 0x3F800000], np.uint32)
    assert stored("two", bits.view(np.float32)).view(np.uint32).tolist() == bits.tolist()


@pytest.mark.parametrize(
    ("parameter", "value", "words"),
    [
        ("whole", np.array(1.5, np.float32), "1.5 is no `int`"),
        ("whole", np.array(2**31, np.uint32), "is no `int`"),
        ("whole", np.array([1, 2], np.int16), "one `int`, not 2"),
        ("real", 1e300, "is no `float`"),
        ("real", np.ma.masked, "masked"),
        ("two", np.float64(1), "2 numbers, not 1"),
        ("pair", np.array([None]), "NumPy value"),
    ],
)
def test_numbers_that_would_be_misread_are_refused(stored, parameter, value, words):
    with pytest.raises(uberkernel.InputError, match=words):
        stored(parameter, value)
