//! A shop: sales, their items and days, and two small tables `t` and `u`.

use std::sync::Arc;

use oribi_functions::Context;
use oribi_planner::bind::{BoundQuery, Catalog, Relation, RelationKind, SqlFunction, bind};
use oribi_planner::optimize::{KeySample, Observation, Observations, optimize};
use oribi_planner::plan::{Fragment, Settings};
use oribi_planner::sql::{QualifiedName, parse_query};
use oribi_snapshot::{ColumnSource, ColumnStatistics, DataFile, FileSet, Oid, Table, TableColumn, TableData};
use oribi_types::column::from_values;
use oribi_types::text::Style;
use oribi_types::{Field, Result, Type, Value};

pub struct Shop {
    tables: Vec<Arc<Table>>,
    pub context: Arc<dyn Context>,
}

struct Session(Style);

type Described = (TableColumn, ColumnStatistics);

fn column(name: &str, ty: Type) -> Described {
    let column = TableColumn { name: name.into(), ty, nullable: true, source: ColumnSource::File(name.into()) };
    (column, ColumnStatistics::default())
}

/// A column that is never NULL, and has every value from 1 to `greatest`.
fn key(name: &str, ty: Type, greatest: i64) -> Described {
    let (column, _) = column(name, ty);
    let bounds = Some((Value::Int(1), Value::Int(greatest)));
    (
        TableColumn { nullable: false, ..column },
        ColumnStatistics { bounds, nulls: Some(0), exact: true, ..ColumnStatistics::default() },
    )
}

/// Its rows are spread over two partitions, and a third is empty.
fn table(name: &str, rows: u64, columns: Vec<Described>) -> Arc<Table> {
    let file = |(partition, rows)| {
        let (url, version) = (format!("/{name}/{partition}"), String::new());
        Arc::new(DataFile { url, size: 0, version, rows, partition: vec![Value::Int(partition)] })
    };
    let files = [(1, rows / 2), (2, rows - rows / 2), (3, 0)].map(file).into();
    let (columns, statistics) = columns.into_iter().unzip();
    let data = TableData::Files(Arc::new(FileSet { files, rows, statistics, ..FileSet::default() }));
    Arc::new(Table { oid: 1, name: name.into(), columns, data })
}

impl Shop {
    pub fn open() -> Shop {
        let (mut region, statistics) = column("region", Type::Int4);
        region.source = ColumnSource::Partition(0);
        let size = ["width", "height"].map(|name| Field { name: name.into(), ty: Type::Int4 });
        let price = column("price", Type::Decimal { precision: 7, scale: 2 });
        let sales = vec![key("item", Type::Int4, 20_000), key("day", Type::Date, 1000), price, (region, statistics)];
        let items = vec![key("id", Type::Int4, 20_000), key("brand", Type::Int4, 100), column("name", Type::Text)];
        let tables = vec![
            table("sales", 10_000_000, sales),
            table("items", 20_000, items),
            table("days", 1000, vec![key("date", Type::Date, 1000), key("month", Type::Int4, 12)]),
            table("calendar", 40_000, vec![key("date", Type::Date, 40_000), key("year", Type::Int4, 100)]),
            table("boxes", 1000, vec![column("size", Type::Record(size.into()))]),
            table("t", 1000, vec![column("a", Type::Int4), column("b", Type::Int4)]),
            table("u", 100, vec![column("k", Type::Int4), column("v", Type::Int4)]),
        ];
        Shop { tables, context: Arc::new(Session(Style::default())) }
    }

    pub fn bind(&self, sql: &str) -> BoundQuery {
        let bound = parse_query(sql).and_then(|query| bind(&query, self, &[], &self.context));
        bound.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub fn plan(&self, sql: &str, settings: &Settings) -> Fragment {
        optimize(self.bind(sql), &[], settings, self, &self.context).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }
}

impl Catalog for Shop {
    fn relation(&self, name: &QualifiedName, _: Option<Oid>) -> Result<Option<Relation>> {
        let table = self.tables.iter().find(|table| table.name == name.name);
        Ok(table.map(|table| Relation {
            schema: "public".into(),
            kind: RelationKind::Table(table.clone()),
            primary_key: Vec::new(),
        }))
    }

    fn check_select(&self, _: Oid, _: Option<Oid>) -> Result<()> {
        Ok(())
    }

    fn functions(&self, _: &QualifiedName, _: Option<Oid>) -> Result<Vec<SqlFunction>> {
        Ok(Vec::new())
    }

    fn check_execute(&self, _: Oid, _: Option<Oid>) -> Result<()> {
        Ok(())
    }
}

impl Observations for Shop {
    /// Only the calendar has been read: every tenth of its rows is the sample, and its key is counted 2% short.
    fn column(&self, table: &Table, index: usize) -> Option<Observation> {
        let value = |day: i64| Value::Int(if index == 0 { day } else { day / 400 });
        let sample = || from_values(&table.columns[index].ty, &(1..=40_000).step_by(10).map(value).collect::<Vec<_>>());
        (table.name == "calendar").then(|| Observation {
            distinct: [39_200, 100][index],
            run: 1.0,
            sample: sample(),
            part: None,
        })
    }

    fn keys(&self, _: &Table, _: &[usize]) -> Option<KeySample> {
        None
    }

    /// The key of the items has been proved unique too.
    fn is_unique(&self, table: &Table, index: usize) -> bool {
        table.name == "items" && index == 0
    }
}

impl Context for Session {
    fn style(&self) -> &Style {
        &self.0
    }

    fn transaction_start(&self) -> i64 {
        0
    }
}
