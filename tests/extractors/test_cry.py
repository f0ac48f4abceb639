import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cryctl.extractors.cry import Cry
from tests.synthetic_cries import synthesise_noise, synthesise_tone


def measure_clip(*parts, **settings):
    extractor = Cry(**settings)
    values = extractor.extract(np.concatenate(parts))["cry"]
    return dict(zip(extractor.streams()[0].columns, values.tolist(), strict=True))


def test_a_steady_cry_between_silences():
    assert measure_clip(synthesise_noise(0.5), synthesise_tone(700, 1.2), synthesise_noise(2)) == {
        "duration_s": pytest.approx(1.2, abs=0.05),
        "f0_median_hz": pytest.approx(700, rel=0.001),
        "f0_range_hz": pytest.approx(0, abs=0.5),
        "f0_perturbation_pct": pytest.approx(0, abs=0.1),
        "energy_dbfs": pytest.approx(-20, abs=0.3),
        "voicing_pct": pytest.approx(100, abs=5),
        "hyperphonation_pct": 0,
        "melody_rise_st": pytest.approx(0, abs=0.01),
        "melody_arch_st": pytest.approx(0, abs=0.01),
        "cry_count": 1,
        "pause_s": 0,
    }


@pytest.mark.parametrize("background", [0, 0.001, 0.02])
def test_a_bout_is_split_into_its_cries(background):
    cries = [
        synthesise_tone(400, 0.6),
        synthesise_noise(0.3),
        synthesise_tone(500, 0.8),
        synthesise_noise(0.5),
        synthesise_tone(1400, 1.4),
        synthesise_noise(1),
    ]
    bout = np.concatenate(cries)
    actual = measure_clip(bout + synthesise_noise(4.6, background))
    assert actual["cry_count"] == 3
    assert actual["duration_s"] == pytest.approx(0.8, abs=0.05)
    assert actual["pause_s"] == pytest.approx(0.4, abs=0.05)
    assert actual["f0_median_hz"] == pytest.approx(500, rel=0.01)
    assert actual["f0_range_hz"] < 2
    assert actual["hyperphonation_pct"] == pytest.approx(50, abs=1)


def test_the_pause_that_ends_a_cry_is_a_setting():
    bout = (synthesise_tone(400), synthesise_noise(0.3), synthesise_tone(400))
    assert [measure_clip(*bout, min_pause_s=pause)["cry_count"] for pause in (0.2, 0.4)] == [2, 1]


def test_a_breath_is_not_a_cry():
    actual = measure_clip(
        synthesise_tone(400),
        synthesise_noise(0.3),
        synthesise_noise(0.3, 0.05),
        synthesise_noise(0.3),
    )
    assert (actual["cry_count"], actual["duration_s"]) == (1, pytest.approx(1, abs=0.05))


def test_a_tightly_cropped_cry_keeps_its_quiet_end():
    fading = synthesise_tone(450) * np.geomspace(1, 0.1, 16_000, dtype=np.float32)
    assert measure_clip(fading)["duration_s"] == 1


def test_range_and_perturbation_of_a_glide():
    actual = measure_clip(synthesise_tone([400, 600]))
    assert actual["f0_range_hz"] == pytest.approx(50, rel=0.03)
    assert actual["f0_perturbation_pct"] == pytest.approx(np.log(600 / 400), rel=0.05)


@pytest.mark.parametrize(
    ("melody", "rise", "arch"),
    [
        ([400, 400, 400, 500, 800, 800, 800], 12, 12 * np.log2(500 / 400) - 6),
        ([800, 800, 800, 500, 400, 400, 400], -12, 12 * np.log2(500 / 400) - 6),
        ([400, 400, 600, 600, 600, 400, 400], 0, 7),
    ],
)
def test_melody(melody, rise, arch):
    actual = measure_clip(synthesise_tone(melody))
    assert (actual["melody_rise_st"], actual["melody_arch_st"]) == pytest.approx(
        (rise, arch), abs=0.6
    )


def test_gain_changes_only_the_energy():
    bout = np.concatenate(
        [synthesise_tone([400, 600, 350]), synthesise_noise(0.4), synthesise_tone(500)]
    ) + synthesise_noise(2.4, 0.002)
    loud, quiet = measure_clip(bout), measure_clip(bout / 100)
    assert quiet == pytest.approx(loud | {"energy_dbfs": loud["energy_dbfs"] - 40}, abs=0.01)


def test_noise_has_a_duration_and_an_energy_but_no_cry():
    actual = measure_clip(synthesise_noise(1), synthesise_noise(0.5, 0.1), synthesise_noise(1))
    assert actual.pop("duration_s") == pytest.approx(0.5, abs=0.05)
    assert actual.pop("energy_dbfs") == pytest.approx(-20, abs=0.6)
    assert not any(actual.values())


def test_silence_has_nothing_to_measure():
    actual = measure_clip(synthesise_noise(1))
    assert actual.pop("energy_dbfs") == -120
    assert not any(actual.values())


@given(arrays(np.float32, st.integers(1, 4000), elements=st.floats(-1, 1, width=32)))
def test_every_clip_gives_finite_measures(samples):
    assert np.isfinite(list(measure_clip(samples).values())).all()


@pytest.mark.parametrize("below_db", [20, 28])
@pytest.mark.parametrize("hum_hz", [100, 200])
def test_a_steady_hum_is_background(hum_hz, below_db):
    bout = np.concatenate(
        [
            synthesise_noise(1),
            synthesise_tone(450, 0.8),
            synthesise_noise(1),
            synthesise_tone(450, 0.8),
            synthesise_noise(1),
        ]
    )
    actual = measure_clip(bout + synthesise_tone(hum_hz, 4.6, rms=0.1 * 10 ** (-below_db / 20)))
    assert (actual["cry_count"], actual["duration_s"]) == (2, pytest.approx(0.8, abs=0.06))
    assert actual["f0_median_hz"] == pytest.approx(450, rel=0.01)


def test_each_single_cry_has_its_own_times_and_measures():
    pause = synthesise_noise(0.4)
    samples = np.concatenate([pause, synthesise_tone(400, 0.6), pause, synthesise_tone(1400, 1)])
    first, second = Cry().measure_segments(samples)
    times = (first.start, first.end, second.start, second.end)
    assert times == pytest.approx((0.4, 1, 1.4, 2.4), abs=0.03)
    assert first.values["f0_median_hz"] == pytest.approx(400, rel=0.01)
    assert (first.values["hyperphonation_pct"], second.values["hyperphonation_pct"]) == (0, 100)
    assert first.values["pause_s"] == pytest.approx(second.start - first.end)
    assert "pause_s" not in second.values
    assert Cry().measure_segments(synthesise_noise(1, 0.1)) == []


def test_missing_measures_are_masked_and_true_zeros_are_kept():
    [stream] = Cry().streams()
    clips = (synthesise_tone(500), synthesise_noise(1, 0.1), synthesise_noise(1))
    masked = stream.mask_missing(np.stack([Cry().extract(clip)["cry"] for clip in clips]))
    voiced, noise, silence = (set(np.array(stream.columns)[~np.isnan(row)]) for row in masked)
    assert voiced == set(stream.columns) - {"pause_s"}
    assert noise == {"duration_s", "energy_dbfs", "voicing_pct", "cry_count"}
    assert silence == {"cry_count"}
