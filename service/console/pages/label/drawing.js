// One labeller's class and polygon for one trap: its edits, their undoing, and saving as it goes.

import { put, request } from "../../core/api.js";
import { person } from "../../core/session.js";

const RETRY_MS = 2000;

/** The index at which a new point lengthens the closed outline least. */
function cheapestPlace(points, { x, y }) {
  const detours = points.map((from, index) => {
    const to = points[(index + 1) % points.length];
    const direct = Math.hypot(to.x - from.x, to.y - from.y);
    return Math.hypot(x - from.x, y - from.y) + Math.hypot(to.x - x, to.y - y) - direct;
  });
  return detours.indexOf(Math.min(...detours)) + 1;
}

export class Drawing {
  /** "unlabelled", "saving", "draft", "finished" or "unsaved". */
  status;
  problem = null;
  onChange = () => {};
  #past = [];
  #future = [];
  #saving = Promise.resolve();
  #saves = 0;

  /** `state` is { trap_class, points, open }. While open, new points follow the last one. */
  constructor(path, state, status) {
    Object.assign(this, { path: `${path}/label`, state, status });
    // Fixed now, so that a late save is never filed under the next person's name.
    this.headers = { "Nemascope-Person": encodeURIComponent(person()) };
  }

  get body() {
    const { trap_class, points } = this.state;
    return { trap_class, points: trap_class === "full" ? points : [] };
  }

  get isWhole() {
    return this.state.trap_class !== "full" || this.state.points.length >= 3;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  change(changes) {
    this.#past.push(this.state);
    this.#future = [];
    this.#become({ ...this.state, ...changes });
  }

  add(point) {
    const { points } = this.state;
    const open = this.state.open || points.length < 3;
    const index = open ? points.length : cheapestPlace(points, point);
    this.change({ trap_class: "full", points: points.toSpliced(index, 0, point), open });
  }

  move(index, point) {
    this.change({ points: this.state.points.with(index, point) });
  }

  remove(indices) {
    this.change({ points: this.state.points.filter((_, index) => !indices.includes(index)) });
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  /** Only a finished label is learnt from. Throws if it could not be saved. */
  async finish() {
    await this.#save(false);
    if (this.problem) throw this.problem;
  }

  async discard() {
    this.#saves += 1;
    await this.#saving;
    await request("DELETE", this.path, { headers: this.headers });
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.#become(from.pop());
  }

  #become(state) {
    this.state = state;
    this.#save(true);
  }

  /** One at a time and in order, skipping any that a later edit has replaced. */
  #save(draft) {
    const turn = ++this.#saves;
    const send = async () => {
      if (turn !== this.#saves) return;
      try {
        await put(this.path, { ...this.body, draft }, { headers: this.headers });
        if (turn === this.#saves) this.#report(draft ? "draft" : "finished", null);
      } catch (error) {
        this.#report("unsaved", error);
        const retry = () => turn === this.#saves && this.#save(draft);
        if (error.status === 0 || error.status >= 500) setTimeout(retry, RETRY_MS);
      }
    };
    this.#report(this.problem ? "unsaved" : "saving", this.problem);
    return (this.#saving = this.#saving.then(send));
  }

  #report(status, problem) {
    Object.assign(this, { status, problem });
    this.onChange();
  }
}
