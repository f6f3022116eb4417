//! Holding a measured value against a condition's comparison.

use super::{Broken, ProbeContext, ProbeResult, number};
use crate::model::judge::{Blame, Comparison, Condition};
use crate::model::text;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Number(f64),
    Truth(bool),
    Word(String),
}

impl Scalar {
    fn number(&self) -> Result<f64, &'static str> {
        match self {
            Self::Number(number) if number.is_finite() => Ok(*number),
            Self::Number(_) => Err("is not a number"),
            Self::Truth(truth) => Ok(f64::from(u8::from(*truth))),
            Self::Word(word) => number::parse(word),
        }
    }

    fn is(&self, wanted: &str) -> bool {
        match (self, wanted.parse::<bool>()) {
            // SQLite and MySQL have no other booleans than 0 and 1.
            (Self::Number(number), Ok(truth)) => *number == f64::from(u8::from(truth)),
            (Self::Number(number), _) => wanted.parse() == Ok(*number),
            (Self::Truth(truth), wanted) => wanted == Ok(*truth),
            (Self::Word(word), _) => word == wanted,
        }
    }

    fn shown(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Truth(truth) => truth.to_string(),
            Self::Word(word) if self.number().is_ok() => word.trim().to_owned(),
            Self::Word(word) => format!("{:?}", text::head(word, 200)),
        }
    }
}

/// With no comparison the value has to be a boolean. A count is refused, since zero could mean either.
pub(super) fn compare(scalar: &Scalar, comparison: Option<&Comparison>) -> Result<ProbeResult, Broken> {
    let found = scalar.shown();
    match comparison {
        Some(Comparison::Is(wanted)) => Ok(ProbeResult::of(scalar.is(wanted), found)),
        Some(comparison) => {
            let value = scalar.number().map_err(|why| format!("{found}, which {why}"))?;
            let mut reading = ProbeResult::of(comparison.gap(value) == Some(0.0), found);
            (reading.value, reading.target, reading.gauge.gap) =
                (Some(value), comparison.target(value), comparison.gap(value));
            Ok(reading)
        }
        None if scalar.is("true") || scalar.is("false") => Ok(ProbeResult::of(scalar.is("true"), found)),
        None => Err(Broken {
            cause: format!("{found}, which is neither true nor false"),
            hint: Some("say what it should be with at_least, at_most or equals".into()),
        }),
    }
}

/// Holds text that a probe gave against the condition, after `value` has picked its part out.
/// With several `texts`, the first in which the pattern matches is used.
pub(super) fn compare_text(
    texts: &[&str],
    condition: &Condition,
    context: &ProbeContext,
) -> Result<ProbeResult, Broken> {
    let mut texts = texts.iter().map(|text| text::plain(text));
    let Some(pattern) = &condition.value else {
        let word = Scalar::Word(texts.next().unwrap_or_default());
        let reading = compare(&word, condition.comparison());
        return if condition.criterion.is_goal() { reading.or_else(|it| lacks_a_value(it, context)) } else { reading };
    };
    let mut last_line = None;
    for text in texts {
        if let Some(picked) = number::pick(pattern, &text) {
            return compare(&Scalar::Word(picked?.to_owned()), condition.comparison());
        }
        last_line = text::last_line(&text).map(|line| format!("the last line is {:?}", text::head(line, 200)));
    }
    lacks_a_value(Broken { cause: "no match for `value`".into(), hint: last_line }, context)
}

/// A check that gave its value earlier in the round is not broken: the work has made things worse.
pub(super) fn lacks_a_value(broken: Broken, context: &ProbeContext) -> Result<ProbeResult, Broken> {
    if context.blame >= Blame::ForHanging {
        Ok(ProbeResult { hint: broken.hint, ..ProbeResult::of(false, broken.cause) })
    } else {
        Err(broken)
    }
}
