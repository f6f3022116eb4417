//! Globs as a shell reads them: `*` stays within a folder, `**` crosses folders.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    /// The leading folders that hold no wildcard: where a search starts.
    pub base: PathBuf,
    /// The rest of the pattern, to be matched below `base`.
    pub rest: String,
    /// A set of one, which unlike a lone matcher compiles no regex for a plain name or an extension.
    matcher: GlobSet,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (&self.base, &self.text) == (&other.base, &other.text)
    }
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let pattern = pattern.trim_end_matches('/');
        let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
        let (base, rest) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let glob = GlobBuilder::new(rest).literal_separator(true).build().and_then(|glob| GlobSet::new([glob]));
        let glob = glob.map_err(|error| format!("{pattern:?} is not a valid glob: {}", error.kind()))?;
        let base = Path::new(base).components().filter(|part| *part != std::path::Component::CurDir).collect();
        Ok(Self { text: pattern.to_owned(), base, rest: rest.to_owned(), matcher: glob })
    }

    /// Matches just this file, or all that is in this folder.
    pub fn literal(path: &Path) -> Option<Self> {
        Some(Self { base: path.parent()?.to_owned(), ..Self::new(&globset::escape(path.file_name()?.to_str()?)).ok()? })
    }

    /// How many levels below `base` a match can lie.
    pub fn depth(&self) -> usize {
        if self.rest.contains("**") { usize::MAX } else { self.rest.split('/').count() }
    }

    pub fn matches_below_base(&self, path: &Path) -> bool {
        self.matcher.is_match(path)
    }

    /// Whether the pattern itself asks for names that start with a dot.
    pub fn names_hidden_files(&self) -> bool {
        self.rest.starts_with('.') || self.rest.contains("/.")
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}
