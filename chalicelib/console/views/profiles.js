// The list of profiles.

import { all, path } from "../lib/api.js";
import { count } from "../lib/format.js";
import { searchable } from "../ui/live.js";
import { card, code, empty, header, link, linkButton, muted, table, titled } from "../ui/parts.js";

const COLUMNS = [
  ["Profile", ({ id, name, description }) => titled(link(name ?? id, path`profiles/${id}`), description), "wide"],
  ["Dictionary", (profile) => profile.code && code(profile.code)],
  ["Fields", ({ fields }) => (fields.length ? count(fields.length) : muted("all")), "numeric", "minor"],
  ["Forwards to", ({ target }) => muted(target ? addressOf(target) : "—"), "minor"],
];

const addressOf = ({ type, url, queue, exchange }) => (type === "http" ? url.split("/")[2] : queue || exchange);

export default async function profiles(page) {
  const list = await all("profiles");
  const words = ({ id, name, code }) => [id, name, code];
  return [
    header(
      { title: "Profiles", about: "How a file's columns become typed, checked records." },
      linkButton("New profile", "new/profile", { kind: "primary", icon: "plus", needs: "write" }),
    ),
    list.length
      ? searchable(page, "Search profiles", list, words, (found) => table(COLUMNS, found))
      : card({}, empty("No profiles yet", "Drop a file into a new one, and its fields are drafted for you.")),
  ];
}
