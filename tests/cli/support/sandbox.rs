//! A private world for one test: folders, environment and ledger.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Database, Output, Process, Value, column, wait_for};

const BINARY: &str = env!("CARGO_BIN_EXE_loopctl");

/// On macOS, `flock` comes from Homebrew.
const SYSTEM_PATH: &str = if cfg!(target_os = "macos") { "/usr/bin:/bin:/opt/homebrew/bin" } else { "/usr/bin:/bin" };
/// Each is shadowed on PATH, so no test can start a real agent and spend someone's money, or use their login to GitHub.
const SHADOWED: [&str; 13] = [
    "gh",
    "claude",
    "codex",
    "gemini",
    "opencode",
    "cursor",
    "cursor-agent",
    "agent",
    "ollama",
    "aider",
    "amp",
    "copilot",
    "qwen",
];

/// Commands run in the folder `job`, so its `loop.toml` defines a job of that name, and relative
/// paths start there. Beside it lie `home`, `bin` (first on PATH) and `scratch` (`$SCRATCH`).
/// A failing test prints what each of its commands printed.
pub struct Sandbox {
    root: TempDir,
    env: BTreeMap<String, String>,
    commands: Cell<usize>,
    _database: Option<Database>,
}

impl Sandbox {
    /// With the default ledger, a SQLite file in the state folder.
    pub fn new() -> Self {
        Self::at(tempfile::Builder::new().prefix("loopctl-").tempdir().unwrap())
    }

    /// For the basic level of confinement, which leaves all of `/tmp` writable. `$SCRATCH` still is.
    pub fn outside_tmp() -> Self {
        let this = Self::at(
            tempfile::Builder::new().prefix(".loopctl-test-").tempdir_in(std::env::home_dir().unwrap()).unwrap(),
        );
        fs::rename(this.path("../scratch"), this.path("../tmp/scratch")).unwrap();
        symlink("tmp/scratch", this.path("../scratch")).unwrap();
        this
    }

    fn at(root: TempDir) -> Self {
        let at = |folder: &str| root.path().join(folder).display().to_string();
        for folder in ["job", "home", "bin", "scratch", "transcript", "tmp"] {
            fs::create_dir(at(folder)).unwrap();
        }
        for cli in SHADOWED {
            symlink("/bin/false", at(&format!("bin/{cli}"))).unwrap();
        }
        symlink(BINARY, at("bin/loopctl")).unwrap();
        fs::write(at("home/.gitconfig"), "[user]\nname = test\nemail = test@example.invalid\n").unwrap();

        let env = [
            ("PATH", format!("{}:{SYSTEM_PATH}", at("bin"))),
            ("HOME", at("home")),
            ("XDG_STATE_HOME", at("home/state")),
            ("XDG_CONFIG_HOME", at("home/config")),
            ("TMPDIR", at("tmp")),
            ("SCRATCH", at("scratch")),
            ("TZ", "UTC".to_owned()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { root, env, commands: Cell::new(0), _database: None }
    }

    /// With a Postgres database of its own as the ledger.
    pub fn on_postgres() -> Self {
        let database = Database::create();
        let mut sandbox = Self::new();
        sandbox.set_env("LOOPCTL_LEDGER", &database.url);
        sandbox._database = Some(database);
        sandbox
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// The ledger's URL, unless it is the default one.
    pub fn ledger_url(&self) -> Option<&str> {
        self.env.get("LOOPCTL_LEDGER").map(String::as_str)
    }

    // Files

    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(sibling) => self.root.path().join(sibling),
            None => self.root.path().join("job").join(path),
        }
    }

    /// Replaces the file in one step, so a running loopctl never reads half of it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let (draft, path) = (self.path("../draft"), self.path(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub fn write_executable(&self, path: &str, content: &str) {
        self.write(path, content);
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).unwrap();
    }

    /// Every file in the state folder: the default ledger, locks and logs.
    pub fn state_files(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path("../home/state/loopctl")).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.path().to_owned()).collect()
    }

    /// Makes the workdir a git repository, with what it holds committed.
    pub fn git_init(&self) {
        self.sh("git init -q && git add -A && git commit -q --allow-empty -m start").exits(0);
    }

    // Commands. Arguments are split as a shell would, but nothing is expanded.

    #[track_caller]
    pub fn loopctl(&self, args: &str) -> Output {
        self.spawn(args).wait()
    }

    pub fn spawn(&self, args: &str) -> Process {
        self.spawn_under("", args)
    }

    /// Starts loopctl through another command, such as `env NAME=value`.
    pub fn spawn_under(&self, wrapper: &str, args: &str) -> Process {
        let split = |line| shlex::split(line).expect("balanced quotes");
        self.start(&[split(wrapper), vec![BINARY.to_owned()], split(args)].concat())
    }

    /// Runs loopctl with its clock moved by an offset such as `+2h`. A Postgres ledger has its own clock.
    #[track_caller]
    pub fn loopctl_at(&self, offset: &str, args: &str) -> Output {
        self.spawn_under(&format!("faketime -m --exclude-monotonic -f {offset}"), args).wait()
    }

    /// Runs a shell line, which can call `loopctl`.
    #[track_caller]
    pub fn sh(&self, line: &str) -> Output {
        self.start(&["sh", "-ec", line].map(str::to_owned)).wait()
    }

    /// Starts a shell line that may mount what it likes, unseen by any other process.
    pub fn spawn_with_own_mounts(&self, line: &str) -> Process {
        self.start_unshared(&["--mount", "sh", "-ec", line])
    }

    /// Starts loopctl as the first process of a new PID namespace, as in a container.
    pub fn spawn_as_pid_1(&self, args: &str) -> Process {
        let line = format!("exec loopctl {args}");
        self.start_unshared(&["--pid", "--mount-proc", "--kill-child", "sh", "-c", &line])
    }

    fn start_unshared(&self, args: &[&str]) -> Process {
        let unshare: &[&str] =
            if nix::unistd::geteuid().is_root() { &["unshare"] } else { &["unshare", "--map-root-user"] };
        self.start(&unshare.iter().chain(args).map(|&arg| arg.to_owned()).collect::<Vec<_>>())
    }

    fn start(&self, argv: &[String]) -> Process {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(self.path("")).env_clear().envs(&self.env);
        let transcript = self.transcript(self.commands.replace(self.commands.get() + 1));
        let title = argv.join(" ").replace(BINARY, "loopctl");
        fs::write(&transcript, &title).unwrap();
        Process::start(command, title, transcript)
    }

    fn transcript(&self, command: usize) -> PathBuf {
        self.path(&format!("../transcript/{command}"))
    }

    // What loopctl reports

    #[track_caller]
    pub fn status(&self) -> Value {
        self.status_of("job")
    }

    #[track_caller]
    pub fn status_of(&self, job: &str) -> Value {
        self.loopctl(&format!("status {job} --json")).exits(0).json()
    }

    /// Waits until the job exists and has this state.
    #[track_caller]
    pub fn wait_for_state(&self, job: &str, state: &str) -> Value {
        self.wait_for_status(job, &format!("be {state}"), |status| status["state"] == state)
    }

    #[track_caller]
    pub fn wait_for_status(&self, job: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{job} to {what}"), || {
            let output = self.loopctl(&format!("status {job} --json"));
            (output.code == 0).then(|| output.json()).filter(&holds)
        })
    }

    #[track_caller]
    pub fn history(&self) -> Value {
        self.loopctl("history job --json").exits(0).json()
    }

    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        column(&self.history(), "outcome")
    }

    #[track_caller]
    pub fn why(&self) -> Vec<Value> {
        serde_json::from_value(self.loopctl("why job --json").exits(0).json()).expect("an array")
    }

    /// Measures once, and asserts that the verdict and the exit code both say `verdict`.
    #[track_caller]
    pub fn check(&self, verdict: &str) -> Value {
        let code = ["met", "unmet", "error"].iter().position(|&known| known == verdict).expect("a verdict");
        let check = self.loopctl("check --json").exits(code as i32).json();
        assert_eq!(check["verdict"], verdict, "{check:#}");
        check
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut last = String::new();
            for command in 0..self.commands.get() {
                let path = self.transcript(command);
                let title = ending(&path);
                // Polling repeats a command many times; its first and last answers are enough.
                if title != last || title != ending(&self.transcript(command + 1)) {
                    let (stderr, stdout) = (ending(&path.with_extension("err")), ending(&path.with_extension("out")));
                    eprintln!("$ {title}\n{stderr}{stdout}");
                }
                last = title;
            }
        } else {
            let overlaps = ending(&self.path("../scratch/overlaps"));
            assert!(overlaps.is_empty(), "a job had two agents at once: {overlaps}");
        }
    }
}

fn ending(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(3000)..]).into_owned()
}
