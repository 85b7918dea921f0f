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
