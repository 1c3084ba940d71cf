// Keeps JSON values in the browser's storage, under a prefix. If it is full or forbidden, work goes on without it.

/** @type {<T>(work: () => T) => T | undefined} */
function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export class BrowserStore {
  /** @param {string} prefix @param {"localStorage" | "sessionStorage"} storage */
  constructor(prefix, storage = "localStorage") {
    this.prefix = `verbicl:${prefix}:`;
    this.storage = storage;
  }

  /** @param {string | number} name @returns {Json} */
  get(name) {
    return attempt(() => JSON.parse(window[this.storage].getItem(this.prefix + name) ?? "null")) ?? null;
  }

  /** @param {string | number} name @param {unknown} value */
  put(name, value) {
    attempt(() => window[this.storage].setItem(this.prefix + name, JSON.stringify(value)));
  }

  /** @param {string | number} name */
  remove(name) {
    attempt(() => window[this.storage].removeItem(this.prefix + name));
  }

  /** @returns {[string, Json][]} */
  entries() {
    const keys = (attempt(() => Object.keys(window[this.storage])) ?? []).filter((key) => key.startsWith(this.prefix));
    const names = keys.map((key) => key.slice(this.prefix.length));
    return names.filter((name) => this.get(name)).map((name) => [name, this.get(name)]);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }
}
