// The person's name, and the token where the daemon asks for one.

import { post, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { person, session, setPerson } from "../core/session.js";
import { button, card, field } from "./controls.js";
import { ask, textInput } from "./dialog.js";
import { notice } from "./messages.js";

/** The daemon judges the name first, since it goes with every later request. */
export async function adoptName(name) {
  await request("GET", "/session", { headers: { "Nemascope-Person": encodeURIComponent(name) } });
  setPerson(name);
}

export function askForName() {
  const name = textInput({ value: person(), required: true, maxlength: 100 });
  const signOut = async () => {
    await request("DELETE", "/session");
    location.reload();
  };
  return ask({
    title: "Who is at the console?",
    body: [
      h("p", "Your name goes on the record with what you do, and keeps your labels apart."),
      field("Name", name),
      session.tokens_required && button("Sign out", signOut),
    ],
    confirm: "Save",
    onConfirm: () => adoptName(name.value),
  });
}

export function signInForm() {
  const token = textInput({ type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const failure = h("div");
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const headers = { Authorization: `Bearer ${token.value.trim()}` };
      await post("/session", undefined, { headers });
      location.reload();
    } catch (error) {
      fill(failure, notice("bad", error));
    }
  };
  const form = h("form.stack", { onsubmit }, [
    h("p", "This daemon needs a token. Ask whoever looks after the rig for one."),
    field("Token", token),
    failure,
    h("button.primary", "Sign in"),
  ]);
  return h("div.narrow", card("Sign in", form));
}
