//! What spilling costs. Its answers are checked by `scripts/exec/spilling.slt`.

use anyhow::{Result, ensure};
use oribi_sql_tests::{Server, Trial, trials};

pub fn trials() -> Vec<Trial> {
    trials!("spilling": writes_only_the_strings_of_its_own_rows)
}

/// The strings within arrays and records lie in buffers that many rows share.
fn writes_only_the_strings_of_its_own_rows() -> Result<()> {
    const STRING_BYTES: f64 = 100_000.0 * 64.0;
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute("SET oribi.query_memory = '8MB'")?;
    let length = client.value(
        "SELECT sum(length(list[1]) + length(record::text))
         FROM (SELECT ARRAY[md5(i::text)] AS list, ROW(md5((-i)::text)) AS record
               FROM generate_series(1, 100000) i ORDER BY i * 7919 % 10007 OFFSET 1) sorted",
    )?;
    assert_eq!(length, (99_999 * 66).to_string());
    let spilled = server.metric("oribi_spilled_bytes_total")?;
    ensure!(spilled > 0.0 && spilled < 10.0 * STRING_BYTES, "{spilled} bytes were spilled");
    drop(client);
    server.finish()
}
