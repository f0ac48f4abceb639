import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl import _native
from cryctl.classifiers.stbf.filters import BoxFilter, collect_maps, ignore_progress
from cryctl.classifiers.stbf.pool import sample_pool
from cryctl.plugin.contracts import Features, Stream

STREAMS = (
    Stream("bands", tuple("abcdefghijkl"), 160, tuple(range(100, 1300, 100))),
    Stream("measures", ("x", "y"), 400),
)
STEP = BoxFilter(0, 2, 0, 2, 3, 0, 1, 0, 0, 0, 100, 0, _native.BOX_MEAN)


def synthesise_features(lengths, seed=0):
    generator = np.random.default_rng(seed)
    frames = {
        s.name: [generator.normal(5, 1, (-(-n * 160 // s.hop), len(s.columns))) for n in lengths]
        for s in STREAMS
    }
    return Features(STREAMS, frames={k: [np.float32(c) for c in v] for k, v in frames.items()})


def compute_responses(features, filters, threads=1):
    filters = np.array(filters, np.uint32)
    return _native.compute_box_responses(collect_maps(features), filters, threads, ignore_progress)


def compute_reference_response(box, values, first_map):
    """Apply the kernel cell by cell, without an integral image."""
    cells = np.ones((box.cell_columns, box.cell_frames))
    kernel = np.kron(_native.BOX_KERNELS[box.kernel], cells / cells.size).T

    def compute_output(centre):
        rows = (centre - len(kernel) // 2 + np.arange(len(kernel))).clip(0, len(values) - 1)
        return (kernel * values[rows, box.first_column : box.last_column + 1]).sum()

    count = len(values)
    loudness = first_map.sum(axis=1, dtype=float)[np.arange(count) * len(first_map) // count]
    fraction = loudness - loudness.min() if np.ptp(loudness) else np.ones(count)
    fraction /= fraction.sum()
    percentage = np.float32(100 * (fraction.cumsum() - fraction / 2)).clip(0, 99.99)
    is_loud = fraction >= 1 / count
    is_selected = (
        (box.start <= percentage) & (percentage < box.end) & [True, is_loud, ~is_loud][box.gate]
    )
    lag = -(-box.interval // 2)
    frames = [frame for frame in range(box.phase, count, box.interval) if is_selected[frame]]
    outputs = np.array([compute_output(frame) for frame in frames])
    if box.energy:
        outputs = np.hypot(outputs, [compute_output(frame + lag) for frame in frames])
    if not len(outputs):
        return 0
    if box.squared:
        outputs = (outputs - outputs.mean()) ** 2
    if box.statistic == _native.BOX_MEAN:
        return outputs.mean()
    return np.sort(outputs)[((len(outputs) - 1) * box.statistic + 50) // 100]


@given(st.lists(st.integers(1, 70), min_size=1, max_size=3), st.integers(0, 999), st.booleans())
def test_responses_match_direct_sums(lengths, seed, extended):
    features, pool = (
        synthesise_features(lengths, seed),
        sample_pool(STREAMS, (0, 1), 16, seed, extended=extended),
    )
    maps = list(features.frames.values())
    boxes = [BoxFilter(*code) for code in pool.tolist()]
    expected = [
        [compute_reference_response(box, maps[box.map][clip], maps[0][clip]) for box in boxes]
        for clip in range(len(lengths))
    ]
    np.testing.assert_allclose(compute_responses(features, pool), expected, 1e-4, 1e-4)


def test_responses_are_independent_of_batch_and_thread_count():
    features, pool = (
        synthesise_features([2000, *range(117, 0, -3)]),
        sample_pool(STREAMS, (0, 1), 300, 0, extended=True),
    )
    batched = compute_responses(features, pool, threads=3)
    for clip in (0, 17, 39):
        assert (
            compute_responses(features.take(np.array([clip])), pool[::-1]) == batched[clip, ::-1]
        ).all()


@pytest.mark.parametrize("value", [5, 3e38, np.nan])
def test_bins_match_comparisons_with_the_responses(value):
    features = synthesise_features([300, *range(1, 60, 3)])
    features.frames["bands"][9][::2] = value
    pool = sample_pool(STREAMS, (0, 1), 600, 0, extended=True)
    responses = compute_responses(features, pool)
    # Edges that equal responses exercise the ties.
    edges = np.sort(np.ascontiguousarray(responses[:15].T))
    bins = _native.compute_box_bins(collect_maps(features), pool, edges, 2, ignore_progress)
    np.testing.assert_array_equal(bins, (responses[..., None] > edges).sum(axis=2))


def test_a_small_box_is_exact_at_the_end_of_a_long_clip():
    features = synthesise_features([40_000])
    features.frames["bands"][0][:] = 1000
    features.frames["bands"][0][-2, 2] = 1000.125
    peak = STEP._replace(cell_columns=1, cell_frames=1, statistic=0)
    assert compute_responses(features, [peak]) == -0.125


@pytest.mark.parametrize("value", [0, 3e38, -3e38, np.inf, np.nan])
def test_extreme_maps_give_finite_responses(value):
    features, pool = (
        synthesise_features([1, 9, 30, 30]),
        sample_pool(STREAMS, (0, 1), 400, 0, extended=True),
    )
    expected = compute_responses(features, pool)[3]
    for clip in features.frames["bands"][:3]:
        clip[::2] = value
    assert np.isfinite(compute_responses(features, pool)).all()
    assert (compute_responses(features, pool)[3] == expected).all()


@pytest.mark.parametrize(
    ("field", "max_value"),
    {"map": 0, "first_column": 8, "kernel": 6, "cell_columns": 5, "cell_frames": 64, "phase": 0,
     "interval": 32, "energy": 1, "gate": 2, "start": 99, "end": 100, "squared": 1,
     "statistic": 101}.items(),
)  # fmt: skip
def test_each_field_is_accepted_up_to_its_maximum(field, max_value):
    features = synthesise_features([20])
    assert np.isfinite(compute_responses(features, [STEP._replace(**{field: max_value})])).all()
    for value in (max_value + 1, 2**31, 2**32 - 1):
        with pytest.raises(ValueError, match="does not fit"):
            compute_responses(features, [STEP._replace(**{field: value})])


def test_the_papers_pool_has_six_kernels_over_whole_clips():
    pool = BoxFilter(*sample_pool(STREAMS, (0,), 999, 0, extended=False).T)
    assert len(pool.map) == 999 and set(pool.kernel) == set(range(6))
    assert (set(pool.gate), set(pool.start), set(pool.end)) == ({0}, {0}, {100})


def test_filter_descriptions():
    assert STEP.describe(STREAMS[0]) == (
        "bands, 300–600 Hz, 30 ms: mean of a step across bands every 10 ms"
    )
    pulse = BoxFilter(1, 1, 3, 1, 2, 0, 2, 1, 1, 0, 50, 1, 90)
    assert pulse.describe(STREAMS[1]) == (
        "measures, y, 150 ms: percentile 90 of the squared deviation of the energy of a pulse in"
        " time every 50 ms in loud frames from 0 to 50 % of the sound"
    )
