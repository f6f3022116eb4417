//! The `refused_files` table: job files that a scheduler cannot load, and that therefore have no job to show it on.

use std::path::{Path, PathBuf};

use super::session::sql;
use super::{Ledger, Result};

impl Ledger {
    /// Each with the cause.
    pub async fn refused_files(&self) -> Result<Vec<(PathBuf, String)>> {
        let unknown = "SELECT file, cause FROM refused_files WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.file = refused_files.file) ORDER BY file";
        let rows: Vec<(String, String)> = self.fetch(sql!(unknown)).await?;
        Ok(rows.into_iter().map(|(file, cause)| (file.into(), cause)).collect())
    }

    /// `None` forgets the file.
    pub async fn note_refused_file(&self, file: &Path, cause: Option<&str>) -> Result<()> {
        let file = file.to_string_lossy().into_owned();
        let note = "INSERT INTO refused_files (file, cause) VALUES ($1, $2) ON CONFLICT (file) DO UPDATE SET cause = excluded.cause";
        let statement = match cause {
            Some(cause) => sql!(note, file, cause),
            None => sql!("DELETE FROM refused_files WHERE file = $1", file),
        };
        self.execute(statement).await.map(drop)
    }
}
