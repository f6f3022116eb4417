//! The commands that the pages suggest, made to work as they stand in a terminal that knows nothing of this ledger.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::WebState;
use crate::model::text::shell_word;
use crate::report::view::QuestionView;

impl WebState {
    pub(super) fn command(&self, command: &str) -> String {
        let address = self.ledger.address();
        match address.sqlite_file() {
            Some(file) if file == self.state.default_ledger() => command.to_owned(),
            Some(_) => format!("{command} --ledger {}", shell_word(&address.to_string())),
            // The address holds a password, which no page may show.
            None => format!("{command} --ledger \"${{LOOPCTL_LEDGER:?set it to the Postgres URL}}\""),
        }
    }

    pub(super) fn with_ledger(&self, mut question: QuestionView) -> QuestionView {
        question.answers.iter_mut().for_each(|answer| answer.command = self.command(&answer.command));
        question
    }

    /// `advice` has its commands between backticks.
    pub(super) fn commands_in(&self, advice: &str) -> String {
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| Regex::new("`(loopctl [^`]+)`").expect("a valid pattern"));
        COMMAND.replace_all(advice, |found: &Captures| format!("`{}`", self.command(&found[1]))).into_owned()
    }
}
