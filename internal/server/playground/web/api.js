/** @import { Token } from "../types" */
import { find } from "./dom.js";

export class Refusal extends Error {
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
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(lost);
  if (response.ok) return response;
  if (response.status === 401 && !find("main", HTMLElement).hidden) leave();
  const body = await response.json().catch(() => null); // a proxy may answer in HTML
  throw new Refusal(body?.error?.message ?? `The server answered ${response.status}.`, response.status);
}

/** Leaves nothing of a tenant in the tab, when it signs out or its key stops working. */
export function leave() {
  sessionStorage.clear();
  location.reload();
}

/** @returns {never} */
function lost() {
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
 * Calls onToken as each arrives, and returns why the text ended.
 * @param {object} body
 * @param {(token: Token) => void} onToken
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
export async function trace(body, onToken, signal) {
  const response = await request("trace", { method: "POST", body: JSON.stringify(body), signal });
  const reader = (response.body ?? lost()).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", stop = ""; ; ) {
    const { value, done } = await reader.read().catch(lost);
    if (done) return stop || lost();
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
