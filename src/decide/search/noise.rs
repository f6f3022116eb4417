//! How noisy a measurement is, and how many samples it takes to see a gain through that noise.

use serde::Serialize;

use crate::decide::search::ranking::GAIN_ERRORS;
use crate::model::search::{Criterion, ENOUGH_FOR_NOISE, MOST_SAMPLES, Samples, rounded};

/// A measurement that differs between runs is made this often to describe it.
const SAMPLES_TO_DESCRIBE: usize = 5;

/// The gain that the suggestion is made for, where the job sets no `min_delta`.
const USUAL_GAIN_PERCENT: f64 = 10.0;

/// A gain has to be this many standard errors above the threshold to be kept nearly every time.
const MARGIN_ERRORS: f64 = 2.0;

#[derive(Clone, Debug, Serialize)]
pub struct Noise {
    pub looked_for: String,
    pub runs: usize,
    pub median: f64,
    pub deviation: f64,
    /// The deviation in percent of the median. `None` where that is zero.
    pub percent: Option<f64>,
    pub suggested_samples: usize,
    pub advice: String,
}

pub fn is_described_by(samples: &Samples) -> bool {
    samples.count() >= if samples.are_all_equal() { ENOUGH_FOR_NOISE } else { SAMPLES_TO_DESCRIBE }
}

impl Noise {
    pub fn of(looked_for: String, criterion: &Criterion, samples: &Samples) -> Option<Self> {
        let median = samples.median()?;
        let deviation = samples.deviation()?;
        let runs = samples.count();
        let percent = (median != 0.0).then(|| rounded(100.0 * deviation / median.abs(), 2));
        let (gain, gain_in_words) = match criterion.min_delta {
            Some(delta) if delta.amount(median) > 0.0 => (delta.amount(median), delta.to_string()),
            _ => (median.abs() * USUAL_GAIN_PERCENT / 100.0, format!("{USUAL_GAIN_PERCENT}%")),
        };
        let needed = (2.0 * ((GAIN_ERRORS + MARGIN_ERRORS) * deviation / gain).powi(2)).ceil() as usize;
        let suggested_samples = if samples.are_all_equal() { 1 } else { needed.clamp(ENOUGH_FOR_NOISE, MOST_SAMPLES) };
        let share = percent.map(|percent| format!(" ({percent}%)")).unwrap_or_default();
        let size = format!("±{}{share} over {runs} runs", rounded(deviation, 2));
        let advice = match criterion.samples {
            _ if samples.are_all_equal() => format!("none in {runs} runs, so samples = 1 is enough"),
            set if set >= needed.max(ENOUGH_FOR_NOISE) => {
                format!("{size}; samples = {set} is enough to see a gain of {gain_in_words}")
            }
            _ if needed > MOST_SAMPLES => format!(
                "{size}; even samples = {MOST_SAMPLES} would miss some gains of {gain_in_words}, so make the measurement steadier"
            ),
            _ => format!("{size}; set samples = {suggested_samples} to see a gain of {gain_in_words}"),
        };
        Some(Self { looked_for, runs, median, deviation, percent, suggested_samples, advice })
    }
}
