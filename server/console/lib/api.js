// The server: logging in, running SQL, and reading the system views.

/** `{ token, user, database }`, or `null`. Only pages of this origin can read it. */
export const account = JSON.parse(localStorage.account ?? "null");

/** An error of the server's, with its `code`, `detail`, `hint` and `position`. */
function failure(report) {
  return Object.assign(new Error(), report);
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : failure({ message: "The server does not answer." });
}

async function post(path, body, signal) {
  const headers = { "content-type": "application/json", authorization: `Bearer ${account?.token}` };
  const request = { method: "POST", headers, body: JSON.stringify({ database: account?.database, ...body }), signal };
  const response = await fetch(`api/${path}`, request).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && account) forget("Your login has ended. Log in again to go on.");
  if (response.status === 413) throw failure({ message: "That is more text than the console takes." });
  throw failure(await response.json().catch(() => ({ message: `The server answered ${response.status}.` })));
}

function forget(reason) {
  // Another tab may have logged in since.
  if (localStorage.account?.includes(account.token)) delete localStorage.account;
  sessionStorage.farewell = reason;
  location.reload();
}

export async function logIn(user, password, database) {
  const { token } = await (await post("login", { user, password, database })).json();
  localStorage.account = JSON.stringify({ token, user, database });
  location.reload();
}

export function logOut() {
  post("logout").finally(() => forget(""));
}

export function chooseDatabase(database) {
  localStorage.account = JSON.stringify(Object.assign(account, { database }));
}

/** The events of a request, as they arrive. The last is `end`. */
export async function* events(path, body, signal) {
  const reader = (await post(path, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = ""; ;) {
    const { value, done } = await reader.read().catch(unreachable);
    if (done) throw failure({ message: "The server broke off its answer." });
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      yield event;
      if (event.event === "end") return;
    }
  }
}

export const isNumeric = (type) => /^(smallint|integer|bigint|real|double precision|numeric(\(.*\))?)$/.test(type);

function parse(text, type) {
  if (text === null) return null;
  if (type === "boolean") return text === "t";
  if (type === "json") return JSON.parse(text);
  if (type === "timestamp with time zone") return new Date(text.replace(" ", "T").replace("+00", "Z"));
  return isNumeric(type) ? Number(text) : text;
}

/** The rows of a statement of the server's `views.sql`, as objects. */
export async function view(name, parameters = [], signal) {
  let [columns, rows] = [[], []];
  for await (const event of events(`view/${name}`, { arguments: parameters.map(String) }, signal)) {
    if (event.error) throw failure(event.error);
    columns = event.columns ?? columns;
    rows = rows.concat(event.rows ?? []);
  }
  return rows.map((row) => Object.fromEntries(columns.map(({ name, type }, at) => [name, parse(row[at], type)])));
}
