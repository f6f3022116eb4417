//! Finding the ledger, connecting to it, and bringing its format up to date.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, SqlStr};

use super::session::Connection;
use super::{Ledger, LedgerError, Result};

macro_rules! migrations {
    ($($name:literal),*) => {
        [$((
            $name,
            include_str!(concat!("../../migrations/sqlite/", $name, ".sql")),
            include_str!(concat!("../../migrations/postgres/", $name, ".sql")),
        )),*]
    };
}

/// Append only: a ledger remembers the checksum of each.
const MIGRATIONS: &[(&str, &str, &str)] = &migrations!["0001_ledger", "0002_views", "0003_changes", "0004_rules"];

/// Generous, since a migration may rewrite a large table while other processes wait for it.
const MIGRATION_DEADLINE: Duration = Duration::from_secs(600);

/// A handshake takes several round trips and a password hash, however short the lease.
const SHORTEST_CONNECT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Address {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl std::str::FromStr for Address {
    type Err = String;

    fn from_str(url: &str) -> std::result::Result<Self, String> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        match scheme.to_lowercase().as_str() {
            "sqlite" => match rest.strip_prefix("//").unwrap_or(rest) {
                "" | ":memory:" => Err("a SQLite ledger needs a file, as in sqlite://loopctl.db".into()),
                path => std::path::absolute(path).map(Self::Sqlite).map_err(|error| error.to_string()),
            },
            "postgres" | "postgresql" => match url.trim().parse::<PgConnectOptions>() {
                // PgBouncer refuses the extra_float_digits that sqlx would send.
                Ok(options) => {
                    Ok(Self::Postgres(Box::new(options.extra_float_digits(None).application_name("loopctl"))))
                }
                Err(error) => Err(format!("the ledger's URL is not valid: {error}")),
            },
            _ => Err("the ledger must be postgres://USER@HOST/DATABASE or sqlite://PATH".into()),
        }
    }
}

/// Without the password.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::Postgres(at) => {
                write!(f, "postgres://{}:{}/{}", at.get_host(), at.get_port(), at.get_database().unwrap_or_default())
            }
        }
    }
}

impl Address {
    pub fn sqlite_file(&self) -> Option<&Path> {
        if let Self::Sqlite(path) = self { Some(path) } else { None }
    }

    pub(super) async fn connect(&self, deadline: Duration) -> Result<Connection> {
        let connect = async {
            match self {
                Self::Sqlite(path) => {
                    let options = SqliteConnectOptions::new().filename(path).synchronous(SqliteSynchronous::Full);
                    let options = options.busy_timeout(deadline.mul_f64(0.9)).disable_statement_logging();
                    options.connect().await.map(Connection::Sqlite)
                }
                Self::Postgres(options) => {
                    let mut connection = options.clone().disable_statement_logging().connect().await?;
                    // The timeout frees the row of an owner that froze inside a transaction.
                    let settings = format!(
                        "SET search_path = loopctl; SET client_min_messages = warning; \
                         SET idle_in_transaction_session_timeout = {}; \
                         SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
                        deadline.as_millis()
                    );
                    sqlx::raw_sql(AssertSqlSafe(settings)).execute(&mut connection).await?;
                    Ok(Connection::Postgres(Box::new(connection)))
                }
            }
        };
        within(deadline.max(SHORTEST_CONNECT), async { Ok(connect.await?) }).await
    }
}

impl Ledger {
    /// No statement may take longer than a part of `lease`, so that an owner can retry before it loses its job.
    pub async fn open(address: Address, lease: Duration) -> Result<Self> {
        let (least, most) = (Duration::from_secs(1), Duration::from_secs(15));
        let deadline = if address.sqlite_file().is_some() { most } else { (lease / 4).clamp(least, most) };
        if let Some(path) = address.sqlite_file().filter(|path| !path.exists()) {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            private_file(path)?;
        }
        let mut connection = address.connect(deadline).await?;
        let known = MIGRATIONS.len() as i64;
        match within(most, format_of(&mut connection)).await? {
            found if found > known => return Err(LedgerError::Newer { found, known }),
            found if found < known => within(MIGRATION_DEADLINE, migrate(&address)).await?,
            _ => {}
        }
        let ledger = Self::with(address, deadline, connection);
        Box::pin(ledger.upgrade_records()).await?;
        Ok(ledger)
    }
}

async fn within<T>(deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(deadline, work).await.map_err(|_| LedgerError::TimedOut(deadline))?
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// The number of migrations applied; 0 for a new ledger.
async fn format_of(connection: &mut Connection) -> Result<i64> {
    const NEWEST: &str = "SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations";
    let newest = match connection {
        Connection::Sqlite(connection) => sqlx::query_scalar(NEWEST).fetch_one(connection).await,
        Connection::Postgres(connection) => sqlx::query_scalar(NEWEST).fetch_one(&mut **connection).await,
    };
    let no_table = |error: &dyn sqlx::error::DatabaseError| matches!(error.code().as_deref(), Some("1" | "42P01"));
    match newest {
        Err(sqlx::Error::Database(error)) if no_table(&*error) => Ok(0),
        other => Ok(other?),
    }
}

async fn migrate(address: &Address) -> Result<()> {
    let steps = MIGRATIONS.iter().zip(1..).map(|((name, sqlite, postgres), version)| {
        let sql = SqlStr::from_static(if address.sqlite_file().is_some() { sqlite } else { postgres });
        Migration::new(version, (*name).into(), MigrationType::Simple, sql, false)
    });
    let mut migrator = Migrator::with_migrations(steps.collect());
    let outcome = match &mut address.connect(MIGRATION_DEADLINE).await? {
        Connection::Sqlite(connection) => {
            // Processes that switch a new file to WAL at the same moment fail despite the busy timeout.
            let lock = private_file(&address.sqlite_file().expect("a SQLite address").with_added_extension("lock"))?;
            let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await.expect("no panic")?;
            sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&mut *connection).await?;
            migrator.run_direct(None, connection, false).await
        }
        Connection::Postgres(connection) => {
            // Asking for a schema that exists would need a privilege that its owner may lack.
            let schema: Option<String> =
                sqlx::query_scalar("SELECT current_schema()::text").fetch_one(&mut **connection).await?;
            if schema.is_none() {
                migrator.create_schema("loopctl");
            }
            migrator.run_direct(None, &mut **connection, false).await
        }
    };
    outcome.map_err(|error| match error {
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
        other => LedgerError::Damaged(other.to_string()),
    })
}
