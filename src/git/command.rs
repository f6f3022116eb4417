//! Running git: under the guardian, with no terminal, a deadline and bounded output.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GitError, Hooks, LocalFiles, Repository, Result};
use crate::model::command::{Ending, Stream};
use crate::process::{Cancel, Flow, Guardian, Launch, Limits, Tail};

const DEADLINE: Duration = Duration::from_secs(5 * 60);
/// A commit's hooks may run a test suite, and a push or a checkout may move a lot of data.
pub(super) const DEADLINE_WITH_HOOKS: Duration = Duration::from_secs(30 * 60);

/// Room for a listing of about a million changed files.
const MOST_OUTPUT_BYTES: usize = 128 * 1024 * 1024;
const MESSAGE_BYTES: usize = 16 * 1024;

/// No command of git's holds a lock on an index or a ref for this long, unless it was killed.
const STALE_AFTER: Duration = Duration::from_secs(3);
/// The user's own git may hold that one while a hook of theirs runs.
const SHARED_STALE_AFTER: Duration = Duration::from_secs(10);
const MOST_STALE_LOCKS: usize = 5;

/// Options of the user's that would change what git prints, overlook an edit, refuse a file, or leave a process behind.
const OVERRIDES: [&str; 9] = [
    "color.ui=never",
    "core.quotePath=false",
    "core.fsmonitor=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "log.showSignature=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// Whatever wants a password or a passphrase fails at once, and says so in the words that `error` knows.
const UNATTENDED: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GPG_TTY", ""),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("LANGUAGE", "en"),
];

/// Runs git at the top of one repository.
#[derive(Clone)]
pub struct Git<'a> {
    pub repository: Repository,
    pub(super) guardian: &'a Guardian,
    pub(super) cancel: &'a Cancel,
    /// The job's own variables, which its hooks and its `ssh` may need.
    pub(super) env: Vec<(String, String)>,
    pub(super) hooks: Option<Hooks>,
    pub(super) local: LocalFiles,
    /// Paths under which only this job takes locks, so that an old lock there was left by a killed git.
    pub(super) own_locks: Vec<PathBuf>,
}

/// One git command, before it runs.
pub(super) struct Call<'g> {
    git: &'g Git<'g>,
    config: Vec<&'static str>,
    arguments: Vec<String>,
    env: Vec<(String, String)>,
    input: &'g [u8],
    runs_hooks: bool,
    deadline: Duration,
    most_bytes: usize,
}

pub(super) struct Output {
    verb: String,
    pub ending: Ending,
    pub stdout: Vec<u8>,
    /// How many bytes of stdout lay past the limit.
    pub cut_bytes: u64,
    /// The end of stderr.
    pub stderr: String,
    /// It failed, and the repository's disk is full. Git does not always say so.
    is_out_of_room: bool,
}

impl<'a> Git<'a> {
    pub fn new(repository: Repository, guardian: &'a Guardian, cancel: &'a Cancel, env: Vec<(String, String)>) -> Self {
        Self { repository, guardian, cancel, env, hooks: None, local: LocalFiles::default(), own_locks: Vec::new() }
    }

    /// The same runner in the repository whose top is `top`, such as a submodule or a new worktree.
    pub fn at(&self, top: &Path) -> Self {
        Self { repository: Repository::at(top), ..self.clone() }
    }

    pub(super) fn call(&self, arguments: &[&str]) -> Call<'_> {
        let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
        let (config, env) = Default::default();
        Call {
            git: self,
            config,
            arguments,
            env,
            input: &[],
            runs_hooks: false,
            deadline: DEADLINE,
            most_bytes: MOST_OUTPUT_BYTES,
        }
    }

    /// The id that each file's bytes have as they are on disk, before any filter.
    pub(super) async fn ids_of_raw<'p>(&self, files: impl Iterator<Item = &'p PathBuf>) -> Result<Vec<String>> {
        let paths = quoted_lines(files);
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let ids = self.call(&["hash-object", "--no-filters", "--stdin-paths"]).input(&paths).text().await?;
        Ok(ids.lines().map(str::to_owned).collect())
    }

    /// Removes a lock that a killed git has left, once it is old enough to be sure of that.
    pub(super) async fn clear_stale_lock(&self, lock: &Path) {
        self.clear_lock_after(lock, STALE_AFTER).await;
    }

    /// With reftable one lock covers every ref, so a killed git of the job's leaves a lock that is also the user's.
    pub(super) async fn clear_stale_table_locks(&self) {
        for folder in [&self.repository.git_dir, &self.repository.common_dir] {
            self.clear_lock_after(&folder.join("reftable/tables.list.lock"), SHARED_STALE_AFTER).await;
        }
    }

    async fn clear_lock_after(&self, lock: &Path, age: Duration) {
        let made_at = || lock.symlink_metadata().and_then(|found| found.modified()).ok();
        let Some(first_seen) = made_at() else { return };
        let wait = age.saturating_sub(first_seen.elapsed().unwrap_or_default());
        tokio::select! {
            () = tokio::time::sleep(wait) => {}
            _ = self.cancel.fired() => return,
        }
        if made_at() == Some(first_seen) && std::fs::remove_file(lock).is_ok() {
            tracing::warn!("removed {}, which a killed git had left", lock.display());
        }
    }

    /// The lock that git says is in its way, if it is one of the job's own.
    fn own_lock_in(&self, stderr: &str) -> Option<PathBuf> {
        let (before, _) = stderr.split_once(".lock': File exists")?;
        let (_, named) = before.rsplit_once("Unable to create '")?;
        let locked = self.repository.top.join(named);
        let locked = locked.parent()?.canonicalize().ok()?.join(locked.file_name()?);
        self.own_locks.iter().any(|own| locked.starts_with(own)).then(|| locked.with_added_extension("lock"))
    }
}

impl<'g> Call<'g> {
    pub fn args(mut self, more: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(more.into_iter().map(Into::into));
        self
    }

    /// Limits the command to these paths, whose names are no patterns.
    pub fn paths<'p>(self, paths: impl IntoIterator<Item = &'p PathBuf>) -> Self {
        self.args(["--"]).args(paths.into_iter().map(|path| format!(":(literal){}", path.display())))
    }

    pub fn config(mut self, option: &'static str) -> Self {
        self.config.push(option);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().display().to_string()));
        self
    }

    /// Uses an index of loopctl's own, so that the user's is not touched. It is thrown away, so it needs no checksum.
    pub fn index(self, index: &Path) -> Self {
        self.env("GIT_INDEX_FILE", index).config("core.splitIndex=false").config("index.skipHash=true")
    }

    pub fn input(self, input: &'g [u8]) -> Self {
        Self { input, ..self }
    }

    /// For what the user would do by hand: a commit, a push, a checkout. Mere bookkeeping runs no hooks.
    pub fn with_hooks(self) -> Self {
        Self { runs_hooks: true, ..self.slow() }
    }

    /// For what may write many files.
    pub fn on_every_core(self) -> Self {
        self.config("checkout.workers=0")
    }

    /// For what may move a lot of data.
    pub fn slow(self) -> Self {
        Self { deadline: DEADLINE_WITH_HOOKS, ..self }
    }

    pub fn keep_at_most(self, most_bytes: usize) -> Self {
        Self { most_bytes, ..self }
    }

    /// How the command ended, whether or not it succeeded.
    pub async fn output(self) -> Output {
        for _ in 0..MOST_STALE_LOCKS {
            let output = self.run_once().await;
            match self.git.own_lock_in(&output.stderr) {
                _ if output.succeeded() => return output,
                Some(lock) => self.git.clear_stale_lock(&lock).await,
                None if output.stderr.contains("cannot lock references") => self.git.clear_stale_table_locks().await,
                None => return output,
            }
        }
        self.run_once().await
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output().await.checked()?;
        if output.cut_bytes > 0 {
            let advice = "have git ignore the files that are not part of the work";
            return Err(GitError::needs_person(format!("git {} lists more than 128 MiB; {advice}", output.verb)));
        }
        Ok(output.stdout)
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end().to_owned())
    }

    /// For a command that prints the id of an object.
    pub async fn id<Id: From<String>>(self) -> Result<Id> {
        self.text().await.map(Id::from)
    }

    pub async fn run(self) -> Result<()> {
        self.output().await.checked().map(drop)
    }

    /// For a question to which exit 1 means "no" or "there is none". Any other failure is no answer.
    pub async fn answer(self) -> Result<Option<String>> {
        let output = self.output().await;
        if output.ending == Ending::Exited(1) {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&output.checked()?.stdout).trim_end().to_owned()))
    }

    /// Shows `read` what the command prints as it comes, and keeps none of it.
    pub async fn stream(self, read: impl FnMut(&[u8])) -> Result<()> {
        self.launch(read).await.checked().map(drop)
    }

    async fn run_once(&self) -> Output {
        let (mut stdout, mut cut_bytes) = (Vec::new(), 0);
        let keep = |block: &[u8]| {
            let (kept, cut) = block.split_at(block.len().min(self.most_bytes - stdout.len()));
            stdout.extend(kept);
            cut_bytes += cut.len() as u64;
        };
        let output = self.launch(keep).await;
        Output { stdout, cut_bytes, ..output }
    }

    async fn launch(&self, mut on_stdout: impl FnMut(&[u8])) -> Output {
        let (Git { repository, guardian, cancel, .. }, verb) = (self.git, self.arguments[0].clone());
        let no_hooks = (!self.runs_hooks).then_some("core.hooksPath=/dev/null");
        let config = OVERRIDES.into_iter().chain(no_hooks).chain(self.config.iter().copied());
        let mut argv = vec!["git".to_owned()];
        argv.extend(config.flat_map(|option| ["-c".to_owned(), option.to_owned()]));
        argv.extend(self.arguments.iter().cloned());

        let mut env = self.git.env.clone();
        env.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())));
        // If the repository has lost its `.git`, git must not go on in one that lies above it.
        env.extend(
            repository.top.parent().map(|above| ("GIT_CEILING_DIRECTORIES".into(), above.display().to_string())),
        );
        env.extend(self.env.iter().cloned());

        let mut stderr = Tail::new(MESSAGE_BYTES);
        let keep = |stream, block: &[u8]| {
            match stream {
                Stream::Stderr => stderr.push(block),
                Stream::Stdout => on_stdout(block),
            }
            Flow::Going
        };
        let limits = Limits { timeout: self.deadline, idle_timeout: None };
        // Bookkeeping ends by itself in a moment, and leaves no stale lock if it is allowed to.
        let mut launch = Launch { dies_with_guardian: self.runs_hooks, ..Launch::new(argv, env, &repository.top) };
        let stand_ins = if self.runs_hooks { self.git.stand_ins(&verb).await } else { Ok(None) };
        if let Ok(Some(folder)) = &stand_ins {
            launch.argv.splice(1..1, ["-c".into(), format!("core.hooksPath={}", folder.path().display())]);
        }
        let ending = match (&stand_ins, self.git.confine(&mut launch, &verb, self.runs_hooks).await) {
            (Ok(_), Ok(side)) => guardian.run_on(side, launch, self.input, limits, cancel, keep).await.ending,
            (_, Err(cause)) => {
                cancel.cause().unwrap_or(Ending::NotStarted(format!("{} {cause}", super::confined::REFUSED)))
            }
            (Err(error), _) => cancel.cause().unwrap_or(Ending::NotStarted(format!("git's hooks: {error}"))),
        };
        let is_out_of_room = ending != Ending::Exited(0)
            && [&repository.top, &repository.common_dir].iter().any(|it| crate::files::is_disk_full(it));
        Output { verb, ending, stdout: Vec::new(), cut_bytes: 0, stderr: stderr.text(), is_out_of_room }
    }
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn error(&self) -> GitError {
        let error = GitError::of(&self.verb, &self.ending, &self.stderr);
        if self.is_out_of_room { error.for_lack_of_room() } else { error }
    }

    pub fn checked(self) -> Result<Self> {
        if self.succeeded() { Ok(self) } else { Err(self.error()) }
    }
}

/// The fields of what git prints with `-z`.
pub(super) fn fields(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

/// Paths as git reads them with `-z --stdin`.
pub(super) fn zero_ended<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat()).collect()
}

/// Paths as `hash-object --stdin-paths` reads them: one a line, in C's quotes.
pub(super) fn quoted_lines<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<u8> {
    let mut lines = Vec::new();
    for path in paths {
        lines.push(b'"');
        for &byte in path.as_os_str().as_encoded_bytes() {
            match byte {
                b'"' | b'\\' | ..b' ' => lines.extend(format!("\\{byte:03o}").bytes()),
                _ => lines.push(byte),
            }
        }
        lines.extend(b"\"\n");
    }
    lines
}
