// The tenant's settings, for admins.

import { get, patch } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { reload } from "../lib/router.js";
import { modal } from "../ui/dialog.js";
import { field, form, numberInput, row, secretField, textInput, zoneInput } from "../ui/fields.js";
import { actions, button, card, header, toast } from "../ui/parts.js";

export default async function settingsView(page) {
  const settings = await get("settings");
  const values = () => {
    const { timezone = "UTC", broker = null, ack = null, capacity = 10 } = settings;
    return { timezone, broker, ack, capacity };
  };
  const saved = JSON.stringify(values());
  page.isUnsaved = () => JSON.stringify(values()) !== saved;

  async function save() {
    await patch("settings", values());
    toast("Settings saved");
    await reload();
  }

  async function replaceSecret() {
    const body = h("p", "The present secret also signs for one more day, so that receivers have time to change.");
    const run = () => patch("settings", { signingSecret: null });
    const answer = await modal({ title: "Make a new signing secret?", body, confirm: "Make a new one", run });
    if (answer) secret.querySelector("input").value = answer.signingSecret;
  }

  const defaults = form(
    save,
    row(
      field("Time zone", zoneInput(settings, "timezone", "UTC"), "For new schedules that name none."),
      field("Wait for acknowledgement", numberInput(settings, "ack"), "Seconds, for jobs that do not say."),
      field("Calls at once", numberInput(settings, "capacity"), "To one host or queue."),
    ),
    field(
      "AMQP broker",
      textInput(settings, "broker", { placeholder: "amqps://user:password@host/vhost" }),
      "With none, queue steps go to SQS.",
    ),
    actions(button("Save", { kind: "primary", type: "submit" })),
  );
  const secret = secretField("Signing secret", settings.signingSecret, "Receivers check deliveries with it.", true);
  return [
    header({ title: "Settings", about: "They apply to the whole tenant." }),
    card({ title: "Defaults", padded: true }, defaults),
    card({ title: "Signing", padded: true }, secret, actions(button("Make a new secret", {}, replaceSecret))),
  ];
}
