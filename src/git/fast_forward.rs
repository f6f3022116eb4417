//! Moving the user's checkout on to a commit, so that a kill, a full disk or Ctrl-C leaves it whole.
//!
//! `git merge` deletes and writes one file after another, and refuses to go on from where it was cut off. So the files
//! are put in place first, and a file that already has its new content is in nobody's way. That is all that the same
//! command needs in order to finish.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::command::quoted_lines;
use super::folder::{incoming_name, refs_of};
use super::history::{Difference, Object, parse_differences};
use super::{Git, GitError, Result, yield_if_needed};
use crate::model::text::some_of;
use crate::process::Cancel;

/// Time for git to move the branch. What takes longer is a `post-merge` hook.
const LAST_STEP: Duration = Duration::from_secs(5);

impl Git<'_> {
    /// `job` names the scratch folder. `expendable` are absolute paths that may be overwritten, whatever they hold.
    pub async fn fast_forward(&self, job: &str, [head, commit]: [&str; 2], expendable: &[PathBuf]) -> Result<()> {
        let mut edits = self.differences(head, commit).await?;
        edits.retain(|edit| !edit.old.iter().chain(&edit.new).any(Object::is_submodule));
        let untouched = |error: GitError| error.context("nothing was changed");
        self.refuse_what_is_in_the_way(&edits, head, expendable).await.map_err(untouched)?;
        if self.repository.git_dir.join("info/sparse-checkout").exists() && self.is_sparse().await? {
            // Git knows which of the others belong in this checkout.
            edits.retain(|edit| self.repository.top.join(&edit.path).symlink_metadata().is_ok());
        }
        let folder = self.repository.git_dir.join("loopctl").join(incoming_name(&refs_of(job)));
        let incoming = self.bring_in(&Vec::from_iter(&edits), folder).await.map_err(untouched)?;

        let patient = Cancel::default();
        let git = Git { cancel: &patient, ..self.clone() };
        let finish = async {
            for edit in edits.iter().filter(|edit| edit.new.is_none()) {
                self.remove(&edit.path)?;
            }
            for edit in edits.iter().filter(|edit| edit.new.is_some()) {
                incoming.keep_private(&edit.path)?;
                incoming.put(&edit.path)?;
            }
            git.stage(None, edits.iter().map(|edit| (edit.path.clone(), edit.new.clone())).collect(), head).await?;
            let flags = ["--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
            git.call(&["merge"]).args(flags).args([commit]).with_hooks().run().await
        };
        let pass_on_a_signal = async {
            let cause = self.cancel.fired().await;
            tokio::time::sleep(LAST_STEP).await;
            patient.fire(cause);
            std::future::pending().await
        };
        let finished = tokio::select! { finished = finish => finished, never = pass_on_a_signal => never };
        finished.map_err(|error| error.context("it may be half moved, which the same command finishes"))
    }

    fn remove(&self, path: &Path) -> std::io::Result<()> {
        let top = &self.repository.top;
        if top.join(path).symlink_metadata().is_ok_and(|it| !it.is_dir())
            && !path.ancestors().skip(1).any(|it| top.join(it).is_symlink())
        {
            std::fs::remove_file(top.join(path))?;
        }
        let here = std::env::current_dir().unwrap_or_default();
        let folders = path.ancestors().skip(1).map(|folder| top.join(folder)).take_while(|it| it != top && *it != here);
        _ = { folders }.try_for_each(std::fs::remove_dir);
        Ok(())
    }

    /// Anything that is not committed, and that the move would overwrite or delete.
    async fn refuse_what_is_in_the_way(&self, edits: &[Difference], head: &str, expendable: &[PathBuf]) -> Result<()> {
        let (top, lock) = (&self.repository.top, self.repository.index().with_added_extension("lock"));
        if lock.exists() {
            return Err(GitError::needs_person(format!(
                "another git is at work, or has left {} behind",
                lock.display()
            )));
        }
        let by_path: HashMap<_, _> = edits.iter().map(|edit| (&*edit.path, edit)).collect();
        let staged = self.call(&["diff-index", "--cached", "-z", "--raw", "--no-renames", head]).bytes().await?;
        let staged = parse_differences(&staged).into_iter();
        let mut in_the_way = Vec::from_iter(
            staged.filter(|it| by_path.get(&*it.path).is_some_and(|edit| edit.new != it.new)).map(|it| it.path),
        );
        let mut edited = HashSet::<_>::from_iter(self.status(None).await?.entries.into_iter().map(|entry| entry.path));
        edited.extend(self.marked_files().await?);
        let goes = |path: &Path| by_path.get(path).is_some_and(|edit| edit.new.is_none());
        let mut to_compare = Vec::new();
        for edit in edits {
            yield_if_needed().await;
            let is_no_folder = |above: &&Path| top.join(above).symlink_metadata().is_ok_and(|it| !it.is_dir());
            let mut above = edit.path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
            match (above.find(is_no_folder), top.join(&edit.path).symlink_metadata()) {
                (Some(file), _) => in_the_way.extend((edit.new.is_some() && !goes(file)).then(|| file.to_owned())),
                (None, Ok(found)) if found.is_dir() => {
                    let inside = walkdir::WalkDir::new(top.join(&edit.path))
                        .into_iter()
                        .flatten()
                        .filter(|it| !it.file_type().is_dir());
                    let inside = inside.filter_map(|it| Some(it.path().strip_prefix(top).ok()?.to_owned()));
                    in_the_way.extend(inside.filter(|file| edit.new.is_some() && !goes(file)).take(1));
                }
                (None, Ok(_)) if edit.old.is_none() || edited.contains(&edit.path) => to_compare.push(edit),
                _ => {}
            }
        }
        for (edit, id) in to_compare.iter().zip(self.ids_as_stored(&to_compare).await?) {
            if !edit.old.iter().chain(&edit.new).any(|version| version.id == id) {
                in_the_way.push(edit.path.clone());
            }
        }
        in_the_way.retain(|path| !expendable.contains(&top.join(path)));
        let names = std::collections::BTreeSet::from_iter(in_the_way.iter().map(|path| path.display().to_string()));
        if names.is_empty() {
            return Ok(());
        }
        let names = some_of(&Vec::from_iter(names), 10);
        Err(GitError::needs_person(format!("your own {names} would be overwritten; commit, stash or move that first")))
    }

    /// The id that git would give each file as it is on disk.
    async fn ids_as_stored(&self, files: &[&Difference]) -> Result<Vec<String>> {
        let is_link = |edit: &Difference| self.repository.top.join(&edit.path).is_symlink();
        let paths = quoted_lines(files.iter().filter(|it| !is_link(it)).map(|it| &it.path));
        let listed = self.call(&["hash-object", "--stdin-paths"]).input(&paths).text().await?;
        let (mut of_files, mut ids) = (listed.lines(), Vec::new());
        for file in files {
            ids.push(match self.repository.top.join(&file.path).read_link() {
                Ok(target) => {
                    self.call(&["hash-object", "--stdin"]).input(target.as_os_str().as_encoded_bytes()).text().await?
                }
                Err(_) => of_files.next().unwrap_or_default().to_owned(),
            });
        }
        Ok(ids)
    }
}
