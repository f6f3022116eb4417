//! One request with `gh api`, and what its failure calls for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::command::{Ending, Stream};
use crate::model::{Time, after, text};
use crate::process::{Cancel, Flow, Guardian, Launch, Limits, Side, Tail};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(120), idle_timeout: None };
const ANSWER_BYTES: usize = 16 << 20;
const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = 30;

/// How `gh` says that it is not logged in.
const NO_LOGIN: i32 = 4;

/// What GitHub's documentation asks for when an answer names no time.
const USUAL_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(2 * 3600);

#[derive(Debug)]
pub enum Error {
    NotFound(String),
    /// The login lacks a permission.
    Forbidden(String),
    NeedsPerson(String),
    Passing(String),
    RateLimited {
        until: Time,
    },
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotFound(words) | Self::Forbidden(words) | Self::NeedsPerson(words) | Self::Passing(words) => {
                f.write_str(words)
            }
            Self::RateLimited { .. } => f.write_str("GitHub's rate limit is reached"),
        }
    }
}

/// For what a repository may not have, or a login may not see.
pub(super) fn optional<T: Default>(answer: Result<T>) -> Result<T> {
    match answer {
        Err(Error::NotFound(_) | Error::Forbidden(_)) => Ok(T::default()),
        other => other,
    }
}

pub(super) fn encoded(word: &str) -> String {
    percent_encoding::utf8_percent_encode(word, percent_encoding::NON_ALPHANUMERIC).to_string()
}

pub type Result<T> = std::result::Result<T, Error>;

pub struct Gh<'a> {
    pub guardian: &'a Guardian,
    pub cancel: &'a Cancel,
    /// The user's checkout, from whose remotes `gh` tells the repository.
    pub folder: &'a Path,
    pub env: Vec<(String, String)>,
    /// Has the last answer to each GET, after its ETag. To hear that one has not changed counts against no rate limit.
    pub answers: PathBuf,
}

impl Gh<'_> {
    /// It runs outside the job's sandbox, which hides the login.
    pub(super) async fn api(&self, arguments: &[&str], input: &[u8], most_bytes: usize) -> (Ending, String, String) {
        let argv = ["gh", "api"].iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        let quiet =
            ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"].map(|name| (name.to_owned(), "1".to_owned()));
        let mut launch = Launch::new(argv, [&self.env[..], &quiet].concat(), self.folder);
        launch.withheld = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG"].map(str::to_owned).into();
        if let Some(confinement) = self.guardian.confinement() {
            let path = std::env::join_paths(confinement.trusted_path()).unwrap_or_default();
            launch.env.push(("PATH".into(), path.to_string_lossy().into_owned()));
        }
        let (mut stdout, mut stderr) = (Tail::new(most_bytes), Tail::new(4096));
        let keep = |stream, block: &[u8]| {
            let tail = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
            tail.push(block);
            Flow::Going
        };
        let ended = self.guardian.run_on(Side::Outside, launch, input, LIMITS, self.cancel, keep).await;
        (ended.ending, stdout.text(), text::one_line(&stderr.text(), 400))
    }

    pub(super) async fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let mut arguments = vec!["--include", "--method", method, path];
        arguments.extend(body.iter().flat_map(|_| ["--input", "-"]));
        let input = body.map(|body| body.to_string()).unwrap_or_default();
        let file = self.answers.join(text::digest(path));
        let kept = if method == "GET" { std::fs::read_to_string(&file).unwrap_or_default() } else { String::new() };
        let kept = kept.split_once('\n').map(|(etag, body)| (format!("If-None-Match: {etag}"), body));
        arguments.extend(kept.iter().flat_map(|(header, _)| ["--header", header]));
        let (ending, printed, said) = self.api(&arguments, input.as_bytes(), ANSWER_BYTES).await;
        let answer = Answer::parse(&printed).ok_or_else(|| without_an_answer(&ending, &said))?;
        let body = match (answer.status, &kept) {
            (304, Some((_, body))) => body,
            (200..300, _) => answer.body.trim(),
            _ => return Err(answer.error(&format!("{method} {}", path.split('?').next().unwrap_or(path)))),
        };
        let read = serde_json::from_str(if body.is_empty() { "null" } else { body })
            .map_err(|error| Error::Passing(format!("GitHub's answer cannot be read: {error}")))?;
        if let (Some(etag), "GET", 200) = (answer.header("etag"), method, answer.status) {
            // Without it, the next request is only dearer.
            _ = std::fs::create_dir_all(&self.answers)
                .and_then(|()| crate::files::replace(&file, format!("{etag}\n{body}").as_bytes()));
        }
        Ok(read)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request("GET", path, None).await
    }

    pub(super) async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.request("POST", path, Some(body)).await
    }

    /// A list from all of its pages. `key` names it where the answer is an object.
    pub(super) async fn get_all<T: DeserializeOwned>(&self, path: &str, key: Option<&str>) -> Result<Vec<T>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for page in 1..=MOST_PAGES {
            let answer: Value = self.get(&format!("{path}{joint}per_page={PAGE_SIZE}&page={page}")).await?;
            let unreadable = |error| Error::Passing(format!("GitHub's answer to {path} cannot be read: {error}"));
            let items = Vec::<T>::deserialize(key.map_or(&answer, |key| &answer[key])).map_err(unreadable)?;
            let has_more = match answer["total_count"].as_u64() {
                Some(total) => !items.is_empty() && all.len() + items.len() < total as usize,
                None => items.len() == PAGE_SIZE,
            };
            all.extend(items);
            if !has_more {
                return Ok(all);
            }
        }
        Err(Error::NeedsPerson(format!("{path} has more entries than the limit of {}", MOST_PAGES * PAGE_SIZE)))
    }
}

fn without_an_answer(ending: &Ending, said: &str) -> Error {
    let has_no_repository = ["unable to expand placeholder", "git remotes", "expected the \"[HOST/]OWNER/REPO\""];
    match ending {
        Ending::NotStarted(cause) => {
            Error::NeedsPerson(format!("`pull_request` needs GitHub's `gh`; install it ({cause})"))
        }
        Ending::Exited(NO_LOGIN) => {
            Error::NeedsPerson("gh is not logged in; run `gh auth login`, or set GH_TOKEN".into())
        }
        _ if has_no_repository.iter().any(|words| said.contains(words)) => {
            Error::NeedsPerson(format!("gh cannot tell the repository; set GH_REPO to owner/name ({said})"))
        }
        _ => Error::Passing(format!("gh got no answer ({ending}): {said}")),
    }
}

/// What `gh api --include` prints.
struct Answer<'a> {
    status: u16,
    headers: &'a str,
    body: &'a str,
}

impl<'a> Answer<'a> {
    fn parse(printed: &'a str) -> Option<Self> {
        let status = printed.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let (headers, body) = printed.split_once("\n\r\n").or(printed.split_once("\n\n"))?;
        Some(Self { status, headers, body })
    }

    fn header(&self, header: &str) -> Option<&str> {
        let mut fields = self.headers.lines().filter_map(|line| line.split_once(':'));
        Some(fields.find(|(name, _)| name.eq_ignore_ascii_case(header))?.1.trim())
    }

    fn number_in(&self, header: &str) -> Option<u64> {
        self.header(header)?.parse().ok()
    }

    /// When to ask again, if this is a primary or a secondary rate limit.
    fn end_of_rate_limit(&self, now: Time) -> Option<Time> {
        let reset = self.number_in("x-ratelimit-reset").filter(|_| self.number_in("x-ratelimit-remaining") == Some(0));
        let until_reset = reset.map(|at| at.saturating_sub(now.timestamp() as u64) + 1);
        let stated = self.number_in("retry-after").or(until_reset).map(Duration::from_secs);
        let is_one =
            self.status == 429 || (self.status == 403 && (stated.is_some() || self.body.contains("rate limit")));
        is_one.then(|| after(now, stated.unwrap_or(USUAL_PAUSE).clamp(Duration::from_secs(1), LONGEST_PAUSE)))
    }

    fn error(&self, request: &str) -> Error {
        let body: Value = serde_json::from_str(self.body).unwrap_or_default();
        let details = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| it["message"].as_str().map_or(it.to_string(), Into::into));
        let said: Vec<_> = body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
        let message =
            format!("GitHub answered {request} with {}: {}", self.status, text::one_line(&said.join("; "), 400));
        match self.status {
            _ if let Some(until) = self.end_of_rate_limit(chrono::Utc::now()) => Error::RateLimited { until },
            401 => Error::NeedsPerson(format!("{message}; run `gh auth login`, or set GH_TOKEN")),
            403 => Error::Forbidden(message),
            404 | 410 => Error::NotFound(message),
            // The next try finds it.
            422 if message.contains("already exists") => Error::Passing(message),
            408 | 500.. => Error::Passing(message),
            _ => Error::NeedsPerson(message),
        }
    }
}
