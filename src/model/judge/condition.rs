//! What must be true for a job to be done.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::command::CommandLine;
use crate::model::search::Criterion;
use crate::model::secrets::Template;

/// One part of a stop condition. A job's parts must all hold.
#[derive(Clone, Debug)]
pub struct Condition {
    pub probe: Probe,
    pub criterion: Criterion,
    /// Its first group picks the value out of what the probe gives.
    pub value: Option<regex::Regex>,
    pub timeout: Duration,
    /// For a command that is judged by its exit: the JUnit XML reports that give its counts, in place of its output.
    pub junit: Option<crate::model::pattern::Pattern>,
    /// The exit code by which a command says that it does not know yet.
    pub pending_exit: Option<i32>,
    /// It is met if each test that fails also failed before the work.
    pub allows_known_failures: bool,
}

#[derive(Clone, Debug)]
pub enum Probe {
    Glob(GlobProbe),
    Sql(SqlProbe),
    Http(HttpProbe),
    Command(CommandLine),
}

#[derive(Clone, Debug)]
pub struct GlobProbe {
    pub pattern: crate::model::pattern::Pattern,
    pub contains: Vec<String>,
    pub min_words: Option<u64>,
    pub min_bytes: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct SqlProbe {
    pub query: String,
    pub database: Template,
}

#[derive(Clone, Debug)]
pub struct HttpProbe {
    pub url: Template,
    /// Empty means any 2xx.
    pub status: Vec<u16>,
    pub json: Option<String>,
    pub contains: Vec<String>,
    pub headers: BTreeMap<String, Template>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    AtLeast(f64),
    AtMost(f64),
    Between(f64, f64),
    Equals(f64),
    /// Equality with a word or a boolean.
    Is(String),
    /// A goal. No single measurement meets it.
    Lowest,
    Highest,
}

impl Comparison {
    /// The number nearest to `value` that satisfies the comparison.
    pub fn target(&self, value: f64) -> Option<f64> {
        match *self {
            Self::AtLeast(target) | Self::AtMost(target) | Self::Equals(target) => Some(target),
            Self::Between(low, high) => Some(if value > high { high } else { low }),
            Self::Is(_) | Self::Lowest | Self::Highest => None,
        }
    }

    /// How far `value` is from satisfying the comparison; zero when it does.
    pub fn gap(&self, value: f64) -> Option<f64> {
        match *self {
            Self::AtLeast(target) => Some((target - value).max(0.0)),
            Self::AtMost(target) => Some((value - target).max(0.0)),
            Self::Between(low, high) => Some((low - value).max(value - high).max(0.0)),
            Self::Equals(target) => Some((value - target).abs()),
            Self::Is(_) | Self::Lowest | Self::Highest => None,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(target) => write!(f, "at least {target}"),
            Self::AtMost(target) => write!(f, "at most {target}"),
            Self::Between(low, high) => write!(f, "between {low} and {high}"),
            Self::Equals(target) => write!(f, "exactly {target}"),
            Self::Is(word) => write!(f, "{word:?}"),
            Self::Lowest => f.write_str("the lowest number"),
            Self::Highest => f.write_str("the highest number"),
        }
    }
}

impl Condition {
    /// Met when the command exits 0.
    pub fn exit_of(command: CommandLine, timeout: Duration) -> Self {
        Self {
            probe: Probe::Command(command),
            criterion: Criterion::default(),
            value: None,
            timeout,
            junit: None,
            pending_exit: None,
            allows_known_failures: false,
        }
    }

    pub fn is_a_command(&self) -> bool {
        matches!(self.probe, Probe::Command(_))
    }

    pub fn comparison(&self) -> Option<&Comparison> {
        self.criterion.comparison.as_ref()
    }

    /// The key of its baseline of tests. `None` unless it is a command that is judged by its exit.
    pub fn count_key(&self) -> Option<String> {
        let (Probe::Command(command), None) = (&self.probe, self.comparison()) else { return None };
        let reports = self.junit.as_ref().map(ToString::to_string).unwrap_or_default();
        Some(crate::model::text::digest(format!("{command}\n{reports}")))
    }

    /// What the condition looks for, in words.
    pub fn goal(&self) -> String {
        let value = self.value.as_ref().map(|pattern| format!(", as /{pattern}/ picks it out"));
        let keep = if self.criterion.keep { ", which must keep holding" } else { "" };
        format!("{}{}{keep}", self.what_to_probe_for(), value.unwrap_or_default())
    }

    fn what_to_probe_for(&self) -> String {
        let comparison = self.comparison();
        match &self.probe {
            Probe::Glob(glob) => glob.goal(comparison.unwrap_or(&Comparison::AtLeast(1.0))),
            Probe::Sql(sql) => {
                let wanted = comparison.map_or("true".into(), ToString::to_string);
                format!("{wanted} from `{}`", crate::model::text::one_line(&sql.query, 160))
            }
            Probe::Http(http) => http.goal(comparison),
            Probe::Command(command) => match comparison {
                Some(comparison) => format!("{comparison} from `{command}`"),
                None => format!("exit 0 from `{command}`"),
            },
        }
    }
}

impl GlobProbe {
    fn goal(&self, comparison: &Comparison) -> String {
        let mut needs = Vec::new();
        needs.extend(self.min_words.map(|words| format!("{} or more", crate::model::text::count(words, "word"))));
        needs.extend(self.min_bytes.map(|bytes| format!("{} or more", crate::model::text::count(bytes, "byte"))));
        needs.extend(self.contains.iter().map(|text| format!("{text:?}")));
        let noun = if comparison.target(0.0) == Some(1.0) { "file" } else { "files" };
        let with =
            if needs.is_empty() { String::new() } else { format!(" with {}", crate::model::text::some_of(&needs, 3)) };
        format!("{comparison} {noun} matching {}{with}", self.pattern)
    }
}

impl HttpProbe {
    pub fn wanted_status(&self) -> String {
        match self.status.as_slice() {
            [] => "2xx".into(),
            codes => codes.iter().map(u16::to_string).collect::<Vec<_>>().join(" or "),
        }
    }

    fn goal(&self, comparison: Option<&Comparison>) -> String {
        let mut wanted: Vec<_> = self.contains.iter().map(|text| format!("{text:?}")).collect();
        match (&self.json, comparison) {
            (Some(pointer), Some(comparison)) => wanted.push(format!("{comparison} at {pointer}")),
            (Some(pointer), None) => wanted.push(format!("true at {pointer}")),
            (None, Some(goal @ (Comparison::Lowest | Comparison::Highest))) => wanted.push(goal.to_string()),
            (None, Some(comparison)) => wanted.push(format!("a body of {comparison}")),
            (None, None) if wanted.is_empty() => wanted.push(format!("status {}", self.wanted_status())),
            (None, None) => {}
        }
        format!("{} from {}", wanted.join(" and "), self.url)
    }
}
