// The list of dictionaries.

import { all, path } from "../lib/api.js";
import { ago, count } from "../lib/format.js";
import { searchable } from "../ui/live.js";
import { card, empty, header, link, linkButton, muted, table, titled } from "../ui/parts.js";

const COLUMNS = [
  ["Dictionary", ({ code, title }) => titled(link(title ?? code, path`dictionaries/${code}`), title && code), "wide"],
  ["Records", ({ rows }) => count(rows), "numeric"],
  ["Version", ({ version }) => version, "numeric", "minor"],
  ["Changed", ({ updatedAt }) => ago(updatedAt)],
  ["Checked", ({ checkedAt }) => muted(ago(checkedAt)), "minor"],
];

export default async function dictionaries(page) {
  const list = await all("dictionaries");
  const words = ({ code, title }) => [code, title];
  return [
    header(
      { title: "Dictionaries", about: "Published reference data, with its versions." },
      linkButton("Load a file", "new/profile", { kind: "primary", icon: "upload", needs: "write" }),
    ),
    list.length
      ? searchable(page, "Search dictionaries", list, words, (found) => table(COLUMNS, found))
      : card({}, empty("No dictionaries yet", "Load a file to publish the first one.")),
  ];
}
