// Makes the console's messages: notices in a page, passing toasts, and empty states.

import { h } from "../core/dom.js";

const TOAST_MS = 4000;
const BACK_AGAIN = "The daemon is answering again. Check whether your last action took effect.";

const withCommands = (text) =>
  text.split(/`(nemascope [^`]*)`/).map((part, index) => (index % 2 ? h("code", part) : part));

/** Shows the code under which the manual lists a fault. */
export const faultCode = (code) => code && h("small", "Code: ", h("code", code));

/** `problem` has a message and perhaps a remedy and a code, as the API's faults and errors do. */
export function notice(tone, { message, remedy, code }, ...more) {
  const text = h("div", [
    h("strong", message),
    remedy && h("p", withCommands(remedy)),
    tone === "bad" && faultCode(code),
  ]);
  return h("div.notice", { class: tone, role: tone === "bad" ? "alert" : "note" }, text, more);
}

export const emptyState = (title, hint, ...actions) =>
  h("div.vacant", h("strong", title), hint && h("p", hint), actions);

export function toast(message, tone = "good") {
  const element = notice(tone, { message });
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** It stays until it is dismissed, the page is left, or the outage that caused it is over. */
export function toastProblem(problem) {
  const dismiss = h("button", { type: "button", onclick: () => element.remove() }, "Dismiss");
  const element = notice("bad", problem, dismiss);
  document.getElementById("toasts").replaceChildren(element);
  if (!problem.code) reportError(problem);
  if (problem.code !== "no_answer") return;
  const replace = () => element.isConnected && toast(BACK_AGAIN, "warning");
  addEventListener("daemon-answered", replace, { once: true });
}
