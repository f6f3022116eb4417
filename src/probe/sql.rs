//! `sql`: one value from a query that cannot write.

use futures_util::{StreamExt, TryStreamExt};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, Row, SqlSafeStr, TypeInfo, ValueRef};

use super::compare::{Scalar, compare, compare_text};
use super::{Broken, ProbeContext, ProbeResult};
use crate::model::judge::{Condition, SqlProbe};

/// Runs `$query` and gives its only value as text, with the name of its type. The three drivers share no trait for this.
macro_rules! only_value {
    ($connection:ident, $query:expr) => {{
        // Preparing refuses a second statement, which could end the read-only transaction.
        // Running it unprepared then has every type sent as text.
        (&mut $connection).prepare(AssertSqlSafe($query).into_sql_str()).await.map_err(failed)?;
        let rows = sqlx::raw_sql(AssertSqlSafe($query)).fetch(&mut $connection).take(2).try_collect::<Vec<_>>().await;
        let rows = rows.map_err(failed)?;
        let row = match rows.as_slice() {
            [row] if row.len() == 1 => row,
            [row] => return Err(wrong_shape(&format!("{} columns", row.len()))),
            [] => return Err(wrong_shape("no row")),
            _ => return Err(wrong_shape("more than one row")),
        };
        let kind = row.try_get_raw(0).map_err(failed)?.type_info().name().to_owned();
        let value = row.try_get_unchecked::<Option<String>, _>(0).map_err(failed)?;
        _ = $connection.close().await;
        (value, kind)
    }};
}

pub(super) async fn measure(
    probe: &SqlProbe,
    condition: &Condition,
    context: &ProbeContext<'_>,
) -> Result<ProbeResult, Broken> {
    let url = context.secrets.expand(&probe.database).map_err(|unset| unset.to_string())?;
    let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
    let query = probe.query.as_str();
    let (value, kind) = match scheme.to_lowercase().as_str() {
        "sqlite" => {
            let file = context.workdir.join(rest.trim_start_matches("//").split('?').next().unwrap_or_default());
            if !file.is_file() {
                let hint = Some("a relative path starts at workdir".into());
                return Err(Broken { cause: format!("no database at {}", file.display()), hint });
            }
            let options = SqliteConnectOptions::new().filename(file).read_only(true).pragma("query_only", "ON");
            let mut connection = options.connect().await.map_err(failed)?;
            // Dropping the connection would not stop a runaway query, which has a thread of its own.
            let deadline = std::time::Instant::now() + condition.timeout + std::time::Duration::from_secs(1);
            let in_time = move || std::time::Instant::now() < deadline;
            connection.lock_handle().await.map_err(failed)?.set_progress_handler(10_000, in_time);
            only_value!(connection, query)
        }
        "mysql" | "mariadb" => {
            let mut connection = url.parse::<MySqlConnectOptions>().map_err(failed)?.connect().await.map_err(failed)?;
            connection.execute("SET SESSION TRANSACTION READ ONLY").await.map_err(failed)?;
            connection.execute("START TRANSACTION READ ONLY").await.map_err(failed)?;
            only_value!(connection, query)
        }
        _ => {
            let options = url.parse::<PgConnectOptions>().map_err(failed)?.extra_float_digits(None);
            let mut connection = options.connect().await.map_err(failed)?;
            let limit = condition.timeout.as_millis().min(i32::MAX as u128);
            let begin = format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {limit}");
            sqlx::raw_sql(AssertSqlSafe(begin)).execute(&mut connection).await.map_err(failed)?;
            only_value!(connection, query)
        }
    };
    let null = || Broken { cause: "NULL".into(), hint: Some("COALESCE gives a value where there are no rows".into()) };
    let value = value.ok_or_else(null)?;
    if condition.value.is_some() {
        return compare_text(&[&value], condition, context);
    }
    let scalar = match value.parse() {
        _ if kind == "BOOL" => Scalar::Truth(value == "t"),
        Ok(number) => Scalar::Number(number),
        Err(_) => Scalar::Word(value),
    };
    compare(&scalar, condition.comparison())
}

fn failed(error: sqlx::Error) -> Broken {
    error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned()).into()
}

fn wrong_shape(found: &str) -> Broken {
    Broken { cause: found.to_owned(), hint: Some("the query must give one row of one column, as COUNT(*) does".into()) }
}
