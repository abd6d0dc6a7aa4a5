import { logIn } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { report } from "../lib/widgets.js";

export function loginPage() {
  const farewell = sessionStorage.farewell;
  delete sessionStorage.farewell;
  const problem = h("div.problem", farewell ? report({ severity: "NOTICE", message: farewell }) : null);
  const name = { required: true, value: "oribi", autocapitalize: "off", spellcheck: "false" };
  const user = h("input", { ...name, autocomplete: "username" });
  const password = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const database = h("input", name);
  const submit = h("button.primary", "Log in");

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await logIn(user.value, password.value, database.value);
    } catch (error) {
      update(problem, report(error));
      submit.disabled = false;
      password.select();
    }
  }

  document.title = "Log in · Oribi";
  return h(
    "main.login",
    h("img", { src: "icon.svg", alt: "" }),
    h("h1", "Log in to Oribi"),
    h("p", "Use the role and password that you give psql."),
    h(
      "form.card",
      { onsubmit },
      h("label", "Role", user),
      h("label", "Password", password),
      h("label", "Database", database),
      problem,
      submit,
    ),
  );
}
