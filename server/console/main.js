// The frame of the console, and the choice of page by the address's fragment.

import { account, chooseDatabase, logOut, view } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { empty, iconButton } from "./lib/widgets.js";
import { loginPage } from "./pages/login.js";
import { queriesPage } from "./pages/queries.js";
import { queryPage } from "./pages/query.js";
import { sqlPage } from "./pages/sql.js";
import { systemPage } from "./pages/system.js";
import { tablePage } from "./pages/table.js";
import { tablesPage } from "./pages/tables.js";

// A page is a function of `{ id, signal }` that gives its element. The signal tells it when it is left.
const SECTIONS = [
  { path: "queries", title: "Queries", key: "q", page: queriesPage, detail: queryPage },
  { path: "sql", title: "SQL", key: "s", page: sqlPage },
  { path: "tables", title: "Tables", key: "t", page: tablesPage, detail: tablePage },
  { path: "system", title: "System", key: "y", page: systemPage },
];

const main = h("main", { tabindex: -1 });
const links = SECTIONS.map(({ path, title, key }) =>
  h("a", { href: `#/${path}` }, icon(path), h("span", title), h("kbd", { "aria-hidden": "true" }, `g ${key}`)),
);
let leaving = new AbortController();

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [, path, id] = location.hash.split("/");
  const section = SECTIONS.find((section) => section.path === (path || "queries"));
  const page = id ? /^\d{1,18}$/.test(id) && section?.detail : section?.page;
  links.forEach((link, index) => (link.ariaCurrent = SECTIONS[index] === section ? "page" : null));
  document.title = `${section?.title ?? "Not found"} · Oribi`;
  main.replaceChildren(page ? page({ id, signal: leaving.signal }) : empty("search", "There is no such page"));
  main.scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.theme ?? system) === "dark" ? "light" : "dark";
  if (theme === system) delete localStorage.theme;
  else localStorage.theme = theme;
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.theme ?? "";
}

function sidebar() {
  const version = h("span.version");
  const option = (name) => h("option", { value: name, selected: name === account.database }, name);
  const onchange = ({ target }) => {
    chooseDatabase(target.value);
    route();
  };
  const databases = h("select", { onchange }, option(account.database));
  const describe = ([server]) => {
    version.textContent = server.version;
    databases.replaceChildren(...(server.databases ?? []).map(option));
  };
  // The page says what is wrong if the server does not answer.
  view("server").then(describe, () => {});
  return h(
    "aside.sidebar",
    h("a.brand", { href: "#/queries" }, h("img", { src: "icon.svg", alt: "" }), h("strong", "Oribi"), version),
    h("nav", { "aria-label": "Sections" }, links),
    h("label.database", h("span", "Database"), databases, icon("down")),
    h(
      "div.account",
      h("span.avatar", { "aria-hidden": "true" }, [...account.user][0]),
      h("span.user", { title: account.user }, account.user),
      iconButton("theme", "Switch between light and dark", toggleTheme),
      iconButton("logout", "Log out", logOut),
    ),
  );
}

function followShortcuts() {
  let previous;
  addEventListener("keydown", (event) => {
    if (event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const section = previous === "g" && SECTIONS.find(({ key }) => key === event.key);
    const search = event.key === "/" && main.querySelector("input[type=search]");
    previous = event.key;
    if (section) location.hash = `#/${section.path}`;
    if (search) search.focus();
    if (section || search) event.preventDefault();
  });
}

applyTheme();
if (account) {
  document.body.replaceChildren(h("div.shell", sidebar(), main));
  addEventListener("hashchange", route);
  followShortcuts();
  route();
} else {
  document.body.replaceChildren(loginPage());
}
