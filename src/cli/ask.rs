//! Showing a job's questions, and asking one on the terminal.

use std::io::{IsTerminal, Write};
use std::sync::LazyLock;

use console::style;
use tokio::sync::{Mutex, mpsc};

use super::show;
use crate::model::question::{Choice, Question, QuestionKind};
use crate::model::text::plain;
use crate::summary::Summary;

const MOST_SHOWN: usize = 10;

/// False in a shell's background too, where reading would stop the process.
pub fn has_a_terminal() -> bool {
    let is_in_front = nix::unistd::tcgetpgrp(std::io::stdin()) == Ok(nix::unistd::getpgrp());
    is_in_front && std::io::stdout().is_terminal()
}

/// Each answer is shown as `name` gives it.
pub fn print_question(question: &Question, name: impl Fn(Choice) -> String) {
    show::line(format!("\n{} ({})", style(format!("Question {}", question.id)).bold(), plain(&question.title())));
    plain(&question.text).lines().for_each(|line| show::line(format!("  {line}")));
    show::line("");
    show::table(&[], question.answers.iter().map(|it| vec![format!("  {}", name(it.name)), it.does.to_string()]));
}

/// With the line to type for each answer.
pub fn print_questions(job: &Summary) {
    for question in job.questions.iter().take(MOST_SHOWN) {
        print_question(question, |choice| job.command_for(question, choice));
    }
    if let Some(more @ 1..) = job.questions.len().checked_sub(MOST_SHOWN) {
        show::line(format!("\nAnd {more} more, in `loopctl status --json`."));
    }
}

/// `None` at the end of input. One thread reads for all questions, since a read cannot be called off.
async fn read_line(prompt: &str) -> Option<String> {
    static LINES: LazyLock<Mutex<mpsc::Receiver<String>>> = LazyLock::new(|| {
        let (send, lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            std::io::stdin().lines().map_while(Result::ok).try_for_each(|it| send.blocking_send(it))
        });
        Mutex::new(lines)
    });
    _ = write!(std::io::stderr(), "{prompt}");
    LINES.lock().await.recv().await
}

/// The choice and its words. `None` if the person leaves the question open.
pub async fn ask(question: &Question) -> Option<(Choice, Option<String>)> {
    print_question(question, |choice| choice.to_string());
    let takes_words = question.kind == QuestionKind::Agent;
    let prompt =
        format!("\nAn answer{}, or Ctrl-D to leave it open: ", if takes_words { " or your own words" } else { "" });
    loop {
        let line = read_line(&prompt).await?;
        match line.trim().parse().ok().filter(|choice| question.answer(*choice).is_some()) {
            Some(Choice::REPLY) => {
                let words = read_line("Your words: ").await?;
                if !words.trim().is_empty() {
                    return Some((Choice::REPLY, Some(words)));
                }
            }
            Some(choice) => return Some((choice, None)),
            None if takes_words && !line.trim().is_empty() => return Some((Choice::REPLY, Some(line))),
            None => {}
        }
    }
}
