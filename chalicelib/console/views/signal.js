// The one thing that a trigger key can do.

import { field, form, row, textInput } from "../ui/fields.js";
import { actions, button, card, header } from "../ui/parts.js";
import { sendSignal, signalField } from "./job-starts.js";

export default function signalView() {
  const given = {};
  const fields = form(
    () => sendSignal(given.id.trim(), given.bizdate),
    row(field("Job id", textInput(given, "id", { required: true })), signalField(given)),
    actions(button("Send signal", { kind: "primary", type: "submit" })),
  );
  const about = "A trigger key tells a waiting job that its business date may run. It can read nothing.";
  return [header({ title: "Send a signal", about }), card({ padded: true }, fields)];
}
