//! The `[stop]` section.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::ranking::{self, Goal};
use super::values::{self, List, Span, Word};
use super::variables::Variables;
use crate::model::command::CommandLine;
use crate::model::job::Job;
use crate::model::judge::conventions::{TOOLS, Trade};
use crate::model::judge::{Comparison, Condition, DoubtKind, GlobProbe, HttpProbe, Probe, SqlProbe};
use crate::model::secrets::Template;

const DEEPEST_ALL: usize = 8;
pub(super) const COMMAND_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum OnError {
    Wait,
    Dispatch,
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [stop] section")]
pub(super) struct StopSection {
    /// Counts the matching files that qualify.
    glob: Option<String>,
    /// A read-only query that gives one value.
    sql: Option<String>,
    /// A URL whose status or body is measured.
    http: Option<Template>,
    /// Met on exit 0; with a comparison, the value on stdout's last line.
    command: Option<CommandLine>,
    /// A glob for the JUnit XML reports that `command` writes.
    junit: Option<String>,
    /// The exit code by which `command` says that it does not know yet. It is then asked again, and no agent starts.
    pending_exit: Option<i32>,
    /// Conditions that must all hold.
    all: Option<Vec<StopSection>>,
    /// The lowest value that is met.
    at_least: Option<f64>,
    /// The highest value that is met.
    at_most: Option<f64>,
    /// The number, text or boolean that is met.
    #[schemars(with = "Option<serde_json::Value>")]
    equals: Option<toml::Value>,
    /// "min" or "max", in place of a bound: the job goes on for as long as attempts gain.
    goal: Option<Word<Goal>>,
    /// A regular expression. The number is its first group in the last match.
    value: Option<String>,
    /// Measures this many times, and takes the median.
    samples: Option<usize>,
    /// The least gain that counts: a number, or a percentage such as "2%".
    #[schemars(with = "Option<serde_json::Value>")]
    min_delta: Option<toml::Value>,
    /// For a part of `all`: an invariant. An attempt that breaks it has made no progress.
    keep: bool,
    /// Default: 30m for a command, and 30s for the others.
    timeout: Option<Span>,
    /// Texts that a file of `glob`, or the body of `http`, must hold.
    contains: List<String>,
    /// The fewest words in a file of `glob`.
    min_words: Option<u64>,
    /// The fewest bytes in a file of `glob`.
    min_bytes: Option<u64>,
    /// For `sql`: a `postgres://`, `mysql://`, `mariadb://` or `sqlite://` URL.
    database: Option<Template>,
    /// For `http`: the statuses that count. Default: any 2xx.
    status: List<u16>,
    /// For `http`: a JSON pointer into the body. A list counts as its length.
    json: Option<String>,
    /// For `http`: request headers.
    headers: BTreeMap<String, Template>,
    /// "dispatch" starts the agent even when the check is broken, for a goal such as bringing a server up.
    on_error: Option<Word<OnError>>,
    /// How long after an attempt an unmet result is measured again, for network mounts.
    settle: Option<Span>,
    /// false accepts an exit 0 however many tests ran, for a job that is meant to delete some.
    count_tests: Option<bool>,
    /// "allow" takes a command for met if each test that fails also failed before the work.
    known_failures: Option<Word<KnownFailures>>,
    /// Files that the agent must not change.
    protect: List<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub(super) enum KnownFailures {
    Allow,
    Refuse,
}

/// Failing tests can be excused only if the exit is theirs, and nothing was left unrun because of them.
pub(super) fn ends_with_its_tests(line: &str) -> Result<(), Mistake> {
    let steps = Vec::from_iter(line.trim().split(['\n', ';']).flat_map(|step| step.split("&&")).map(str::trim));
    let runs_tests = |step: &&str| {
        let is_a_runner = |word| TOOLS.iter().any(|tool| tool.trade == Trade::Tests && tool.names.contains(&word));
        !step.starts_with("cd ") && step.split([' ', '/']).any(|word| word == "test" || is_a_runner(word))
    };
    let is_last = !steps.iter().rev().skip_while(|step| step.is_empty()).skip(1).any(runs_tests);
    ensure(
        is_last,
        "known_failures",
        "with `known_failures`, nothing may follow the tests; put the other steps first",
    )?;
    let stops_early = line.contains("cargo test") && !line.contains("--no-fail-fast");
    ensure(!stops_early, "known_failures", "cargo stops at the first target that fails; add `--no-fail-fast`")
}

impl StopSection {
    /// A job with a plan, or a standing one, may have this section for `protect` alone.
    pub fn measures(&self) -> bool {
        self.kinds().iter().any(|(_, given)| *given) || self.junit.is_some() || self.protect.0.is_empty()
    }

    pub fn apply(self, job: &mut Job, variables: &mut Variables) -> Result<(), Mistake> {
        job.protect =
            self.protect.0.iter().map(|pattern| values::glob(pattern, "protect")).collect::<Result<_, _>>()?;
        job.settings.dispatch_on_error = self.on_error == Some(Word(OnError::Dispatch));
        job.settings.settle = self.settle.map(|span| span.0);
        job.settings.protected = self.protect.0.clone();
        let counts_tests = self.count_tests.unwrap_or(true);
        if self.measures() {
            job.stop = self.flatten(variables, None, 0)?;
        }
        job.settings.checks_by_command = job.stop.iter().any(Condition::is_a_command);
        // The originals of tests that are meant to be deleted would fail.
        job.settings.accepted_doubts.extend((!counts_tests).then_some(DoubtKind::TestsChanged));
        job.settings.pending_timeout = job.stop.iter().filter_map(|part| part.pending_exit.map(|_| part.timeout)).max();
        job.settings.counted.stop = job.stop.iter().map(|part| part.count_key().filter(|_| counts_tests)).collect();
        Ok(())
    }

    /// The parts that must all hold, with nested `all` lists undone.
    fn flatten(
        self,
        variables: &mut Variables,
        timeout: Option<Duration>,
        depth: usize,
    ) -> Result<Vec<Condition>, Mistake> {
        let kind = self.kind()?;
        self.refuse_inapplicable_keys(kind, depth)?;
        let timeout = Span::above_zero(self.timeout, "timeout")?.or(timeout);
        let Some(parts) = self.all else {
            let comparison = self.comparison(kind)?;
            let timeout = timeout.unwrap_or(if kind == "command" { COMMAND_TIMEOUT } else { PROBE_TIMEOUT });
            ensure(
                self.junit.is_none() || comparison.is_none(),
                "junit",
                "`junit` goes with a command that is judged by its exit; remove it, or remove the comparison",
            )?;
            let junit = self.junit.as_deref().map(|pattern| values::glob(pattern, "junit")).transpose()?;
            let message = "`value` picks out something to compare; add `goal`, `at_least`, `at_most` or `equals`";
            ensure(self.value.is_none() || comparison.is_some(), "value", message)?;
            let value = self.value.as_deref().map(ranking::value_pattern).transpose()?;
            let criterion = ranking::criterion(comparison, self.samples, self.min_delta.as_ref(), self.keep)?;
            let is_plain = self.contains.0.is_empty() || !(criterion.is_goal() || criterion.samples > 1);
            ensure(is_plain, "contains", "`contains` is a condition of its own here; give it another part of `all`")?;
            let allows_known_failures = self.known_failures == Some(Word(KnownFailures::Allow));
            let by_exit = "`known_failures` is for a command that is judged by its exit; take the comparison out";
            let compares =
                self.at_least.is_some() || self.at_most.is_some() || self.equals.is_some() || self.goal.is_some();
            ensure(!allows_known_failures || !compares, "known_failures", by_exit)?;
            let pending_exit = self.pending_exit;
            ensure(
                pending_exit.is_none_or(|code| (1..=255).contains(&code)),
                "pending_exit",
                "`pending_exit` lies between 1 and 255",
            )?;
            let probe = self.probe(variables)?;
            if let (Probe::Command(line), true) = (&probe, allows_known_failures) {
                ends_with_its_tests(&line.argv().join(" "))?;
            }
            return Ok(vec![Condition {
                probe,
                criterion,
                value,
                timeout,
                junit,
                pending_exit,
                allows_known_failures,
            }]);
        };
        ensure(!parts.is_empty(), "all", "`all` is empty, and would hold at once; list the conditions")?;
        ensure(
            depth < DEEPEST_ALL,
            "all",
            format!("`all` is nested deeper than the limit of {DEEPEST_ALL}; flatten it"),
        )?;
        let mut conditions = Vec::new();
        for (index, mut part) in parts.into_iter().enumerate() {
            part.keep |= self.keep;
            let flattened = part.flatten(variables, timeout, depth + 1);
            conditions.extend(flattened.map_err(|mistake| mistake.within(&format!("all.{index}")))?);
        }
        Ok(conditions)
    }

    fn kinds(&self) -> [(&'static str, bool); 5] {
        [
            ("glob", self.glob.is_some()),
            ("sql", self.sql.is_some()),
            ("http", self.http.is_some()),
            ("command", self.command.is_some()),
            ("all", self.all.is_some()),
        ]
    }

    fn kind(&self) -> Result<&'static str, Mistake> {
        values::exactly_one(&self.kinds(), "a stop condition").map_err(|mut mistake| {
            if !mistake.key.is_empty() {
                mistake.message.push_str(", or combine them with all = [{...}, {...}]");
            }
            mistake
        })
    }

    /// A key that its kind of condition would ignore is a mistake, since the user expects it to count.
    fn refuse_inapplicable_keys(&self, kind: &str, depth: usize) -> Result<(), Mistake> {
        const MEASURING: &[&str] = &["glob", "sql", "http", "command"];
        const PRINTING: &[&str] = &["sql", "http", "command"];
        let keys: [(&str, bool, &[&str]); 17] = [
            ("known_failures", self.known_failures.is_some(), &["command"]),
            ("pending_exit", self.pending_exit.is_some(), &["command"]),
            ("goal", self.goal.is_some(), PRINTING),
            ("value", self.value.is_some(), PRINTING),
            ("samples", self.samples.is_some(), PRINTING),
            ("min_delta", self.min_delta.is_some(), PRINTING),
            ("junit", self.junit.is_some(), &["command"]),
            ("contains", !self.contains.0.is_empty(), &["glob", "http"]),
            ("min_words", self.min_words.is_some(), &["glob"]),
            ("min_bytes", self.min_bytes.is_some(), &["glob"]),
            ("database", self.database.is_some(), &["sql"]),
            ("status", !self.status.0.is_empty(), &["http"]),
            ("json", self.json.is_some(), &["http"]),
            ("headers", !self.headers.is_empty(), &["http"]),
            ("at_least", self.at_least.is_some(), MEASURING),
            ("at_most", self.at_most.is_some(), MEASURING),
            ("equals", self.equals.is_some(), MEASURING),
        ];
        if let Some((key, _, kinds)) = keys.iter().find(|(_, given, kinds)| *given && !kinds.contains(&kind)) {
            return Err(Mistake::at(
                key,
                format!("`{key}` does not apply to `{kind}`; it goes with {}", kinds.join(" or ")),
            ));
        }
        let whole = [
            ("on_error", self.on_error.is_some()),
            ("settle", self.settle.is_some()),
            ("count_tests", self.count_tests.is_some()),
            ("protect", !self.protect.0.is_empty()),
        ];
        match whole.iter().find(|(_, given)| *given && depth > 0) {
            Some((key, _)) => Err(Mistake::at(key, format!("`{key}` is for the whole condition; move it to [stop]"))),
            None => Ok(()),
        }
    }

    fn comparison(&self, kind: &str) -> Result<Option<Comparison>, Mistake> {
        for (key, bound) in [("at_least", self.at_least), ("at_most", self.at_most)] {
            ensure(bound.is_none_or(f64::is_finite), key, format!("`{key}` must be a finite number"))?;
        }
        if let Some(Word(goal)) = self.goal {
            let has_a_target = self.at_least.is_some() || self.at_most.is_some() || self.equals.is_some();
            ensure(!has_a_target, "goal", "`goal` stands in place of a target; keep one of the two")?;
            return Ok(Some(goal.into()));
        }
        Ok(Some(match (self.at_least, self.at_most, &self.equals) {
            (None, None, None) => return Ok(None),
            (Some(low), None, None) => Comparison::AtLeast(low),
            (None, Some(high), None) => Comparison::AtMost(high),
            (Some(low), Some(high), None) if low <= high => Comparison::Between(low, high),
            (Some(_), Some(_), None) => {
                return Err(Mistake::at("at_most", "`at_most` is below `at_least`, so nothing can meet both"));
            }
            (None, None, Some(toml::Value::Integer(number))) => Comparison::Equals(*number as f64),
            (None, None, Some(toml::Value::Float(number))) if number.is_finite() => Comparison::Equals(*number),
            (None, None, Some(toml::Value::Boolean(truth))) if kind != "glob" => Comparison::Is(truth.to_string()),
            (None, None, Some(toml::Value::String(word))) if kind != "glob" => Comparison::Is(word.clone()),
            (None, None, Some(_)) => {
                return Err(Mistake::at("equals", "`equals` takes a number; or text or a boolean, except for a glob"));
            }
            (_, _, Some(_)) => return Err(Mistake::at("equals", "`equals` cannot be combined with a bound; keep one")),
        }))
    }

    fn probe(self, variables: &mut Variables) -> Result<Probe, Mistake> {
        if let Some(pattern) = self.glob {
            let (min_words, min_bytes) = (self.min_words, self.min_bytes);
            return Ok(Probe::Glob(GlobProbe {
                pattern: values::glob(&pattern, "glob")?,
                contains: self.contains.0,
                min_words,
                min_bytes,
            }));
        }
        if let Some(query) = self.sql {
            ensure(!query.trim().is_empty(), "sql", "`sql` is empty; give a query")?;
            let missing =
                || Mistake::at("sql", "`sql` needs `database`, such as \"${DATABASE_URL}\" or \"sqlite://app.db\"");
            let database = self.database.ok_or_else(missing)?;
            variables.url(&database, "database", &["postgres", "postgresql", "mysql", "mariadb", "sqlite"])?;
            return Ok(Probe::Sql(SqlProbe { query, database }));
        }
        if let Some(url) = self.http {
            variables.web_url(&url, "http")?;
            variables.headers(&self.headers)?;
            ensure(
                self.status.0.iter().all(|code| (100..600).contains(code)),
                "status",
                "a status lies between 100 and 599",
            )?;
            let is_pointer = self.json.as_ref().is_none_or(|pointer| pointer.is_empty() || pointer.starts_with('/'));
            ensure(
                is_pointer,
                "json",
                "`json` is a JSON pointer, which starts with a slash, such as \"/queue/depth\"",
            )?;
            let (status, contains) = (self.status.0, self.contains.0);
            return Ok(Probe::Http(HttpProbe { url, status, json: self.json, contains, headers: self.headers }));
        }
        let command = values::command(self.command, "command")?;
        command.map(Probe::Command).ok_or_else(|| Mistake::at("", "a stop condition needs a kind"))
    }
}
