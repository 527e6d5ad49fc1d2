// Keeps one request for dashboard.json waiting at the server, which answers after a second, or at
// once when the run ends.

import { asQuery } from "./choices.js";

const WAIT = { visible: 1, hidden: 10 };
const PATIENCE = 8;
const RETRY_MS = 1000;

export class Connection {
  #hear;
  #token = null;
  #current = null;

  /** `hear` is called with {data}, or {failure}, or {refused} if the token is not the server's. */
  constructor(hear) {
    this.#hear = hear;
  }

  logIn(token) {
    this.#token = token;
    this.askNow();
  }

  async askNow() {
    this.#current?.abort();
    const { signal } = (this.#current = new AbortController());
    let next = this.#ask(0, signal);
    while (true) {
      const outcome = await next;
      if (signal.aborted) return;
      next =
        outcome.data && !outcome.data.ending
          ? this.#ask(WAIT[document.visibilityState], signal)
          : new Promise((resolve) => setTimeout(resolve, RETRY_MS)).then(() => this.#ask(0, signal));
      // Apart from this loop, which an error in drawing must not end.
      queueMicrotask(() => this.#hear(outcome));
    }
  }

  async #ask(wait, dropped) {
    // Built from the origin, since fetch refuses an address that came with a login in it.
    const url = new URL(`dashboard.json?wait=${wait}&${asQuery()}`, location.origin + location.pathname);
    // With this header the server does not call up the browser's own login, which would stall us.
    const headers = { "X-Requested-With": "fetch" };
    if (this.#token) headers.Authorization = `Bearer ${this.#token}`;
    try {
      const signal = AbortSignal.any([dropped, AbortSignal.timeout(1000 * (wait + PATIENCE))]);
      const response = await fetch(url, { headers, signal });
      if (response.ok) return { data: await response.json() };
      if (response.status === 401) return { refused: true, tried: Boolean(this.#token) };
      return { failure: `The server answers ${response.status} ${response.statusText}.` };
    } catch {
      return { failure: "The server does not answer." };
    }
  }
}
