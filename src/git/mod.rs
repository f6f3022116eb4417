//! Runs git for a job: reading its work folder, taking snapshots, committing, merging, pushing and restoring.
//!
//! [`Git`] runs commands in one repository. [`WorkFolder`] adds which files there are the job's work, and whether the
//! job has a worktree of its own or shares the user's checkout. Most operations start from a [`Reading`], which is the
//! folder as a git tree, uncommitted files included.
//!
//! Real repositories have hooks, submodules, their own configuration and other people's work in them, so three rules
//! hold throughout:
//!
//! - Git runs under the guardian like any other child process.
//! - Nothing is assumed about the state that a repository was left in.
//! - A file is removed or overwritten only if a ref holds exactly its bytes. Any other file is moved aside.

mod allowance;
mod belongings;
mod command;
mod confined;
mod crash;
mod drafts;
mod error;
mod fast_forward;
mod folder;
mod footprint;
mod history;
mod hooks;
mod incoming;
mod landing;
mod left_out;
mod local;
mod merge;
mod outgoing;
mod presence;
mod push;
mod reading;
mod receipts;
mod recent;
mod repository;
mod restore;
mod slots;
mod snapshot;
mod stash;
mod status;
mod survey;
mod traces;
mod tracking;
mod trials;
mod uncommitted;
mod worktree;

pub use belongings::{Belongings, LooseFiles, changed};
pub use command::Git;
pub use drafts::Squash;
pub use error::{GitError, Kind, Result};
pub use folder::{Place, WorkFolder, branch_of, job_branch, snapshot_ref};
pub use footprint::Removal;
pub use history::PatchForm;
pub use hooks::{Hooks, hooks_in};
pub use landing::{Committed, Obstacle};
use local::LocalFiles;
pub use merge::Merged;
pub use outgoing::Finding;
pub use push::Pushed;
pub use reading::{Depth, Reading};
pub use repository::Repository;
pub use restore::{Restored, Target};
pub use survey::{ChangedFile, UsersBranch};
pub use trials::{FileChange, Version};
pub use uncommitted::Uncommitted;
pub use worktree::{Owner, Remains, Worktree};

/// Yields to the runtime now and then. Call it for each file of a loop that may be long: one file costs a short system
/// call, but a hundred thousand in a row would hold up the renewal of the lease, which runs on the same task.
async fn yield_if_needed() {
    tokio::task::consume_budget().await;
}
