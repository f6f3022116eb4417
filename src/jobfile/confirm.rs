//! The `[confirm]` section.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::{Mistake, ensure};
use super::stop::COMMAND_TIMEOUT;
use super::values::{self, List, Span, Word};
use crate::model::command::CommandLine;
use crate::model::job::{ConfirmSettings, HiddenCheck, Job};
use crate::model::judge::{Condition, DoubtKind};

const MOST_TIMES: u32 = 100;
const DEFAULT_MAX_FAILURES: u32 = 3;

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [confirm] section")]
pub(super) struct ConfirmSection {
    /// How often in a row the check must pass, the first time included. By default a command that had failed must pass twice.
    times: Option<u32>,
    /// The check must also pass in a fresh checkout of what would land.
    clean: bool,
    /// A check whose output the agent never sees. It runs in a fresh checkout.
    command: Option<CommandLine>,
    /// A folder outside the work folder, whose files are copied over that checkout for `command`.
    files: Option<PathBuf>,
    /// How often `command` may fail before the job is blocked. Default: 3.
    max_failures: Option<u32>,
    /// For `command`. Default: 30m.
    timeout: Option<Span>,
    /// Kinds of doubt that are only recorded, such as "unproven".
    accept: List<Word<DoubtKind>>,
}

impl ConfirmSection {
    pub fn apply(self, job: &mut Job) -> Result<(), Mistake> {
        let has_goal = !job.stop.is_empty() || job.tasks.is_some();
        ensure(has_goal, "", "[confirm] follows a check that has passed; add [stop] or [tasks]")?;
        job.settings.accepted_doubts.extend(self.accept.0.iter().map(|word| word.0));
        let times = self.times.unwrap_or(0);
        ensure(
            self.times.is_none_or(|times| (1..=MOST_TIMES).contains(&times)),
            "times",
            format!("`times` lies between 1 and {MOST_TIMES}"),
        )?;
        let command = values::command(self.command, "command")?;
        let for_command = [
            ("files", self.files.is_some()),
            ("max_failures", self.max_failures.is_some()),
            ("timeout", self.timeout.is_some()),
        ];
        for (key, is_given) in for_command {
            ensure(command.is_some() || !is_given, key, format!("`{key}` is for the hidden check; add `command`"))?;
        }
        let workdir = &job.settings.workdir;
        for (key, is_given) in [("clean", self.clean), ("command", command.is_some())] {
            let message =
                format!("`{key}` needs a workdir in a git repository, to make a fresh checkout; run `git init`");
            ensure(!is_given || super::git_top(workdir).is_some(), key, message)?;
        }
        let max_failures = self.max_failures.unwrap_or(DEFAULT_MAX_FAILURES);
        ensure(max_failures > 0, "max_failures", "`max_failures` must be above zero")?;
        let timeout = Span::above_zero(self.timeout, "timeout")?.unwrap_or(COMMAND_TIMEOUT);
        let files = self.files.map(|files| hidden_folder(&files, workdir)).transpose()?;
        job.settings.confirm =
            ConfirmSettings { times, clean: self.clean, max_failures: command.is_some().then_some(max_failures) };
        job.hidden_check =
            command.map(|command| HiddenCheck { condition: Condition::exit_of(command, timeout), files });
        Ok(())
    }
}

fn hidden_folder(given: &Path, workdir: &Path) -> Result<PathBuf, Mistake> {
    let in_home = given.strip_prefix("~").ok().and_then(|below| Some(std::env::home_dir()?.join(below)));
    let path = in_home.unwrap_or_else(|| workdir.join(given));
    let folder = path.canonicalize().ok().filter(|folder| folder.is_dir());
    let missing = format!("{} is not a folder; the path of `files` is relative to workdir", path.display());
    let folder = folder.ok_or_else(|| Mistake::at("files", missing))?;
    let in_sight = "`files` lies in the work folder, where the agent would read it; move it out of there";
    ensure(!folder.starts_with(workdir), "files", in_sight)?;
    ensure(!workdir.starts_with(&folder), "files", "`files` holds the work folder itself; name a folder beside that")?;
    let in_git = "`files` lies in the job's repository, where git would show it to the agent; move it out of there";
    ensure(super::git_top(workdir).is_none_or(|top| !folder.starts_with(top)), "files", in_git)?;
    let has_files = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    ensure(has_files, "files", format!("{} is empty; put the hidden tests there", folder.display()))?;
    Ok(folder)
}
