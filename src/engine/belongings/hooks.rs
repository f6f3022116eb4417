//! Which hooks loopctl's own commits and pushes run: those of the user's checkout, as they were before the work.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{read, write};
use crate::engine::step::Context;
use crate::git::{self, Git, Hooks, hooks_in};
use crate::model::Time;
use crate::sandbox::PINNED_HOOKS;
use crate::workspace::hooks::HooksFolder;

#[derive(Default, Serialize, Deserialize)]
struct Pin {
    digest: String,
    copy: PathBuf,
    /// Set when an attempt has changed the hooks, to the job's last change of state. A person's `resume` ends the pin.
    holds_since: Option<Time>,
}

fn file_of(context: &Context<'_>) -> PathBuf {
    context.folder.path().join("hooks.json")
}

/// `None` where the hooks as they are now count, since no agent can have changed them.
fn in_force(context: &Context<'_>) -> Option<Pin> {
    let (record, pin) = (context.record, read::<Pin>(file_of(context))?);
    (pin.holds_since == Some(record.changed.at) || record.open_attempt().is_some()).then_some(pin)
}

pub(super) fn pin(context: &Context<'_>, folder: &Path) -> std::io::Result<()> {
    let (hooks, earlier) = (HooksFolder(folder.to_owned()), read::<Pin>(file_of(context)).unwrap_or_default());
    if in_force(context).is_some() {
        return Ok(());
    }
    let digest = hooks.digest();
    let copy = if digest == earlier.digest {
        earlier.copy
    } else {
        hooks.copy_to(&context.folder.path().join(PINNED_HOOKS))?.0
    };
    write(file_of(context), &Pin { digest, copy, holds_since: None })
}

/// Says so if the hooks have changed since they were pinned, the first time.
pub(super) fn compare(context: &Context<'_>, folder: &Path) -> std::io::Result<Option<String>> {
    let Some(pin) = read::<Pin>(file_of(context)).filter(|pin| pin.holds_since.is_none()) else { return Ok(None) };
    if HooksFolder(folder.to_owned()).digest() == pin.digest {
        return Ok(None);
    }
    write(file_of(context), &Pin { holds_since: Some(context.record.changed.at), ..pin })?;
    Ok(Some(format!("git's hooks changed, and are now in {}", folder.display())))
}

pub async fn for_a_step(context: &Context<'_>) -> git::Result<Hooks> {
    let (checkout, scratch) = (context.users_checkout()?, context.folder.path());
    let own = context.job.settings.git.worktree.then(|| context.worktree_top());
    let hooks = of_the_user(&checkout, own.as_deref(), scratch).await?;
    let is_changed = |pin: &Pin| {
        hooks.programs.first().and_then(|it| it.parent()).map_or(String::new(), |it| HooksFolder(it.into()).digest())
            != pin.digest
    };
    Ok(match in_force(context).filter(|pin| !pin.digest.is_empty()).filter(is_changed) {
        Some(pin) => Hooks { programs: hooks_in(&pin.copy), ..hooks },
        None => hooks,
    })
}

/// A hook may find its project by its own path, so `worktree`'s copy is used for as long as it is the same.
pub async fn of_the_user(checkout: &Git<'_>, worktree: Option<&Path>, scratch: &Path) -> git::Result<Hooks> {
    let users = HooksFolder(checkout.hooks_folder().await?);
    let own = worktree
        .zip(users.0.strip_prefix(&checkout.repository.top).ok())
        .map(|(top, name)| HooksFolder(top.join(name)));
    let folder = own.filter(|own| own.0.is_dir() && own.digest() == users.digest()).unwrap_or(users);
    Ok(Hooks { programs: hooks_in(&folder.0), scratch: scratch.to_owned() })
}
