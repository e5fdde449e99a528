// Who is at the console, and what this browser remembers across a reload.

export const session = { role: "operator", tokens_required: false };
export const mayChange = () => session.role === "operator";

/** The name that goes into journals and keeps labellers apart. */
export const person = () => localStorage.getItem("nemascope.person") ?? "";

export function setPerson(name) {
  localStorage.setItem("nemascope.person", name.trim().replace(/\s+/g, " "));
  dispatchEvent(new Event("person-changed"));
}

/** For this tab only. */
export const recall = (name) => JSON.parse(sessionStorage.getItem(`nemascope.${name}`));

export function remember(name, value) {
  sessionStorage.setItem(`nemascope.${name}`, JSON.stringify(value));
}
