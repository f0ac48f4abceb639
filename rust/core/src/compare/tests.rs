use super::framing::LONG_FRAME_LENGTH;
use super::*;
use crate::RATE;

/// Bursts of a gliding sawtooth in weak noise, after 75 ms of digital silence.
fn synthesise_bursts(sample_count: usize, pitch_factor: f32) -> Vec<f32> {
    let (mut phase, mut random_state) = (0.0_f32, 1_u32);
    let synthesise_sample = |index: usize| {
        let time = index as f32 / RATE as f32;
        let pitch = pitch_factor * (335.0 + 280.0 * (2.3 * time).sin());
        phase = (phase + pitch / RATE as f32).fract();
        random_state = random_state
            .wrapping_mul(1_664_525)
            .wrapping_add(1_013_904_223);
        let noise = (random_state as i32) as f32 / 2e11;
        if index < 1200 {
            0.0
        } else {
            (phase - 0.5) * ((9.0 * time).sin() + 0.6).max(0.0) + noise
        }
    };
    (0..sample_count).map(synthesise_sample).collect()
}

#[test]
fn every_instruction_set_gives_the_same_values() {
    for sample_count in [0, 1500, 3 * RATE] {
        let samples = synthesise_bursts(sample_count, 1.0);
        let expected = extract_features(&samples, PitchCeiling::STANDARD);
        for instruction_set in InstructionSet::list_supported() {
            let actual = extract_features_with(instruction_set, &samples, PitchCeiling::STANDARD);
            assert!(
                actual == expected,
                "{instruction_set:?}, {sample_count} samples"
            );
        }
    }
}

#[test]
fn every_length_and_ceiling_gives_finite_values_for_every_name() {
    assert_eq!(list_functional_names().len(), FUNCTIONAL_COUNT);
    assert_eq!(list_contour_names().len(), CONTOUR_COUNT);
    for (ceiling_hz, pitch_factor) in [(620.0, 1.0), (2000.0, 3.5)] {
        let samples = synthesise_bursts(RATE, pitch_factor);
        let ceiling = PitchCeiling::new(ceiling_hz).unwrap();
        for sample_count in (0..14_000).step_by(79) {
            let features = extract_features(&samples[1200..][..sample_count], ceiling);
            let row_count = sample_count.saturating_sub(LONG_FRAME_LENGTH) / HOP + 2;
            assert_eq!(features.functionals.len(), FUNCTIONAL_COUNT);
            assert_eq!(features.frames.len(), row_count * CONTOUR_COUNT);
            let mut values = features.functionals.iter().chain(&features.frames);
            assert!(
                values.all(|value| value.is_finite()),
                "{sample_count} samples"
            );
        }
    }
}
