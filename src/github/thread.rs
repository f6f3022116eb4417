//! A job's questions in the conversation of its issue or pull request, and the answers that people write there.

use super::body::{block, code};
use super::client::{Gh, Result};
use super::comments::{Post, as_shown};
use crate::model::question::{self, Choice, Question, QuestionKind};

pub(super) const COMMENT: &str = "comment";
pub(super) const REPLY: &str = "reply to ";
const QUESTION: &str = "question ";
const COMMAND: &str = "/loopctl";

pub struct Thread<'g, 'a> {
    pub gh: &'g Gh<'a>,
    pub repository: &'g str,
    pub number: u64,
}

pub struct Answer {
    /// The id of the comment that has it.
    comment: u64,
    pub author: String,
    pub question: String,
    pub choice: Choice,
    pub words: Option<String>,
}

/// True for a comment that is meant for loopctl, and so is no review of the work.
pub(super) fn is_a_command(body: &str) -> bool {
    body.trim_start().starts_with(COMMAND)
}

fn wording(question: &Question) -> String {
    let line = |answer: &question::Answer| {
        let words = if answer.name == Choice::REPLY { " your words" } else { "" };
        format!("- `{COMMAND} {} {}{words}`: {}", question.id, answer.name, code(&answer.does, 500))
    };
    let in_words = if question.kind == QuestionKind::Agent { ", or just with your own words" } else { "" };
    format!(
        "**The job needs a person** ({}).\n\n{}\n\nAnyone with write access can answer with one of these comments{in_words}.\n\n{}",
        code(&question.title(), 200),
        block(&question.text),
        Vec::from_iter(question.answers.iter().map(line)).join("\n")
    )
}

/// What `text` says to `question`, if anything. Without an id it is meant for the one that was posted last.
fn read(text: &str, question: &Question, is_the_latest: bool) -> Option<(Choice, Option<String>)> {
    let text = text.trim_matches('`');
    let (command, first_word) =
        (text.strip_prefix(COMMAND).map(str::trim), |text: &'_ str| text.split_whitespace().next().map(str::to_owned));
    let is_an_id = |word: &String| word.len() == question.id.len() && word.bytes().all(|it| it.is_ascii_hexdigit());
    let rest = match command.and_then(first_word).filter(is_an_id) {
        Some(id) => command?.strip_prefix(&id).filter(|_| id == question.id)?.trim(),
        None => is_the_latest.then(|| command.unwrap_or(text))?,
    };
    let (first, words) = rest
        .split_once(char::is_whitespace)
        .map_or((rest, None), |(first, words)| (first, Some(words.trim().to_owned())));
    let choice = first.parse().ok().filter(|choice| question.answer(*choice).is_some());
    match choice {
        // "Stop using the old API" is no `stop`.
        Some(choice) if words.is_none() || (command.is_some() && first == choice.to_string()) => Some((choice, words)),
        _ => {
            (command.is_some() || question.kind == QuestionKind::Agent).then(|| (Choice::REPLY, Some(rest.to_owned())))
        }
    }
}

impl Thread<'_, '_> {
    /// Posts the `questions` that are not there yet, and gives the first answer to any that nobody has dealt with.
    pub async fn ask(&self, questions: &[&Question]) -> Result<Option<Answer>> {
        let Self { gh, repository, number } = *self;
        let (posts, mut writers) = (gh.conversation(repository, number).await?, gh.writers(repository));
        // Only the first with a mark counts, since anyone can copy it afterwards.
        let place_of = |mark: &str| posts.iter().position(|post| post.mark() == Some(mark));
        let is_a_question = |at: &usize| {
            posts[*at].mark().is_some_and(|mark| mark.starts_with(QUESTION) && place_of(mark) == Some(*at))
        };
        let mut found = None;
        for question in questions {
            let mark = format!("{QUESTION}{}", question.id);
            let Some(asked) = place_of(&mark) else {
                gh.comment(repository, number, &mark, &wording(question)).await?;
                continue;
            };
            let is_own = |post: &Post| post.user["login"] == posts[asked].user["login"];
            for (at, post) in posts.iter().enumerate().skip(asked + 1) {
                let receipt = format!("{REPLY}{COMMENT} {}", post.id);
                if found.is_some()
                    || posts.iter().any(|it| is_own(it) && it.mark() == Some(&receipt))
                    || !writers.wrote(post).await?
                {
                    continue;
                }
                let is_the_latest = !(asked + 1..at).filter(is_a_question).any(|at| is_own(&posts[at]));
                // A reply on GitHub starts by quoting what it replies to.
                let text = as_shown(post.body());
                let text =
                    Vec::from_iter(text.lines().skip_while(|line| line.starts_with('>') || line.trim().is_empty()))
                        .join("\n");
                found = read(&text, question, is_the_latest).map(|(choice, words)| Answer {
                    comment: post.id,
                    author: post.author().into(),
                    question: question.id.clone(),
                    choice,
                    words,
                });
            }
        }
        Ok(found)
    }

    /// Says what came of `answer`, which is not read again after that.
    pub async fn acknowledge(&self, answer: &Answer, outcome: &str) -> Result<()> {
        self.gh
            .comment(
                self.repository,
                self.number,
                &format!("{REPLY}{COMMENT} {}", answer.comment),
                &code(outcome, 1000),
            )
            .await
    }
}
