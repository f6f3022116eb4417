//! `loopctl generate`

use super::exit::{Outcome, SUCCESS};
use super::{program, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Completions for a shell, as in `source <(loopctl generate completions bash)`
    Completions { shell: clap_complete::Shell },
    /// The man page, as in `loopctl generate man | man -l -`
    Man {
        /// Write a page for each command into this folder instead
        #[arg(long, value_name = "FOLDER")]
        into: Option<std::path::PathBuf>,
    },
    /// The JSON Schema of job files, for an editor
    Schema,
    /// A SKILL.md, with which your own agent can set a job up, start it and read its report
    Skill,
}

pub fn execute(command: &Command) -> Outcome {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => clap_complete::generate(*shell, &mut program(), "loopctl", &mut text),
        Command::Man { into: None } => clap_mangen::Man::new(program()).render(&mut text)?,
        Command::Man { into: Some(folder) } => {
            std::fs::create_dir_all(folder)?;
            clap_mangen::generate_to(program(), folder)?;
        }
        Command::Skill => text.extend(include_bytes!("skill.md")),
        Command::Schema => show::json(&crate::jobfile::schema()),
    }
    show::raw(&String::from_utf8_lossy(&text));
    Ok(SUCCESS)
}
