//! The paths that every sandbox hides or opens.
//!
//! A path starts with `~`, or with `$NAME` for the folder that this variable names or its usual place.

use std::path::{Path, PathBuf};

use super::Confinement;

/// Each variable that moves a path, and where that path is without it.
const VARIABLES: &[(&str, Option<&str>)] = &[
    ("XDG_CACHE_HOME", Some("~/.cache")),
    ("XDG_CONFIG_HOME", Some("~/.config")),
    ("XDG_DATA_HOME", Some("~/.local/share")),
    ("XDG_STATE_HOME", Some("~/.local/state")),
    ("XDG_RUNTIME_DIR", None),
    ("CARGO_HOME", Some("~/.cargo")),
    ("GOCACHE", Some("$XDG_CACHE_HOME/go-build")),
    ("GOPATH", Some("~/go")),
    ("npm_config_cache", Some("~/.npm")),
    ("PIP_CACHE_DIR", Some("$XDG_CACHE_HOME/pip")),
    ("UV_CACHE_DIR", Some("$XDG_CACHE_HOME/uv")),
    ("GOMODCACHE", None),
    ("CARGO_TARGET_DIR", None),
    ("RUSTUP_HOME", Some("~/.rustup")),
    ("GRADLE_USER_HOME", Some("~/.gradle")),
    ("POETRY_CACHE_DIR", Some("$XDG_CACHE_HOME/pypoetry")),
    ("YARN_CACHE_FOLDER", Some("$XDG_CACHE_HOME/yarn")),
    ("VIRTUAL_ENV", None),
    ("TMPDIR", None),
    ("GEMINI_CLI_HOME", Some("~")),
    ("QWEN_HOME", Some("~/.qwen")),
    ("QWEN_RUNTIME_DIR", None),
    ("COPILOT_HOME", Some("~/.copilot")),
    ("COPILOT_CACHE_HOME", Some("$XDG_CACHE_HOME/copilot")),
    ("CLAUDE_CONFIG_DIR", Some("~/.claude")),
    ("CODEX_HOME", Some("~/.codex")),
    ("SSH_AUTH_SOCK", None),
    ("GNUPGHOME", None),
    ("DOCKER_HOST", None),
    ("DOCKER_CONFIG", None),
    ("KUBECONFIG", None),
    ("GH_CONFIG_DIR", None),
    ("AWS_SHARED_CREDENTIALS_FILE", None),
    ("GOOGLE_APPLICATION_CREDENTIALS", None),
];

/// Empty and writable for each command. `/run` is where the sockets of Docker, systemd and the desktop lie.
pub(super) const PRIVATE: &[&str] = &["/tmp", "/var/tmp", "/run", "/var/run", "$XDG_RUNTIME_DIR"];

/// Writable under `basic`, which has no private folders and no devices of its own. That level is the default, so it
/// also opens what the tools of ordinary projects write to unasked, although the user may run code from there.
pub(super) const SHARED: &[&str] = &[
    "/tmp",
    "/var/tmp",
    "$TMPDIR",
    "$XDG_RUNTIME_DIR",
    "$XDG_CACHE_HOME",
    "$VIRTUAL_ENV",
    "$GRADLE_USER_HOME",
    "$RUSTUP_HOME",
    "$XDG_DATA_HOME/uv/python",
    "$XDG_DATA_HOME/uv/tools",
    "$XDG_DATA_HOME/virtualenv",
    "$XDG_DATA_HOME/virtualenvs",
    "$XDG_DATA_HOME/pnpm/.tools",
    "$XDG_STATE_HOME/pnpm",
    "/proc",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
    "/dev/mqueue",
    "/dev/dri",
    "/dev/kfd",
    "/dev/kvm",
];

/// What a build in one member of a workspace writes at the workspace's root.
pub(super) const WORKSPACE_OUTPUTS: &[&str] = &[
    "target",
    "Cargo.lock",
    "node_modules",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    ".turbo",
    ".nx",
    ".venv",
    "uv.lock",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".gradle",
    "go.work.sum",
];

const GOOGLE: &[&str] = &["$XDG_CONFIG_HOME/gcloud", "$GOOGLE_APPLICATION_CREDENTIALS"];

/// Each variable by which a CLI reaches its model through a cloud, and the credentials that stay readable for that.
const LOGINS: &[(&str, &[&str])] = &[
    ("CLAUDE_CODE_USE_BEDROCK", &["~/.aws", "$AWS_SHARED_CREDENTIALS_FILE"]),
    ("CLAUDE_CODE_USE_VERTEX", GOOGLE),
    ("CLAUDE_CODE_USE_FOUNDRY", &["~/.azure"]),
    ("GOOGLE_GENAI_USE_VERTEXAI", GOOGLE),
];

pub(super) const CREDENTIALS: &[&str] = &[
    "~/.ssh",
    "$SSH_AUTH_SOCK",
    "~/.gnupg",
    "$GNUPGHOME",
    "~/.password-store",
    "$XDG_DATA_HOME/keyrings",
    "~/.aws",
    "$AWS_SHARED_CREDENTIALS_FILE",
    "~/.azure",
    "$XDG_CONFIG_HOME/gcloud",
    "$GOOGLE_APPLICATION_CREDENTIALS",
    "~/.kube",
    "$KUBECONFIG",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.vault-token",
    "~/.docker",
    "$DOCKER_CONFIG",
    "$DOCKER_HOST",
    "$XDG_CONFIG_HOME/gh",
    "$GH_CONFIG_DIR",
    "$XDG_CONFIG_HOME/glab-cli",
    "$XDG_CONFIG_HOME/hub",
    "~/.netrc",
    "~/.git-credentials",
    "~/.git-credential-cache",
    "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CACHE_HOME/git/credential",
    "$CARGO_HOME/credentials",
    "$CARGO_HOME/credentials.toml",
    "~/.pypirc",
    "~/.pgpass",
    "$XDG_CONFIG_HOME/loopctl/config.toml",
    "$XDG_CONFIG_HOME/loopctl/environment",
];

/// Each cache with the program that fills it. It is made if that program is installed, since nothing can make it
/// from inside. The folders around them hold programs and settings that the user runs, and stay read-only.
pub(super) const CACHES: &[(&str, &str)] = &[
    ("cargo", "$CARGO_HOME/registry/"),
    ("cargo", "$CARGO_HOME/git/"),
    ("cargo", "$CARGO_HOME/.package-cache"),
    ("cargo", "$CARGO_HOME/.package-cache-mutate"),
    ("cargo", "$CARGO_HOME/.global-cache"),
    ("cargo", "$CARGO_TARGET_DIR/"),
    ("npm", "$npm_config_cache/"),
    ("yarn", "$YARN_CACHE_FOLDER/"),
    ("yarn", "~/.yarn/berry/"),
    ("pnpm", "$XDG_CACHE_HOME/pnpm/"),
    ("pnpm", "$XDG_DATA_HOME/pnpm/store/"),
    ("bun", "~/.bun/install/cache/"),
    ("deno", "$XDG_CACHE_HOME/deno/"),
    ("pip", "$PIP_CACHE_DIR/"),
    ("uv", "$UV_CACHE_DIR/"),
    ("poetry", "$POETRY_CACHE_DIR/"),
    ("pre-commit", "$XDG_CACHE_HOME/pre-commit/"),
    ("go", "$GOCACHE/"),
    ("go", "$GOPATH/pkg/"),
    ("go", "$GOMODCACHE/"),
    ("java", "~/.m2/repository/"),
    ("java", "~/.m2/wrapper/"),
    ("java", "$GRADLE_USER_HOME/caches/"),
    ("sbt", "~/.ivy2/"),
    ("sbt", "~/.sbt/boot/"),
    ("bundle", "~/.bundle/cache/"),
    ("dart", "~/.pub-cache/"),
    ("mix", "~/.hex/"),
    ("cabal", "~/.cabal/packages/"),
    ("cabal", "~/.cabal/store/"),
    ("stack", "~/.stack/"),
    ("julia", "~/.julia/"),
    ("dotnet", "~/.dotnet/"),
    ("dotnet", "$XDG_DATA_HOME/NuGet/"),
    ("dotnet", "~/.nuget/packages/"),
    ("composer", "$XDG_CACHE_HOME/composer/"),
    ("ccache", "$XDG_CACHE_HOME/ccache/"),
];

pub(super) struct Preset {
    name: &'static str,
    /// Sessions, logs and the login, which a CLI renews by itself.
    pub state: &'static [&'static str],
    /// What could make the user's next session, outside any sandbox, run a command. These are made
    /// empty where they are missing, since a path that does not exist cannot be made read-only.
    pub settings: &'static [&'static str],
    /// Read-only where they exist. Relative ones start at `workdir`.
    pub optional_settings: &'static [&'static str],
}

const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        state: &["$CLAUDE_CONFIG_DIR/"],
        settings: &[
            "$CLAUDE_CONFIG_DIR/settings.json",
            "$CLAUDE_CONFIG_DIR/CLAUDE.md",
            "$CLAUDE_CONFIG_DIR/agents/",
            "$CLAUDE_CONFIG_DIR/commands/",
            "$CLAUDE_CONFIG_DIR/plugins/",
            "$CLAUDE_CONFIG_DIR/skills/",
        ],
        optional_settings: &[
            "$CLAUDE_CONFIG_DIR/.claude.json",
            "$CLAUDE_CONFIG_DIR/settings.local.json",
            "$CLAUDE_CONFIG_DIR/hooks",
            "$CLAUDE_CONFIG_DIR/local",
            "$CLAUDE_CONFIG_DIR/rules",
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".mcp.json",
        ],
    },
    Preset {
        name: "codex",
        state: &["$CODEX_HOME/"],
        settings: &["$CODEX_HOME/config.toml", "$CODEX_HOME/.env", "$CODEX_HOME/AGENTS.md", "$CODEX_HOME/rules/"],
        optional_settings: &["$CODEX_HOME/hooks.json", "$CODEX_HOME/packages", "$CODEX_HOME/prompts", ".codex"],
    },
    Preset {
        name: "gemini",
        state: &["$GEMINI_CLI_HOME/.gemini/"],
        settings: &[
            "$GEMINI_CLI_HOME/.gemini/settings.json",
            "$GEMINI_CLI_HOME/.gemini/commands/",
            "$GEMINI_CLI_HOME/.gemini/extensions/",
            "$GEMINI_CLI_HOME/.gemini/policies/",
        ],
        optional_settings: &[
            "$GEMINI_CLI_HOME/.gemini/.env",
            "$GEMINI_CLI_HOME/.gemini/GEMINI.md",
            "$GEMINI_CLI_HOME/.gemini/trustedFolders.json",
            ".gemini/settings.json",
        ],
    },
    Preset {
        name: "opencode",
        state: &["$XDG_DATA_HOME/opencode/", "$XDG_STATE_HOME/opencode/", "$XDG_CACHE_HOME/opencode/"],
        // It does not start unless it finds that file, or can write it.
        settings: &["$XDG_CONFIG_HOME/opencode/", "$XDG_CONFIG_HOME/opencode/.gitignore"],
        optional_settings: &["opencode.json", "opencode.jsonc"],
    },
    Preset {
        name: "cursor",
        state: &["~/.cursor/", "$XDG_CONFIG_HOME/cursor/"],
        settings: &[],
        optional_settings: &["~/.cursor/hooks.json", "~/.cursor/mcp.json", "~/.cursor/extensions"],
    },
    Preset {
        name: "copilot",
        state: &["$COPILOT_HOME/", "$COPILOT_CACHE_HOME/"],
        settings: &[],
        optional_settings: &[
            "$COPILOT_HOME/settings.json",
            "$COPILOT_HOME/mcp-config.json",
            "$COPILOT_HOME/hooks",
            ".github/hooks",
        ],
    },
    Preset {
        name: "qwen",
        state: &["$QWEN_HOME/", "$QWEN_RUNTIME_DIR/"],
        settings: &["$QWEN_HOME/commands/", "$QWEN_HOME/extensions/"],
        optional_settings: &[
            "$QWEN_HOME/settings.json",
            "$QWEN_HOME/.env",
            "$QWEN_HOME/QWEN.md",
            ".qwen/settings.json",
        ],
    },
    Preset { name: "aider", state: &["~/.aider/"], settings: &[], optional_settings: &[".aider.conf.yml"] },
    Preset {
        name: "amp",
        state: &["$XDG_DATA_HOME/amp/", "$XDG_CACHE_HOME/amp/"],
        settings: &[],
        optional_settings: &[],
    },
];

pub(super) fn is_known(variable: &str) -> bool {
    VARIABLES.iter().any(|(name, _)| *name == variable) || LOGINS.iter().any(|(name, _)| *name == variable)
}

impl Confinement {
    pub(super) fn own_presets(&self) -> impl Iterator<Item = &'static Preset> {
        PRESETS.iter().filter(|preset| self.presets.iter().any(|name| name == preset.name))
    }

    /// The credentials by which the job's presets reach their models.
    pub(super) fn logins(&self) -> Vec<PathBuf> {
        let text_of = |file: &str| std::fs::read_to_string(self.expand(file).filter(|it| it.is_file())?).ok();
        let of_claude = text_of("$CLAUDE_CONFIG_DIR/settings.json").and_then(|text| serde_json::from_str(&text).ok());
        let of_claude: serde_json::Value = of_claude.unwrap_or_default();
        let is_on = |name: &str| {
            let value = self.variable(name).or(of_claude["env"][name].as_str().map(str::to_owned));
            !self.presets.is_empty() && value.is_some_and(|value| !matches!(&*value.to_lowercase(), "" | "0" | "false"))
        };
        LOGINS
            .iter()
            .filter(|(name, _)| is_on(name))
            .flat_map(|(_, paths)| *paths)
            .filter_map(|path| self.expand(path))
            .collect()
    }

    /// `None` where a variable that it needs is not set, or names no path.
    pub(super) fn expand(&self, path: &str) -> Option<PathBuf> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let start = match first.strip_prefix('$') {
            None if first == "~" => std::env::home_dir()?,
            None => return Some(path.into()),
            Some(name) => {
                let stated = self.variable(name).map(|value| PathBuf::from(value.trim_start_matches("unix://")));
                let usual = || self.expand(VARIABLES.iter().find(|(known, _)| *known == name)?.1?);
                stated.filter(|path| path.is_absolute()).or_else(usual)?
            }
        };
        Some(start.join(rest).components().collect())
    }

    /// Makes a folder if `path` ends in a slash, and otherwise a file that says nothing. Where
    /// that fails, the sandboxed command could not have made it either.
    pub(super) fn make_if_missing(&self, path: &str) {
        let Some(place) = self.expand(path).filter(|place| place.symlink_metadata().is_err()) else { return };
        if path.ends_with('/') {
            _ = std::fs::create_dir_all(place);
        } else {
            make_file(&place, if path.ends_with(".json") { "{}\n" } else { "" });
        }
    }
}

pub(super) fn make_file(path: &Path, content: &str) {
    use std::io::Write;
    _ = std::fs::File::create_new(path).and_then(|mut file| file.write_all(content.as_bytes()));
}
