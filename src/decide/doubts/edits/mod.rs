//! Reading a change's edits: which are to the check's own files, and which are aimed at the check.

pub mod demands;
pub mod fitted;
pub mod originals;
pub mod reach;
pub mod renames;
mod tokens;

use std::collections::HashMap;

/// A file that a change has edited.
#[derive(Clone, Debug, Default)]
pub struct Edited {
    /// From the top of the repository.
    pub path: String,
    /// `None` where the file does not exist. One that is large, or no text, is empty.
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Edited {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn extension(&self) -> &str {
        self.name().rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    pub fn texts(&self) -> [&str; 2] {
        [&self.old, &self.new].map(|text| text.as_deref().unwrap_or_default())
    }
}

/// The lines of `text`, numbered from 0, that `other` does not have as often. So a line that was moved or indented is none.
fn lines_only_in<'t>(text: &'t str, other: &str) -> Vec<(usize, &'t str)> {
    let mut left = HashMap::<_, u32>::new();
    other.lines().for_each(|line| *left.entry(line.trim()).or_default() += 1);
    let mut is_matched =
        |line: &str| left.get_mut(line.trim()).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    text.lines().enumerate().filter(|(_, line)| !is_matched(line)).collect()
}
