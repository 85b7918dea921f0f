"""Manifests as dicts."""

import numpy as np
import pytest

import uberkernel


def scaling(x, by=2):
    return {
        "params": {"rounds": 1},
        "sources": {"k": {"code": "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }"}},
        "buffers": {"x": x},
        "tasks": [{"kernel": "scale", "global": np.int64(6), "args": ["x", by], "repeat": "rounds"}],
    }


@pytest.mark.parametrize(
    "x",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3),
        np.arange(6, dtype=">f4").reshape(2, 3).T,
        np.arange(12, dtype=np.float32)[::2],
        np.array([1, 2j, 3], np.complex64),
    ],
)
def test_arrays_keep_their_shape_and_values(x):
    for entry in (x, {"data": x}):
        np.testing.assert_array_equal(uberkernel.run(scaling(entry), params={"rounds": 3})["x"], x * 8)


def test_records_and_images_come_back_as_they_went_in():
    records = np.array([(1, 2.5)], np.dtype([("a", "u1"), ("b", "f4")], align=True))
    pixels = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    job = uberkernel.Job({"buffers": {"records": records}, "images": {"pixels": pixels}, "tasks": []})
    np.testing.assert_array_equal(job["records"], records)
    np.testing.assert_array_equal(job["pixels"], pixels)


def test_a_job_runs_again_on_new_values():
    job = uberkernel.Job(scaling({"type": "float", "len": 6}, by=float("inf")))
    job["x"] = [1, -1, 1, 1, 1, 1]
    job.run()
    assert list(job.outputs()["x"][:2]) == [np.inf, -np.inf]
    assert (job.tasks, job.launches) == (1, 1)
    assert "1 task" in job.explain()


def test_each_loop_tells_its_rounds():
    job = uberkernel.Job(
        {
            "sources": {"k": {"code": "kernel void halve(global int *x) { *x /= 2; }"}},
            "buffers": {"x": np.array([1000, 5], np.int32)},
            "tasks": [
                {
                    "name": "halving",
                    "repeat": 99,
                    "while": {"buffer": "x", "start": start},
                    "tasks": [{"kernel": "halve", "global": 1, "args": [{"buffer": "x", "start": start, "len": 1}]}],
                }
                for start in (0, 1)
            ],
        }
    )
    job.run()
    assert job.rounds("halving") == [10, 3]
    with pytest.raises(uberkernel.InputError, match="halving"):
        job.rounds("halvin")


def test_mistakes_name_their_cause():
    with pytest.raises(uberkernel.InputError, match="double"):
        uberkernel.run(scaling(np.zeros(6)))
    with pytest.raises(uberkernel.InputError, match="cannot hold a set"):
        uberkernel.run(scaling({1}))
    with pytest.raises(uberkernel.BuildError, match="oops"):
        uberkernel.run({"sources": {"k": {"code": "kernel void k() { oops; }"}}, "tasks": []})
    job = uberkernel.Job(scaling(np.zeros(6, np.float32)))
    with pytest.raises(uberkernel.InputError, match="no buffer or image"):
        job["y"]
    with pytest.raises(uberkernel.InputError, match="shape"):
        job["x"] = np.zeros(5)


RECORD = np.dtype([("a", "i4"), ("b", "f4"), ("inner", [("p", "u1"), ("q", "u1", 2)])], align=True)
SWAPPED = np.dtype([("inner", [("q", "i8", 2), ("p", "i8")]), ("b", "f8"), ("a", "i8")])


def holding(**buffers):
    return uberkernel.Job({"buffers": buffers, "tasks": []})


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("u4", [1, 2]),
        ("u1", np.array([0, 255], ">i8")),
        ("u8", [2**64 - 1, 1]),
        ("i8", [-(2**63), True]),
        ("f2", [np.inf, 65504]),
        ("c8", [1, 2j]),
        ("i4", np.ma.array([1, 2])),
    ],
)
def test_values_that_fit_are_converted(dtype, values):
    job = holding(x=np.zeros(2, dtype))
    job["x"] = values
    assert job["x"].tolist() == list(values)


@pytest.mark.parametrize(
    ("dtype", "values", "words"),
    [
        ("i4", [2**32 + 5, 2], "4294967301 does not fit int32"),
        ("i4", np.array([2**31, 2], "u4"), "does not fit"),
        ("u1", np.int64(-1), "-1 does not fit"),
        ("u8", [2**63, -1], "-1 does not fit"),
        ("i8", [2**70, 0], "does not fit"),
        ("i4", [1.5, 2], "integers"),
        ("f4", [1e300, 0], "does not fit float32"),
        ("f2", 70000, "does not fit float16"),
        ("c8", [1e300j, 0], "does not fit"),
        ("f4", [1j, 0], "complex"),
        ("f4", np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ("f4", [1, np.ma.masked], "masked"),
        (RECORD, np.ma.masked_all(2, RECORD), "masked"),
        (RECORD, np.zeros(2, "i4,f4,u1"), "fields"),
        (RECORD, np.array([(([0, 256], 0), 0, 0)], SWAPPED), "field `inner`: field `q`: 256 does not fit"),
        ([("text", "S2")], np.array([(b"abc",)], [("text", "S3")]), "does not fit"),
    ],
)
def test_values_that_would_change_are_refused(dtype, values, words):
    before = np.ones(2, dtype)
    job = holding(x=before)
    with pytest.raises(uberkernel.InputError, match=f"`x`: .*{words}"):
        job["x"] = values
    np.testing.assert_array_equal(job["x"], before)


def test_records_are_matched_by_the_names_of_their_fields():
    swapped, expected = np.array([(([4, 5], 3), 2.5, 1)], SWAPPED), np.array([(1, 2.5, (3, [4, 5]))], RECORD)
    job = holding(x=np.zeros(1, RECORD), y={"type": RECORD, "data": swapped})
    job["x"] = swapped
    np.testing.assert_array_equal(job["x"], expected)
    np.testing.assert_array_equal(job["y"], expected)


def test_arrays_in_a_manifest_are_not_changed_either():
    masked = np.ma.array(np.ones(6, np.float32), mask=[0, 1, 0, 0, 0, 0])
    for manifest in (scaling(masked), scaling({"type": "float", "data": [masked]}), scaling(masked.data, np.ma.masked)):
        with pytest.raises(uberkernel.InputError, match="masked"):
            uberkernel.Job(manifest)
    for data in (np.array([2**32]), [np.array([2**32])]):
        with pytest.raises(uberkernel.InputError, match="`int`"):
            holding(x={"type": np.int32, "data": data})
    assert holding(x=np.ma.array([7]))["x"].tolist() == [7]


def test_a_type_may_be_one_of_numpys():
    for given in (np.float32, np.dtype("u2"), np.complex128, np.intc):
        assert holding(x={"type": given, "len": 1})["x"].dtype == given
    image = uberkernel.Job({"images": {"x": {"type": np.uint8, "size": [1, 1]}}, "tasks": []})
    assert image["x"].dtype == np.uint8
    for given, words in ((float, "np.float32"), (RECORD, "np.zeros"), (np.str_, "unknown type")):
        with pytest.raises(uberkernel.InputError, match=words):
            holding(x={"type": given, "len": 1})


def test_a_job_tells_which_names_it_has():
    job = holding(x=np.zeros(1))
    assert [name in job for name in ("x", "y", "x\0", 0)] == [True, False, False, False]
    with pytest.raises(TypeError, match="not iterable"):
        list(job)


def test_control_characters_in_names_are_spelt_out():
    manifest = scaling(np.zeros(6, np.float32))
    manifest["tasks"][0]["name"] = "\x1b[2J"
    assert r"\u{1b}[2J" in uberkernel.Job(manifest).explain()
    with pytest.raises(uberkernel.InputError, match=r"\\u\{1b\}"):
        uberkernel.Job(manifest | {"buffers": {"x": {"file": "\x1b[2J"}}})
