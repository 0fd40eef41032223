// One dictionary: its heading and tabs, its versions and its loads.

import { get, path, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, at, count, plural } from "../lib/format.js";
import { go } from "../lib/router.js";
import { modal } from "../ui/dialog.js";
import { paged } from "../ui/live.js";
import {
  actions,
  badge,
  button,
  card,
  code,
  empty,
  header,
  link,
  linkButton,
  muted,
  notice,
  table,
  tabs,
  titled,
} from "../ui/parts.js";
import { changesOf, isHeld, jobsById, publishButton, runList, plainly } from "../ui/runs.js";
import { diff } from "./dictionary-diff.js";
import { records } from "./dictionary-records.js";

export default async function dictionaryView(page, name, tab = "records") {
  const base = path`dictionaries/${name}`;
  const dictionary = await get(base);
  const { title, version, rows, updatedAt, profileId, deliveries } = dictionary;
  const about = [title && [code(name), " · "], `${plural(rows, "record")} · changed `, ago(updatedAt)];
  const labels = { Records: "", Versions: "/versions", Changes: "/diff", Loads: "/loads" };
  return [
    header(
      { title: title ?? name, about, back: ["Dictionaries", "dictionaries"], beside: badge(`Version ${version}`) },
      deliveries.length > 0 && button("Send again", { needs: "write" }, () => resend(base)),
      profileId && linkButton("Profile", path`profiles/${profileId}`, { icon: "mapping" }),
    ),
    heldNotice(name),
    tabs(
      Object.entries(labels).map(([label, ending]) => [label, base + ending]),
      page.path,
    ),
    await { records, versions, diff, loads: loadList }[tab](page, dictionary, base),
  ];
}

/** Finding the last load can take a while, so the records do not wait for it. */
function heldNotice(code) {
  const element = h("div", { hidden: true });
  function show(content) {
    fill(element, content).hidden = !content;
  }
  get("now", { code, limit: 1 }).then(
    ({ items: [run] }) => show(run && isHeld(run) && offer(run)),
    (error) => show(notice("warn", `Whether a version is held back is not known. ${error.message}`)),
  );
  return element;
}

function offer(run) {
  const to = path`runs/${run.id}`;
  const message = `${plainly(run.error)} Its changes: ${changesOf(run.changes)}.`;
  return notice(
    "warn",
    message,
    linkButton("See the run", to),
    publishButton(run, () => go(to)),
  );
}

/** Ask, start a run, and go to it. */
async function startRun(question, address, body) {
  const run = await modal({ ...question, body: h("p", question.body), run: () => post(address, body) });
  if (run) await go(path`runs/${run.id}`);
}

function resend(base) {
  const body = "The target gets every record of the current version.";
  return startRun({ title: "Send it again?", body, confirm: "Send" }, `${base}/resend`);
}

function versions(page, dictionary, base) {
  function rollBack({ version }) {
    const body = `Its records are published as version ${dictionary.version + 1}, and forwarded. No version is lost.`;
    const question = { title: `Roll back to version ${version}?`, body, confirm: "Roll back" };
    return startRun(question, `${base}/rollback`, { version });
  }
  const name = ({ version, rollbackOf }) =>
    titled(
      [
        link(`Version ${version}`, `${base}?version=${version}`),
        " ",
        version === dictionary.version && badge("Current", "good"),
      ],
      rollbackOf && `Rollback to version ${rollbackOf}`,
    );
  const tools = (entry) =>
    entry.version !== dictionary.version &&
    actions(
      button("Roll back", { needs: "write", "aria-label": `Roll back to version ${entry.version}` }, () =>
        rollBack(entry),
      ),
    );
  const columns = [
    ["Version", name],
    ["Changes", (entry) => link(changesOf(entry), `${base}/diff?to=${entry.version}`), "wide"],
    ["Records", ({ rows }) => count(rows), "numeric", "minor"],
    ["Published", ({ createdAt }) => muted(at(createdAt)), "minor"],
    ["", tools, "corner"],
  ];
  const list = paged(
    (cursor) => get(`${base}/versions`, { limit: 50, cursor }),
    (items) => table(columns, items),
  );
  return [card({}, list), dictionary.deliveries.length > 0 && deliveryCard(dictionary)];
}

function deliveryCard({ deliveries, version: current }) {
  const has = ({ version }) => badge(version ? `Version ${version}` : "Nothing", version === current ? "good" : "warn");
  const columns = [
    ["Target", ({ target }) => target, "wide"],
    ["Has", has],
    ["Last tried", ({ triedAt }) => muted(ago(triedAt)), "minor"],
  ];
  return card({ title: "Forwarded to" }, table(columns, deliveries));
}

async function loadList(page, { code }) {
  return card(
    {},
    runList("now", { code }, await jobsById(), () => empty("No recent loads", "Runs are kept for 30 days.")),
  );
}
