//! The `[gate]`, `[[trigger]]` and `[commands.NAME]` sections.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::stop::COMMAND_TIMEOUT;
use super::values::{self, Span, Word};
use crate::model::command::CommandLine;
use crate::model::standing::{Gate, MenuItem, Trigger};

const GATE_TIMEOUT: Duration = Duration::from_secs(300);
const DEBOUNCE: Duration = Duration::from_millis(500);
/// The shortest that any supported system allows.
const LONGEST_SOCKET_PATH: usize = 103;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum RunWhen {
    Fails,
    Succeeds,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Tree {
    Dirty,
    Clean,
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [gate] section")]
pub(super) struct GateSection {
    /// The test.
    command: Option<CommandLine>,
    /// The agent starts when `command` "fails", or when it "succeeds".
    run_when: Option<Word<RunWhen>>,
    /// For `command`. Default: 5m.
    timeout: Option<Span>,
    /// The agent starts when the tree is "dirty", or when it is "clean".
    git: Option<Word<Tree>>,
}

impl GateSection {
    pub fn gate(self) -> Result<Gate, Mistake> {
        values::exactly_one(&[("command", self.command.is_some()), ("git", self.git.is_some())], "[gate]")?;
        ensure(
            self.git.is_none() || self.timeout.is_none(),
            "timeout",
            "`timeout` goes with `command`, not with `git`",
        )?;
        match (values::command(self.command, "command")?, self.run_when) {
            (Some(command), Some(Word(when))) => {
                let timeout = Span::above_zero(self.timeout, "timeout")?.unwrap_or(GATE_TIMEOUT);
                Ok(Gate::Command { command, open_when_it_succeeds: when == RunWhen::Succeeds, timeout })
            }
            (Some(_), None) => {
                Err(Mistake::at("command", "say when the agent runs: run_when = \"fails\" or \"succeeds\""))
            }
            (None, Some(_)) => Err(Mistake::at("run_when", "`run_when` goes with `command`, not with `git`")),
            (None, None) => Ok(Gate::Git { open_when_dirty: self.git == Some(Word(Tree::Dirty)) }),
        }
    }
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [[trigger]] section")]
pub(super) struct TriggerSection {
    /// A glob of files to watch.
    watch: Option<String>,
    /// How long those files must be still. Default: 500ms.
    debounce: Option<Span>,
    /// The path of a Unix socket to listen on.
    socket: Option<PathBuf>,
    /// The job waits for `loopctl send`.
    send: bool,
}

impl TriggerSection {
    pub fn trigger(self, workdir: &Path) -> Result<Trigger, Mistake> {
        values::exactly_one(
            &[("watch", self.watch.is_some()), ("socket", self.socket.is_some()), ("send", self.send)],
            "a [[trigger]]",
        )?;
        if let Some(watch) = self.watch {
            return Ok(Trigger::Watch {
                pattern: values::glob(&watch, "watch")?,
                debounce: self.debounce.map_or(DEBOUNCE, |span| span.0),
            });
        }
        ensure(self.debounce.is_none(), "debounce", "`debounce` goes with `watch` alone")?;
        if self.send {
            return Ok(Trigger::Send);
        }
        let path = workdir.join(self.socket.unwrap_or_default());
        ensure(!path.is_dir(), "socket", "`socket` is the path of a file to make, and this is a folder")?;
        let too_long =
            format!("{} is longer than the {LONGEST_SOCKET_PATH} bytes that a socket's path may have", path.display());
        ensure(path.as_os_str().len() <= LONGEST_SOCKET_PATH, "socket", too_long + "; choose a shorter, absolute one")?;
        Ok(Trigger::Socket(path))
    }
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [commands.NAME] section")]
pub(super) struct CommandSection {
    /// A program and its arguments, with `{slots}`.
    run: Vec<String>,
    /// A regular expression for each slot.
    args: BTreeMap<String, String>,
    /// Default: 30m.
    timeout: Option<Span>,
}

impl CommandSection {
    pub fn item(self) -> Result<MenuItem, Mistake> {
        let has_slot = |word: &String| self.args.keys().any(|key| word.contains(&format!("{{{key}}}")));
        ensure(
            self.run.first().is_some_and(|program| !has_slot(program)),
            "run",
            "`run` is a list that starts with a fixed program",
        )?;
        for (key, pattern) in &self.args {
            values::regex(pattern, &format!("args.{key}"))?;
            let is_used = self.run.iter().any(|word| word.contains(&format!("{{{key}}}")));
            ensure(is_used, &format!("args.{key}"), format!("`run` has no slot {{{key}}} for this argument"))?;
        }
        if let Some(slot) = self.run.iter().flat_map(|word| slots(word)).find(|slot| !self.args.contains_key(*slot)) {
            return Err(Mistake::at(
                "run",
                format!("the slot {{{slot}}} has no regex; add args = {{ {slot} = \"[a-z]+\" }}"),
            ));
        }
        let is_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
        let is_script_flag = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let from_flag = self.run.iter().skip_while(|word| !is_shell(word)).skip_while(|word| !is_script_flag(word));
        let mut script = from_flag.skip_while(|word| word.starts_with('-') && !has_slot(word));
        let advice = "a shell would read the value as code; pass it after the script, as in [\"sh\", \"-c\", \"echo \\\"$1\\\"\", \"sh\", \"{name}\"]";
        ensure(!script.next().is_some_and(has_slot), "run", advice)?;
        let timeout = Span::above_zero(self.timeout, "timeout")?.unwrap_or(COMMAND_TIMEOUT);
        Ok(MenuItem { run: self.run, args: self.args, timeout })
    }
}

/// The names in `{braces}`, less a shell's `${NAME}`.
fn slots(word: &str) -> impl Iterator<Item = &str> {
    let opened = word.match_indices('{').filter(|(at, _)| !word[..*at].ends_with('$'));
    let names = opened.filter_map(|(at, _)| Some(word[at + 1..].split_once('}')?.0));
    names.filter(|name| name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}
