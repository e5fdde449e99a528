// A trap's slices. Those beside the one on show are fetched ahead.

import { get } from "../../core/api.js";

export class Slices {
  #pictures = new Map();

  constructor(path, trap) {
    this.path = `${path}/slice`;
    this.trap = trap;
  }

  async picture({ channel, z, t }) {
    const picture = await this.#fetch(channel, z, t);
    for (const near of [z - 1, z + 1].filter((n) => n >= 0 && n < this.trap.slices)) {
      this.#fetch(channel, near, t).catch(() => {}); // it is reported if it is ever asked for
    }
    return picture;
  }

  close() {
    for (const picture of this.#pictures.values())
      picture.then(
        (bitmap) => bitmap.close(),
        () => {},
      );
  }

  #fetch(channel, z, t) {
    const query = { channel, z, t: channel === "gfp" ? undefined : t };
    const key = JSON.stringify(query);
    if (!this.#pictures.has(key)) {
      const picture = get(this.path, query).then(createImageBitmap);
      picture.catch(() => this.#pictures.delete(key));
      this.#pictures.set(key, picture);
    }
    return this.#pictures.get(key);
  }
}
