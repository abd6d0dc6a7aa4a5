//! Real clients. Each file of `clients/` runs against a server of its own; tokio-postgres is driven from here.

use std::fs;

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Server, Trial, pytest, source_folder, trial, workload};
use tokio_postgres::NoTls;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, private::BytesMut, to_sql_checked};

const FILES: [&str; 8] = ["asyncpg", "dbt", "odbc", "programs", "protocol", "psql", "psycopg", "sqlalchemy"];

pub fn trials() -> Vec<Trial> {
    let files = FILES.map(|name| trial(format!("clients/{name}"), move || run_file(name)));
    files.into_iter().chain([trial("clients/tokio_postgres", tokio_postgres)]).collect()
}

fn serve() -> Result<Server> {
    Server::builder().lake(workload::named("tpch")?.test_lake()?).start()
}

fn run_file(name: &str) -> Result<()> {
    let server = serve()?;
    pytest("clients", name, server.client_environment())?;
    server.finish()
}

/// A value of any type, in its binary form.
#[derive(Debug)]
struct Binary(Vec<u8>);

type DriverResult<T> = Result<T, Box<dyn std::error::Error + Sync + Send>>;

impl FromSql<'_> for Binary {
    fn from_sql(_: &Type, bytes: &[u8]) -> DriverResult<Self> {
        Ok(Binary(bytes.to_vec()))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl ToSql for Binary {
    fn to_sql(&self, _: &Type, output: &mut BytesMut) -> DriverResult<IsNull> {
        output.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

fn tokio_postgres() -> Result<()> {
    let server = serve()?;
    let client = server.connect()?;
    let driver = client.driver();
    client.block_on(async {
        let tables =
            driver.query("SELECT tablename FROM pg_tables WHERE schemaname = $1 ORDER BY 1", &[&"public"]).await?;
        ensure!(tables.len() == 8 && tables[0].get::<_, &str>(0) == "customer");
        let region = driver.prepare("SELECT * FROM region").await?;
        ensure!(region.columns().iter().map(|column| column.name()).eq(["r_regionkey", "r_name", "r_comment"]));

        for line in fs::read_to_string(source_folder().join("clients/types.tsv"))?.lines() {
            let (name, text) = line.split_once('\t').context("a type and a value")?;
            let value: Binary = driver.query_one(&format!("SELECT $1::text::{name}"), &[&text]).await?.get(0);
            let back: String = driver.query_one(&format!("SELECT format('%s', $1::{name})"), &[&value]).await?.get(0);
            ensure!(back == text, "{name}: {back}");
        }

        driver.batch_execute("BEGIN; DECLARE pages CURSOR FOR SELECT generate_series(1, 5000)").await?;
        let (fetch, mut numbers) = (driver.prepare("FETCH 999 FROM pages").await?, Vec::<i32>::new());
        while let page @ [_, ..] = &driver.query(&fetch, &[]).await?[..] {
            numbers.extend(page.iter().map(|row| row.get::<_, i32>(0)));
        }
        ensure!(numbers.into_iter().eq(1..=5000));

        // A request that arrives before the statement is forgotten, so it is repeated.
        let cancel = async {
            loop {
                driver.cancel_token().cancel_query(NoTls).await?;
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            failure = cancel => failure,
            slept = driver.batch_execute("SELECT pg_sleep(600)") => {
                ensure!(slept.is_err_and(|error| error.code() == Some(&SqlState::QUERY_CANCELED)));
                Ok(())
            }
        }
    })?;
    server.finish()
}
