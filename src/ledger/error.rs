//! Why the ledger could not be used, and whether trying again may help.

use std::time::Duration;

use crate::model::text::span;

pub type Result<T> = std::result::Result<T, LedgerError>;

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("{}", explain(.0))]
    Database(sqlx::Error),
    #[error("the ledger gave no answer within {}; check that its database is up", span(*.0))]
    TimedOut(Duration),
    #[error("the ledger has format {found}, and this loopctl knows {known} at most; upgrade loopctl")]
    Newer { found: i64, known: i64 },
    #[error("the ledger holds a row that cannot be read ({0}); restore it from a backup")]
    Damaged(String),
    #[error(
        "the record of the job {job} cannot be read ({cause}); restore the ledger from a backup, or give the job a new name"
    )]
    UnreadableJob { job: String, cause: String },
    #[error("the ledger {} was deleted or replaced while in use; start loopctl again", .0.display())]
    Deleted(std::path::PathBuf),
}

impl From<sqlx::Error> for LedgerError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl From<std::io::Error> for LedgerError {
    fn from(error: std::io::Error) -> Self {
        Self::Database(error.into())
    }
}

/// SQLite's primary result code. Postgres's codes have five characters.
fn sqlite_code(error: &sqlx::Error) -> Option<i32> {
    let code = error.as_database_error()?.code().filter(|code| code.len() < 5)?;
    code.parse::<i32>().ok().map(|code| code & 0xff)
}

fn explain(error: &sqlx::Error) -> String {
    let advice = match sqlite_code(error) {
        Some(5 | 6) => "; another process holds its write lock: look for a frozen loopctl or an open sqlite3 shell",
        Some(8 | 14) => "; check that the file and its folder are not read-only, or choose another with --ledger",
        Some(10 | 13) => "; check that its disk has room",
        Some(11 | 26) => "; check that --ledger names a loopctl ledger, or restore it from a backup",
        _ if matches!(error, sqlx::Error::Io(_)) => "; check --ledger or LOOPCTL_LEDGER, and that the database is up",
        _ => "",
    };
    let cause = match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        other => other.to_string(),
    };
    format!("the ledger failed: {cause}{advice}")
}

impl LedgerError {
    /// One row is at fault, so the ledger still serves every job that does not need that row.
    pub fn is_damaged_row(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::UnreadableJob { .. } | Self::Database(sqlx::Error::ColumnDecode { .. }))
    }

    /// True when the database says so. SQLite also reports a full disk as a failed write, which this cannot tell.
    pub fn is_out_of_room(&self) -> bool {
        let Self::Database(error) = self else { return false };
        sqlite_code(error) == Some(13)
            || error.as_database_error().and_then(|it| it.code()).is_some_and(|code| code == "53100")
    }

    /// An outage, a busy moment or a full disk, as opposed to something that waiting cannot help.
    pub fn is_transient(&self) -> bool {
        // Connection trouble, a timed-out transaction, a conflict, a lack of disk, memory or connections, a lock, a shutdown.
        const POSTGRES: [&str; 6] = ["080", "25P03", "40", "53", "55P03", "57"];
        match self {
            Self::TimedOut(_) | Self::Database(sqlx::Error::Io(_) | sqlx::Error::Protocol(_) | sqlx::Error::Tls(_)) => {
                true
            }
            Self::Database(error) => match sqlite_code(error) {
                // Busy, locked, a failed write, a full disk, a lost race for a lock.
                Some(code) => matches!(code, 5 | 6 | 10 | 13 | 15),
                None => {
                    let code = error.as_database_error().and_then(|error| error.code());
                    code.is_some_and(|code| POSTGRES.iter().any(|class| code.starts_with(class)))
                }
            },
            Self::Newer { .. } | Self::Damaged(_) | Self::UnreadableJob { .. } | Self::Deleted(_) => false,
        }
    }
}
