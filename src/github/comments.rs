//! Reading comments, telling whose they are, and replying to those of a review.
//!
//! loopctl writes under the user's own login, so a mark at the start tells its comments from theirs. The mark also
//! names what the comment is for, which keeps a crash from leading to a second one.

use std::collections::HashMap;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::code;
use super::client::{Error, Gh, Result, encoded};
use super::thread;
use crate::model::pull_request::{Comment, Destination};
use crate::model::{CommitId, Time, text};

const MARK: &str = "<!-- loopctl ";
/// More wait for the next change.
const COMMENTS_AT_ONCE: usize = 20;
const COMMENT_BYTES: usize = 16 * 1024;
const HUNK_BYTES: usize = 600;

/// A comment of any kind, or a review.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Post {
    pub id: u64,
    pub user: Value,
    body: Option<String>,
    pub updated_at: Option<Time>,
    html_url: Option<String>,
    /// Of a review.
    state: Option<String>,
    // The rest are of a comment on a line.
    path: Option<String>,
    line: Option<u64>,
    diff_hunk: Option<String>,
    in_reply_to_id: Option<u64>,
    pull_request_review_id: Option<u64>,
}

/// What GitHub does not show has been seen by nobody who vouched for the text.
pub(super) fn as_shown(markdown: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--.*?(?:-->|\z)").expect("a valid pattern"));
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code =
        Vec::from_iter(Parser::new(markdown).into_offset_iter().filter(|(event, _)| is_code(event)).map(|(_, at)| at));
    let shown = HIDDEN.replace_all(markdown, |found: &Captures| {
        let is_shown =
            code.iter().any(|code| code.contains(&found.get_match().start()) && code.end >= found.get_match().end());
        if is_shown { found[0].to_owned() } else { String::new() }
    });
    text::as_typed(shown.trim())
}

impl Post {
    pub fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn author(&self) -> &str {
        self.user["login"].as_str().unwrap_or_default()
    }

    /// What a comment of loopctl's is for.
    pub fn mark(&self) -> Option<&str> {
        Some(self.body().strip_prefix(MARK)?.split_once(" -->")?.0)
    }
}

/// Who has write access. It asks once for each person.
pub(super) struct Writers<'g, 'a> {
    gh: &'g Gh<'a>,
    repository: &'g str,
    known: HashMap<String, bool>,
}

impl Writers<'_, '_> {
    /// `author_association` would not do, since a member or a collaborator may only be allowed to read.
    pub async fn has(&mut self, user: &Value) -> Result<bool> {
        let Some(login) = user["login"].as_str().filter(|_| user["type"] != "Bot") else { return Ok(false) };
        if !self.known.contains_key(login) {
            let path =
                format!("repos/{}/collaborators/{}/permission", self.repository, encoded(login).replace("%2D", "-"));
            let may_write = match self.gh.get::<Value>(&path).await {
                Err(Error::NotFound(_)) => false,
                answer => matches!(answer?["permission"].as_str(), Some("admin" | "maintain" | "write")),
            };
            self.known.insert(login.into(), may_write);
        }
        Ok(self.known[login])
    }

    /// True for a comment with words in it, by a person with write access.
    pub async fn wrote(&mut self, post: &Post) -> Result<bool> {
        Ok(post.mark().is_none() && !as_shown(post.body()).is_empty() && self.has(&post.user).await?)
    }
}

impl<'a> Gh<'a> {
    pub(super) fn writers<'g>(&'g self, repository: &'g str) -> Writers<'g, 'a> {
        Writers { gh: self, repository, known: HashMap::new() }
    }

    /// The conversation of an issue or a pull request, oldest first.
    pub(super) async fn conversation(&self, repository: &str, number: u64) -> Result<Vec<Post>> {
        self.get_all(&format!("repos/{repository}/issues/{number}/comments"), None).await
    }

    pub(super) async fn comment(&self, repository: &str, number: u64, mark: &str, words: &str) -> Result<()> {
        self.post_marked(&format!("repos/{repository}/issues/{number}/comments"), mark, words).await
    }

    async fn post_marked(&self, path: &str, mark: &str, words: &str) -> Result<()> {
        self.post(path, json!({ "body": format!("{MARK}{mark} -->\n{words}") })).await.map(drop)
    }

    /// The comments and reviews that loopctl has not replied to, each with its key.
    async fn without_a_reply(&self, to: &Destination, number: u64, opener: &Value) -> Result<Vec<(String, Post)>> {
        let of_pull = |what: &str| format!("repos/{}/pulls/{number}/{what}", to.repository);
        let mut reviews: Vec<Post> = self.get_all(&of_pull("reviews"), None).await?;
        let mut on_lines: Vec<Post> = self.get_all(&of_pull("comments"), None).await?;
        let is_a_draft =
            |id| reviews.iter().any(|review| Some(review.id) == id && review.state.as_deref() == Some("PENDING"));
        on_lines.retain(|comment| !is_a_draft(comment.pull_request_review_id));
        reviews.retain(|review| matches!(review.state.as_deref(), Some("COMMENTED" | "CHANGES_REQUESTED")));
        let kinds = [
            ("review", reviews),
            ("line", on_lines),
            (thread::COMMENT, self.conversation(&to.repository, number).await?),
        ];
        let posts = kinds
            .into_iter()
            .flat_map(|(kind, posts)| posts.into_iter().map(move |post| (format!("{kind} {}", post.id), post)));
        let (mut posts, mut writers, mut replied) = (Vec::from_iter(posts), self.writers(&to.repository), Vec::new());
        for (_, post) in &posts {
            // Anyone can type a mark.
            if let Some(key) = post.mark().and_then(|mark| mark.strip_prefix(thread::REPLY))
                && (post.user["login"] == opener["login"] || writers.has(&post.user).await?)
            {
                replied.push(key.to_owned());
            }
        }
        posts.retain(|(key, _)| !replied.contains(key));
        Ok(posts)
    }

    /// What people with write access have said since loopctl last replied, but for the comments with the keys `known`.
    pub async fn new_comments(&self, to: &Destination, pull: &super::Pull, known: &[&str]) -> Result<Vec<Comment>> {
        let (mut writers, mut comments) = (self.writers(&to.repository), Vec::new());
        for (key, post) in self.without_a_reply(to, pull.number, &pull.user).await? {
            if comments.len() == COMMENTS_AT_ONCE
                || known.contains(&&*key)
                || thread::is_a_command(post.body())
                || !writers.wrote(&post).await?
            {
                continue;
            }
            let place = post.path.as_ref().map(|path| {
                let line = post.line.map(|line| format!(", line {line}")).unwrap_or_default();
                format!("{path}{line}:\n{}", text::tail(post.diff_hunk.as_deref().unwrap_or_default(), HUNK_BYTES))
                    .into()
            });
            let earlier = self.earlier_in_thread(to, pull, &post, &mut writers).await?;
            let text = (text::head(&as_shown(post.body()), COMMENT_BYTES) + &earlier).into();
            comments.push(Comment { key, author: text::one_line(post.author(), 64), place, text, response: None });
        }
        Ok(comments)
    }

    /// "No, do it anyway" means nothing without what it replies to.
    async fn earlier_in_thread(
        &self,
        to: &Destination,
        pull: &super::Pull,
        reply: &Post,
        writers: &mut Writers<'_, '_>,
    ) -> Result<String> {
        let Some(first) = reply.in_reply_to_id else { return Ok(String::new()) };
        let all: Vec<Post> =
            self.get_all(&format!("repos/{}/pulls/{}/comments", to.repository, pull.number), None).await?;
        let mut earlier = String::new();
        for post in all.iter().filter(|post| post.in_reply_to_id.unwrap_or(post.id) == first && post.id < reply.id) {
            if writers.has(&post.user).await? || post.user["login"] == pull.user["login"] {
                let author = if post.mark().is_some() { "you" } else { post.author() };
                earlier += &format!("\n\nEarlier in this thread, {author} wrote:\n{}", as_shown(post.body()));
            }
        }
        Ok(text::tail(&earlier, COMMENT_BYTES).into())
    }

    /// Safe to repeat. A comment that has been deleted gets none.
    pub async fn reply(
        &self,
        to: &Destination,
        pull: &super::Pull,
        comments: &[Comment],
        commit: Option<&CommitId>,
    ) -> Result<()> {
        for (key, post) in self.without_a_reply(to, pull.number, &pull.user).await? {
            let Some(comment) = comments.iter().find(|comment| comment.key == key) else { continue };
            let outcome = match commit.filter(|_| comment.response.as_ref().is_none_or(|it| !it.has_declined)) {
                Some(commit) => format!("{commit} is meant to address this, and has passed the job's check."),
                None => "Nothing was changed for this.".into(),
            };
            let said = comment.response.as_ref().filter(|it| !it.words.is_empty());
            let said = said.map(|it| format!(" The agent says: {}", code(&it.words, 1000)));
            let (mark, words) = (format!("{}{key}", thread::REPLY), outcome + &said.unwrap_or_default());
            if post.path.is_some() {
                let first = post.in_reply_to_id.unwrap_or(post.id);
                self.post_marked(
                    &format!("repos/{}/pulls/{}/comments/{first}/replies", to.repository, pull.number),
                    &mark,
                    &words,
                )
                .await?;
            } else {
                let which = format!("> {} {}", code(&comment.text, 100), post.html_url.unwrap_or_default());
                self.comment(&to.repository, pull.number, &mark, &format!("{which}\n\n{words}")).await?;
            }
        }
        Ok(())
    }
}
