//! Which job files a list of paths stands for.

use std::path::{Path, PathBuf};

use super::JobError;
use super::document::read_text;

/// A TOML file with none of these is some other program's, such as `Cargo.toml`.
const SECTIONS: [&str; 6] = ["issues", "stop", "agent", "tasks", "trigger", "commands"];

/// Resolves the folders in `path` but not a file's own link, whose target changes when a ConfigMap is swapped.
pub fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => folder.canonicalize().map(|folder| folder.join(name)),
        _ => path.canonicalize(),
    };
    resolved.unwrap_or(path)
}

/// The job files at `path`, which is absolute. `is_known` spares reading a file that has been seen to be a job.
pub fn discover(path: &Path, is_known: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, JobError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path.read_dir().map_err(|error| JobError::about(path, format!("cannot be listed: {error}")))?;
    let visible = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let toml = visible
        .map(|entry| entry.path())
        .filter(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")));
    let mut files: Vec<_> = toml.filter(|file| is_known(file) || (file.is_file() && looks_like_a_job(file))).collect();
    files.sort();
    Ok(files)
}

/// Judged by lines and not by parsing, so that a broken job file is reported instead of passed over.
fn looks_like_a_job(file: &Path) -> bool {
    let Ok(text) = read_text(file) else { return true };
    let mut at_top = true;
    text.lines().map(str::trim).any(|line| {
        at_top &= !line.starts_with('[');
        let key = line.trim_start_matches(['[', ' ']).split([']', '.', '=', ' ']).next().unwrap_or_default();
        (at_top || line.starts_with('[')) && SECTIONS.iter().any(|section| key.eq_ignore_ascii_case(section))
    })
}
