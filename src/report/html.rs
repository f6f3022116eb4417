//! A report in HTML: as one file, and as the parts that the live pages build on.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use sha2::{Digest, Sha256};

use super::plot::{Lanes, Plot};
use super::{Detail, Report, View, words};
use crate::model::text::plain;

pub const STYLE: &str = include_str!("templates/style.css");

const MOST_ROWS: usize = 5000;

const TEMPLATES: [(&str, &str); 3] = [
    ("parts.html", include_str!("templates/parts.html")),
    ("body.html", include_str!("templates/body.html")),
    ("file.html", include_str!("templates/file.html")),
];

/// The report's templates and `more`. Whatever they print is escaped, and rid of control characters.
pub fn templates(more: &[(&'static str, &'static str)]) -> Environment<'static> {
    let mut templates = Environment::new();
    templates
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().expect("a valid syntax"));
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_formatter(|out, state, value| {
        let is_suspect = |text: &&str| !value.is_safe() && text.contains(|c: char| !c.is_ascii() || c.is_control());
        let cleaned = value.as_str().filter(is_suspect).map(|text| Value::from(plain(text)));
        minijinja::escape_formatter(out, state, cleaned.as_ref().unwrap_or(value))
    });
    for (name, source) in TEMPLATES.iter().chain(more) {
        templates.add_template(name, source).expect("the embedded templates are valid");
    }
    templates
}

/// What `body.html` shows.
pub fn body(report: &Report, view: &View) -> Value {
    let zone = report.status.record.settings.timezone;
    context! {
        view => Serde(view),
        plot => Serde(report.chart.as_ref().map(Plot::of)),
        timeline => Serde(report.timeline.as_ref().map(|timeline| Lanes::of(timeline, zone))),
    }
}

/// One file that loads nothing and runs nothing.
pub fn file(report: &Report) -> String {
    static FILE: LazyLock<Environment> = LazyLock::new(|| templates(&[]));
    let values = context! {
        body => body(report, &View::of(report, MOST_ROWS, Detail::Full)),
        style => Value::from_safe_string(STYLE.into()),
        style_hash => BASE64_STANDARD.encode(Sha256::digest(STYLE)),
        made_at => words::full_time(report.made_at, report.status.record.settings.timezone),
    };
    FILE.get_template("file.html").and_then(|file| file.render(values)).expect("the template fits its values") + "\n"
}
