// See test_programs.py.
const { readFileSync } = require("node:fs");
const { Client } = require("pg");
const Cursor = require("pg-cursor");

const [types, listTables, large, endless] = process.argv.slice(2);
process.env.TZ = "UTC";

async function main() {
  const [client, other] = [new Client(), new Client()];
  await Promise.all([client.connect(), other.connect()]);
  const column = async (text, values) => (await client.query({ text, values, rowMode: "array" })).rows.map((row) => row[0]);

  for (const table of await column(listTables)) console.log(table);
  for (const field of (await client.query("SELECT * FROM nation")).fields) console.log(field.name);

  for (const line of readFileSync(types, "utf8").split("\n").filter(Boolean)) {
    const [name, text] = line.split("\t");
    const [value] = await column(`SELECT $1::text::${name}`, [text]);
    // JavaScript's objects and dates do not keep the spacing of JSON or microseconds.
    const sent = ["json", "timestamp"].includes(name) ? text : value;
    console.log(...(await column(`SELECT format('%s', $1::${name})`, [sent])));
  }

  const cursor = client.query(new Cursor(large));
  const numbers = [];
  for (let page; (page = await cursor.read(999)).length; ) numbers.push(...page.map((row) => row.n));
  console.log(`${numbers.length} rows, which add up to ${numbers.reduce((sum, n) => sum + n)}`);

  // The driver leaves cancelling to SQL.
  const running = client.query(endless).catch((error) => console.log(`cancelled with ${error.code}`));
  const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND state = 'active'";
  while (!(await other.query(cancel, [client.processID])).rowCount);
  await running;
  console.log(...(await column("SELECT 'still answers'")));
  await Promise.all([client.end(), other.end()]);
}

main();
