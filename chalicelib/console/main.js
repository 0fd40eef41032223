// Signing in, and the frame around every view.

import { get } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { keepTimesFresh } from "./lib/format.js";
import { route } from "./lib/router.js";
import { may, session, signIn, signOut, storedKey } from "./lib/session.js";
import { modal } from "./ui/dialog.js";
import { checkbox, field, form, textInput } from "./ui/fields.js";
import { icon } from "./ui/icons.js";
import { button, failure } from "./ui/parts.js";

const SECTIONS = [
  ["", "Overview", "overview", "read"],
  ["tasks", "Background tasks", "clock", "read"],
  ["profiles", "Profiles", "mapping", "read"],
  ["dictionaries", "Dictionaries", "book", "read"],
  ["jobs", "Jobs", "bolt", "read"],
  ["runs", "Runs", "list", "read"],
  ["graph", "Dependencies", "graph", "read"],
  ["keys", "Keys", "key", "admin"],
  ["settings", "Settings", "sliders", "admin"],
];

export async function start(linkedKey) {
  addEventListener("hashchange", () => location.hash.startsWith("#key=") && location.reload());
  try {
    const stored = storedKey();
    const [before, linked] = await Promise.all([stored, linkedKey].map((key) => key && identify(key)));
    if (linked && (!before || (await agreesToSwitch(before, linked)))) signIn(linkedKey, linked, true);
    else if (before) signIn(stored, before);
    else return askForKey(linkedKey || stored ? "That key is unknown or has been deleted." : null);
    showConsole();
  } catch (error) {
    document.body.replaceChildren(
      h(
        "main.gate",
        failure(error, () => start(linkedKey)),
      ),
    );
  }
}

async function identify(key) {
  if (!/^[ -~]+$/.test(key)) return null; // No header could carry it.
  try {
    return await get("keys/me", {}, { key });
  } catch (error) {
    if (error.status === 401) return null;
    throw error;
  }
}

// Or a stranger's link could have someone upload their files to the stranger's tenant.
function agreesToSwitch(before, linked) {
  const body = h("p", `You are signed in to “${before.tenant}”. This link signs you in to “${linked.tenant}”.`);
  return before.tenant === linked.tenant || modal({ title: "Switch tenant?", body, confirm: "Switch" });
}

function brand() {
  return h("a.brand", { href: "#/" }, h("img", { src: new URL("icon.svg", import.meta.url), alt: "" }), "Almanac");
}

function askForKey(problem) {
  const given = {};
  const input = textInput(given, "key", { type: "password", required: true, autocomplete: "current-password" });
  async function submit() {
    const key = given.key.trim();
    const identity = await identify(key);
    if (!identity) throw new Error("That key is unknown or has been deleted.");
    signIn(key, identity, Boolean(given.keep));
    showConsole();
  }
  const fields = form(
    submit,
    field("API key", input, "An admin makes one under Keys."),
    checkbox("Stay signed in on this device", given, "keep"),
    button("Sign in", { kind: "primary", type: "submit" }),
  );
  if (problem) fields.complain(problem);
  document.title = "Sign in · Almanac";
  document.body.replaceChildren(h("main.gate", brand(), h("section.card.padded.stack", h("h1", "Sign in"), fields)));
  input.focus();
}

function showConsole() {
  const main = h("main", { tabindex: -1 });
  const links = SECTIONS.map(([path, label, symbol, needs]) => {
    const target = may(needs) ? { href: `#/${path}` } : { role: "link", "aria-disabled": "true" };
    const title = may(needs) ? null : `Needs ${needs} access`;
    return h("a", { ...target, title, "data-section": path }, icon(symbol), label);
  });
  const { tenant, project, role } = session.identity;
  const side = h(
    "header.side",
    brand(),
    h("nav", { "aria-label": "Sections" }, links),
    h(
      "div.account",
      h("div", h("strong", project ? `${tenant} / ${project}` : tenant), h("small", `${role} key`)),
      h("a.button.quiet", { href: "docs", "aria-label": "API reference", title: "API reference" }, icon("code")),
      button("Sign out", { kind: "quiet", icon: "leave", bare: true }, signOut),
    ),
  );
  const skip = button("Skip to content", { kind: "skip" }, () => main.focus());
  document.body.replaceChildren(h("div.shell", skip, side, main), h("div.toasts", { "aria-live": "polite" }));
  keepTimesFresh();
  route(main, (section) => {
    for (const link of links) link.ariaCurrent = link.dataset.section === section ? "page" : null;
  });
}
