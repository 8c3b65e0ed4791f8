// Typing a goal for the planner.

import { action, onControlEnter } from "../actions.js";
import { command } from "../api.js";
import { h } from "../dom.js";
import { forget, kept } from "../drafts.js";

export function goalForm() {
  const goal = kept("goal text", h("textarea", { rows: 2, "aria-label": "A goal", placeholder: "A goal, such as: let users log in and out" }));
  const [tdd, spec] = ["tdd", "spec"].map((name) => kept(`option ${name}`, h("input", { type: "checkbox" }), false));
  const send = action("Draft a plan", {}, async () => {
    const { task } = await command("plan", { goal: goal.value, tdd: tdd.checked, spec: spec.checked, detach: true });
    forget("goal ");
    goal.value = "";
    return `The planner is drafting ${task.id}. Its plan comes to the inbox.`;
  });
  const form = h("fieldset", goal, h("div.actions", send, h("label", tdd, " Tests first"), h("label", spec, " Specify each task")));
  onControlEnter(form, () => send);
  return form;
}
