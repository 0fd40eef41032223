// Background tasks: the list, and beside it the card of one.

import { all, get, path, post, put, remove } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, at, plural } from "../lib/format.js";
import { go } from "../lib/router.js";
import { may } from "../lib/session.js";
import { addressExplainer, cronFields } from "../ui/cron.js";
import { confirmDeletion } from "../ui/dialog.js";
import { checkbox, codeInput, editable, field, form, numberInput, row, select, textInput } from "../ui/fields.js";
import { headersGroup } from "../ui/lists.js";
import { live, paged } from "../ui/live.js";
import { actions, badge, button, card, empty, header, link, linkButton, muted, table, toast } from "../ui/parts.js";
import { LOAD_TYPES, isHeld, isOpen, pace, recentRuns, statusBadge, summary } from "../ui/runs.js";

export default async function tasks(page, id) {
  const isNew = page.path === "new/task";
  const [list, profiles] = await Promise.all([all("cron"), all("profiles")]);
  list.sort((one, other) => one.name.localeCompare(other.name));
  const add = (kind) => linkButton("New task", "new/task", { kind, icon: "plus", needs: "write" });
  const heading = header({ title: "Background tasks", about: "Each loads an address on a schedule." }, add("primary"));
  if (!list.length && !isNew && !id) {
    return [heading, card({}, empty("No tasks yet", "A task keeps a dictionary fresh from an address."))];
  }
  const task = isNew ? blank(page.query, profiles) : await get(path`cron/${id ?? list[0].id}`);
  const side = taskList(list, task.id);
  await side.ready;
  const panes = h("div.split", { class: (id || isNew) && "chosen" }, h("nav.card", { "aria-label": "Tasks" }, side));
  panes.append(taskCard(page, task, profiles, side.refresh));
  return [heading, panes];
}

function blank({ profile: profileId, url }, profiles) {
  const profile = profiles.find(({ id }) => id === profileId);
  return { name: profile?.name, profileId: profile?.id, code: profile?.code, url, cron: "0 6 * * *", retry: {} };
}

function resultBadge(run) {
  if (run.status === "succeeded") return badge("Loaded", "good");
  return run.error && !isHeld(run) && run.status !== "skipped" ? badge("Error", "bad") : statusBadge(run);
}

function taskList(list, chosen) {
  async function load() {
    const runs = await recentRuns(list.map((task) => task.id));
    return list.map((task) => [task, runs.get(task.id)?.[0]]);
  }
  const entry = ([task, run]) =>
    h(
      "a.choice",
      { href: `#/${path`tasks/${task.id}`}`, "aria-current": task.id === chosen && "true" },
      h("strong", task.name),
      task.paused ? badge("Paused") : run && resultBadge(run),
      h("small", task.code ?? task.profileId, run && [" · ", ago(run.scheduledAt)]),
    );
  const failing = ([, run]) => Number(Boolean(run?.error));
  return live(
    load,
    (rows) => (rows.length ? rows.toSorted((a, b) => failing(b) - failing(a)).map(entry) : empty("No tasks yet")),
    (rows) => pace(rows.map(([, run]) => run).filter(Boolean)),
  );
}

function taskCard(page, task, profiles, refreshList) {
  const saved = JSON.stringify(task);
  page.isUnsaved = () => JSON.stringify(task) !== saved;
  const name = textInput(task, "name", {
    class: "name-input",
    "aria-label": "Task name",
    placeholder: "Name this task",
    required: true,
    autofocus: !task.id,
    disabled: !may("write"),
  });
  const panels = { parameters: h("div.padded", parameters(task, profiles)), events: h("div") };
  const tabs = Object.entries({ parameters: "Parameters", events: "Events" }).map(([tab, label]) =>
    h(
      "button",
      { type: "button", value: tab, disabled: tab === "events" && !task.id, onclick: () => open(tab) },
      label,
    ),
  );

  function open(tab) {
    for (const [key, panel] of Object.entries(panels)) panel.hidden = key !== tab;
    for (const each of tabs) each.ariaPressed = each.value === tab;
    fill(panels.events, tab === "events" && events(task));
    page.remember({ tab: tab === "events" ? tab : null });
  }

  async function submit(intent) {
    const isChanged = !task.id || page.isUnsaved();
    if (!task.id) task.id = (await post("cron", task)).id;
    else if (isChanged) await put(path`cron/${task.id}`, task);
    const { id } = task;
    if (intent === "save") {
      toast("Task saved");
      return go(path`tasks/${id}`);
    }
    await post(path`jobs/${id}/runs`);
    toast(isChanged ? "Saved and started" : "Started");
    if (isChanged) return go(path`tasks/${id}?tab=events`);
    open("events");
    refreshList();
  }

  async function drop() {
    const run = () => remove(path`cron/${task.id}`);
    if (await confirmDeletion(`“${task.name}”`, "Its loads stop. Its dictionary stays.", run)) await go("tasks");
  }

  const buttons = actions(
    button("Save", { kind: "primary", type: "submit", value: "save", needs: "write" }),
    button("Run now", { icon: "play", type: "submit", value: "run", needs: "write" }),
    task.id && button("Delete", { kind: "danger", needs: "write" }, drop),
  );
  const element = form(
    submit,
    h("header.padded", linkButton("All tasks", "tasks", { kind: "quiet", icon: "left" }), name, standing(task)),
    h("div.tabs", tabs),
    Object.values(panels),
    h("footer", buttons),
  );
  element.addEventListener("invalid", () => open("parameters"), true);
  open(task.id && page.query.tab === "events" ? "events" : "parameters");
  return h("section.card.task", { "aria-label": "Task" }, element);
}

function standing({ id, paused, nextRunAt }) {
  const next = paused ? "Paused" : nextRunAt ? ["Next run ", ago(nextRunAt)] : "No further run";
  return id && h("p.muted", next, " · ", link("Open as a job", path`jobs/${id}`));
}

function parameters(task, profiles) {
  const address = addressExplainer(task);
  const choices = [["", "None: keep every column"], ...profiles.map(({ id, name }) => [id, name ?? id])];
  const url = textInput(task, "url", {
    required: true,
    placeholder: "https://example.org/rates-{date:yyyy-MM-dd}.csv",
  });
  const more = h(
    "details.more",
    h("summary", "More options"),
    h(
      "div.stack",
      row(
        field("Load type", select(task, "type", LOAD_TYPES)),
        field("Attempts", numberInput(task.retry, "attempts", { placeholder: "5" })),
        field("Alarm email", textInput(task, "alarmEmail")),
      ),
      headersGroup(task),
      checkbox("Paused", task, "paused"),
    ),
  );
  const code = codeInput(task, "code");
  const showProfileCode = () => (code.placeholder = profiles.find(({ id }) => id === task.profileId)?.code ?? "");
  showProfileCode();
  const fields = editable(
    row(field("Dictionary code", code), field("Dictionary title", textInput(task, "title"))),
    h(
      "div.stack.tight",
      field("Address", url, "It may hold a date, as {date:yyyy-MM-dd} or {date-1d:ddMMyy}."),
      address,
    ),
    cronFields("Period", task),
    field("Profile", select(task, "profileId", choices)),
    more,
  );
  fields.oninput = address.update;
  fields.onchange = showProfileCode;
  return fields;
}

function events(task) {
  function message(run) {
    const retry = isOpen(run) && run.error && run.nextAt && muted(" Next try ", ago(run.nextAt), ".");
    const rejected = !run.error && run.rows?.rejected > 0 && `; ${plural(run.rows.rejected, "row")} rejected`;
    return [summary(run), rejected, retry];
  }
  const columns = [
    ["Event", resultBadge],
    ["Message", message, "wide"],
    ["Time", (run) => link(at(run.finishedAt ?? run.scheduledAt), path`runs/${run.id}`), "corner"],
  ];
  return paged(
    (cursor) => get(path`jobs/${task.id}/runs`, { limit: 20, cursor }),
    (runs) => (runs.length ? table(columns, runs) : empty("No events yet", "Run now loads it at once.")),
    { every: pace },
  );
}
