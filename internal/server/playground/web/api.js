/** @import { Token } from "../types" */
import { find } from "./dom.js";

export class HttpError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Paths are relative, so that the page works under a proxy's prefix.
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
  const headers = new Headers({ Authorization: `Bearer ${sessionStorage.getItem("key") ?? ""}` });
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(throwUnreachable);
  if (response.ok) return response;
  if (response.status === 401 && !find("main", HTMLElement).hidden) signOut();
  const body = await response.json().catch(() => null); // a proxy may answer in HTML
  throw new HttpError(body?.error?.message ?? `The server answered ${response.status}.`, response.status);
}

/** Clears all of a tenant's data from the tab. It also runs when the tenant's key stops working. */
export function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** @returns {never} */
function throwUnreachable() {
  throw new Error("The server cannot be reached. Is wasmsample serve still running?");
}

/**
 * @param {string} path
 * @param {string} method
 * @param {BodyInit} [body]
 */
export async function call(path, method = "GET", body = undefined) {
  return (await request(path, { method, body })).json();
}

/**
 * Streams a trace. Calls onToken for each token as it arrives, and returns why the text ended.
 * @param {object} body
 * @param {(token: Token) => void} onToken
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
export async function trace(body, onToken, signal) {
  const response = await request("trace", { method: "POST", body: JSON.stringify(body), signal });
  const reader = (response.body ?? throwUnreachable()).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", stop = ""; ; ) {
    const { value, done } = await reader.read().catch(throwUnreachable);
    if (done) return stop || throwUnreachable();
    const events = (rest + value).split("\n\n");
    rest = events.pop() ?? "";
    for (const text of events.filter((text) => text !== "data: [DONE]")) {
      const event = JSON.parse(text.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      if (event.stop) stop = event.stop;
      else onToken(event);
    }
  }
}
