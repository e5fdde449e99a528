// What the console tells people: in place, in passing, or where there is nothing to show.

import { h } from "../core/dom.js";

const TOAST_MS = 4000;

const withCommands = (text) =>
  text.split(/`(nemascope [^`]*)`/).map((part, index) => (index % 2 ? h("code", part) : part));

/** `problem` has a message and perhaps a remedy, as the API's faults and errors do. */
export function notice(tone, { message, remedy }, ...more) {
  const text = h("div", h("strong", message), remedy && h("p", withCommands(remedy)));
  return h("div.notice", { class: tone, role: tone === "bad" ? "alert" : "note" }, text, more);
}

export const emptyState = (title, hint, ...actions) =>
  h("div.vacant", h("strong", title), hint && h("p", hint), actions);

export function toast(message) {
  const element = notice("good", { message });
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** It stays until it is dismissed, or the page is left. */
export function toastProblem(problem) {
  const dismiss = h("button", { type: "button", onclick: () => element.remove() }, "Dismiss");
  const element = notice("bad", problem, dismiss);
  document.getElementById("toasts").replaceChildren(element);
  if (!problem.code) reportError(problem);
}
