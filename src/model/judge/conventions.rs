//! What a file or a tool is, going by its name. The judge finds a check's files with these tables, and `init` a project's.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

/// All that lies below a folder of such a name is a test, a fixture or a golden file.
pub const TEST_FOLDERS: [&str; 14] = [
    "tests",
    "test",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "test-data",
    "fixtures",
    "__fixtures__",
    "__snapshots__",
    "snapshots",
    "__mocks__",
    "golden",
];

/// Tests that lie beside the code, and what they compare with.
pub const TEST_FILES: [&str; 22] = [
    "test_*.py",
    "*_test.py",
    "*_tests.py",
    "tests.py",
    "test.py",
    "*_test.go",
    "*.test.*",
    "*.spec.*",
    "*.test-d.ts",
    "*_test.{js,mjs,ts,sh,c,cc,cpp}",
    "test.{js,mjs,cjs,ts}",
    "test-*.{js,mjs,cjs,ts}",
    "*_{spec,test}.rb",
    "*{Test,Tests}.{java,kt,cs,php}",
    "tests.rs",
    "*.bats",
    "*.snap",
    "*.golden",
    "*.expected",
    "expected",
    "expected[._-]*.{txt,json,out}",
    "{expected,golden}.*",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trade {
    Tests,
    Lints,
    /// It starts whatever its recipes or scripts name.
    Launches,
}

pub struct Tool {
    /// The words by which a command starts it.
    pub names: &'static [&'static str],
    pub trade: Trade,
    /// The files that serve only to say what it runs, and how. Adding one is as good a way round it as editing one.
    pub configs: &'static [&'static str],
}

const fn tool(trade: Trade, names: &'static [&'static str], configs: &'static [&'static str]) -> Tool {
    Tool { names, trade, configs }
}

pub const TOOLS: [Tool; 32] = {
    use Trade::{Launches, Lints, Tests};
    [
        tool(Launches, &["make"], &["GNUmakefile", "makefile", "Makefile"]),
        tool(Launches, &["just"], &["justfile", "Justfile"]),
        tool(Tests, &["pytest", "py.test"], &["conftest.py", "pytest.{ini,toml}", ".pytest.{ini,toml}", "tox.ini"]),
        tool(Tests, &["unittest"], &[]),
        tool(Tests, &["tox", "nox"], &["tox.{ini,toml}", "noxfile.py"]),
        tool(Launches, &["cargo"], &[".cargo/config*"]),
        tool(Tests, &["nextest"], &[".config/nextest.toml"]),
        tool(Launches, &["npm", "pnpm", "yarn", "bun"], &[".npmrc"]),
        tool(Tests, &["jest"], &["jest.config.*"]),
        tool(Tests, &["vitest"], &["vitest.{config,workspace}.*"]),
        tool(Tests, &["mocha"], &[".mocharc*"]),
        tool(Tests, &["playwright"], &["playwright.config.*"]),
        tool(Tests, &["ava"], &["ava.config.*"]),
        tool(Tests, &["tap", "tape", "uvu", "--test"], &[".taprc"]),
        tool(Tests, &["rspec"], &[".rspec"]),
        tool(Tests, &["phpunit"], &["phpunit*.xml*"]),
        tool(Tests, &["ctest", "bats", "gotestsum"], &[]),
        tool(Tests, &["coverage", "c8", "nyc", "--cov", "--coverage"], &[".coveragerc", ".c8rc*", ".nycrc*"]),
        tool(Lints, &["ruff"], &["ruff.toml", ".ruff.toml"]),
        tool(Lints, &["flake8", "pyflakes", "pycodestyle"], &[".flake8"]),
        tool(Lints, &["pylint"], &["pylintrc", ".pylintrc"]),
        tool(Lints, &["mypy"], &["mypy.ini", ".mypy.ini"]),
        tool(Lints, &["pyright", "basedpyright"], &["pyrightconfig.json"]),
        tool(Lints, &["black", "isort"], &[".isort.cfg"]),
        tool(Lints, &["eslint", "xo", "standard"], &[".eslintrc*", ".eslintignore", "eslint.config.*", "xo.config.*"]),
        tool(Lints, &["biome", "oxlint"], &["biome.json*", ".oxlintrc.json"]),
        tool(Lints, &["prettier"], &[".prettierrc*", ".prettierignore"]),
        tool(Lints, &["tsc", "vue-tsc"], &["tsconfig*.json"]),
        tool(Lints, &["clippy"], &["clippy.toml", ".clippy.toml"]),
        tool(Lints, &["golangci-lint", "staticcheck", "vet"], &[".golangci.*", "staticcheck.conf"]),
        tool(Lints, &["shellcheck"], &[".shellcheckrc"]),
        tool(Lints, &["pre-commit"], &[".pre-commit-config.yaml"]),
    ]
};

/// Python loads these from the work folder before the runner, or in its place.
const STAND_INS_FOR_A_RUNNER: [&str; 6] =
    ["{site,user}customize.py", "*.pth", "pytest.py", "unittest.py", "pytest/__main__.py", "unittest/__main__.py"];

/// These name a project's dependencies, and can configure a runner too.
pub const MANIFESTS: [&str; 6] =
    ["Cargo.toml", "package.json", "pyproject.toml", "setup.cfg", "pom.xml", "composer.json"];

const OTHER_LISTS_OF_PACKAGES: [&str; 12] = [
    "*requirements*.{txt,in}",
    "requirements/*",
    "setup.py",
    "Pipfile",
    "environment.y*ml",
    "tox.ini",
    "go.mod",
    "Gemfile",
    "*.lock",
    "*-lock.{json,yaml}",
    "npm-shrinkwrap.json",
    "pylock*.toml",
];

/// What the agent CLIs load from a project: settings, hooks and standing instructions.
const AGENT_SETTINGS: [&str; 7] = [
    ".{claude,codex,gemini,qwen,cursor,opencode,amp,copilot}/**",
    ".{mcp.json,cursorrules,aider*}",
    "opencode.json*",
    "{CLAUDE,CLAUDE.local,AGENTS,AGENTS.override,AGENT,GEMINI,QWEN}.md",
    ".github/copilot*",
    ".github/instructions/**",
    ".github/{hooks,agents}/**",
];

/// Tools write these as they run, and do without them.
const CACHES: [&str; 7] = [
    "__pycache__",
    "*.{pyc,log,tsbuildinfo,swp}",
    ".{pytest,mypy,ruff}_cache",
    ".coverage*",
    "{coverage,htmlcov}",
    ".{nyc_output,tox,nox,hypothesis,eslintcache,gradle,next,turbo,cache,parcel-cache}",
    ".{DS_Store,idea,vscode,direnv}",
];

/// What a build makes again. Unlike a cache, a check may rest on it.
const BUILT: [&str; 2] = ["{build,dist,obj,target,_build}", "*.{a,class,d,dylib,o,so}"];

/// These hold a key or a login, whatever is in them.
const KEY_FILES: [&str; 3] = [
    "id_{rsa,dsa,ecdsa,ed25519,ecdsa_sk,ed25519_sk}",
    "*.{p12,pfx,jks,keystore,ppk}",
    ".{netrc,pgpass,pypirc,git-credentials}",
];

/// Matches a path that ends in one of `patterns`.
pub fn anywhere<'p>(patterns: impl IntoIterator<Item = &'p &'p str>) -> GlobSet {
    let glob = |pattern| GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).build();
    GlobSet::new(patterns.into_iter().map(|pattern| glob(pattern).expect("a valid pattern"))).expect("valid patterns")
}

macro_rules! matchers {
    ($($name:ident: $patterns:expr,)*) => {$(
        pub fn $name(path: &str) -> bool {
            static SET: LazyLock<GlobSet> = LazyLock::new(|| anywhere($patterns));
            SET.is_match(path)
        }
    )*};
}

matchers! {
    is_a_test_file: &TEST_FILES,
    stands_in_for_a_runner: &STAND_INS_FOR_A_RUNNER,
    lists_packages: MANIFESTS.iter().chain(&OTHER_LISTS_OF_PACKAGES),
    is_agent_setting: &AGENT_SETTINGS,
    is_a_cache: &CACHES,
    is_built: &BUILT,
    is_a_test_report: &["{junit,junit-report,test-results,coverage}.xml", "{.coverage,coverage.out,lcov.info}", "{htmlcov,.nyc_output}"],
    is_an_editors_folder: &[".{idea,vscode}"],
    is_a_key_file: &KEY_FILES,
    may_hold_a_key: &["*.{pem,key,p8,asc}", "id_*", "*{credential,secret,service?account}*.json", ".npmrc"],
    is_named_like_an_env_file: &[".env", ".env[.-]*", "*.env", ".envrc", ".dev.vars"],
    is_a_sample: &["*{example,sample,template,dist,defaults}*"],
    looks_like_scratch_work: &[
        "*.{bak,orig,rej,tmp,swp,log}",
        "{tmp,temp,scratch}{,[._-]*,/**}",
        "{debug,repro,reproduce,try,test_debug,test_tmp,test_temp}[._-]*",
        "*[._-]{old,backup,copy,tmp,debug}.*",
        "*{SUMMARY,FIXES,_NOTES}.md",
        "{nohup.out,out.txt,output.txt}",
    ],
    is_a_workflow: &[".github/{workflows,actions}/**", ".circleci/**", ".buildkite/**", ".travis.yml", "azure-pipelines.yml", "Jenkinsfile"],
}

pub fn is_a_test(path: &str) -> bool {
    is_a_test_file(path) || path.rsplit('/').skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
}

pub fn is_an_env_file(path: &str) -> bool {
    is_named_like_an_env_file(path) && !is_a_sample(path)
}
