//! A file for each CLI: its arguments, and a reader of its output.

mod aider;
mod amp;
mod arguments;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod events;
mod gemini;
mod ollama;
mod opencode;
mod qwen;

use events::EventReader;

use super::reader::Reader;
use super::{Invocation, Request};
use crate::model::agents::Cli;

pub fn invocation(cli: Cli, program: Option<&str>, request: &Request) -> Invocation {
    let arguments = match cli {
        Cli::Claude => claude::arguments(request),
        Cli::Codex => codex::arguments(request),
        Cli::Gemini => gemini::arguments(request),
        Cli::Opencode => opencode::arguments(request),
        Cli::Cursor => cursor::arguments(request),
        Cli::Ollama => ollama::arguments(request),
        Cli::Aider => aider::arguments(request),
        Cli::Amp => amp::arguments(request),
        Cli::Copilot => copilot::arguments(request),
        Cli::Qwen => qwen::arguments(request),
    };
    arguments.finish(program)
}

pub fn reader(cli: Cli) -> Box<dyn Reader> {
    match cli {
        Cli::Claude => Box::new(EventReader(cli, claude::Claude::default())),
        Cli::Codex => Box::new(EventReader(cli, codex::Codex)),
        Cli::Gemini => Box::new(EventReader(cli, gemini::Gemini::default())),
        Cli::Opencode => Box::new(EventReader(cli, opencode::Opencode::default())),
        Cli::Cursor => Box::new(EventReader(cli, cursor::Cursor::default())),
        Cli::Amp => Box::new(EventReader(cli, claude::Claude::default())),
        Cli::Copilot => Box::new(EventReader(cli, copilot::Copilot::default())),
        Cli::Qwen => Box::new(EventReader(cli, qwen::Qwen::default())),
        Cli::Ollama => Box::new(ollama::Ollama),
        Cli::Aider => Box::new(aider::Aider::default()),
    }
}
