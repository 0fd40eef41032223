// Choosing the file that a profile is tried on: dropped, picked, or fetched from an address.

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { attach } from "../lib/files.js";
import { size } from "../lib/format.js";
import { may } from "../lib/session.js";
import { modal } from "../ui/dialog.js";
import { field, textInput } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { actions, button, notice, titled } from "../ui/parts.js";

/** `onSample` gets `{name, url, post(address, fields)}`. */
export function samplePicker(onSample) {
  const input = h("input", { type: "file", hidden: true, onchange: () => take(input.files[0]) });
  const label = h(
    "div.sample",
    icon("upload"),
    titled("Drop a file here", "CSV, Excel, ODS, JSON, XML, DBF, Parquet or a zip of one"),
  );
  const problem = h("div.problem");
  let latest = 0;

  async function take(file) {
    if (!file) return;
    const ticket = ++latest;
    const before = [...label.children].filter((child) => !child.matches("progress"));
    const bar = h("progress", { "aria-label": `Uploading ${file.name}` });
    fill(problem);
    try {
      const send = await attach(file, (share) => {
        if (ticket !== latest) return;
        bar.value = share;
        fill(label, icon("upload"), titled(file.name, `${Math.floor(share * 100)}% of ${size(file.size)}`), bar);
      });
      if (ticket === latest) choose({ name: file.name, post: send }, size(file.size));
    } catch (error) {
      if (ticket !== latest) return;
      fill(label, before);
      fill(problem, notice("bad", error.message));
    }
    input.value = ""; // So that the same file, once corrected, can be picked again.
  }

  async function fromAddress() {
    const given = {};
    const body = field("Address", textInput(given, "url", { type: "url", required: true }));
    if (!(await modal({ title: "Fetch a file", body, confirm: "Fetch" }))) return;
    const { url } = given;
    const name = url.split(/[?#]/)[0].split("/").findLast(Boolean);
    latest++;
    choose({ name, url, post: (address, fields) => post(address, { ...fields, url }) }, url);
  }

  function choose(sample, detail) {
    fill(label, icon("file"), titled(sample.name, detail));
    zone.classList.add("filled");
    onSample(sample);
  }

  function drag(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover" && may("write"));
    if (event.type === "drop" && may("write")) take(event.dataTransfer.files[0]);
  }

  const buttons = actions(
    button("Choose a file", {}, () => input.click()),
    button("Use an address", { kind: "quiet" }, fromAddress),
  );
  const zone = h("div.dropzone", { ondragover: drag, ondragleave: drag, ondrop: drag }, label, buttons, input);
  return [zone, problem];
}
