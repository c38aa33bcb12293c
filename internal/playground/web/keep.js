/** @import { Stage } from "../types" */
/** @import { Catalogue } from "./catalogue.js" */
import { call } from "./api.js";
import { find, messageOf } from "./dom.js";

const dialog = find("#export", HTMLDialogElement);
const text = find("#manifest", HTMLTextAreaElement);
const status = find("#export-status", HTMLElement);
const form = find("#save", HTMLFormElement);

/**
 * JSON is YAML too. Only words that YAML cannot take for anything else lose their quotes.
 * @param {unknown} value
 * @returns {string}
 */
function flow(value) {
  if (Array.isArray(value)) return `[${value.map(flow).join(", ")}]`;
  if (value !== null && typeof value === "object") {
    const pairs = Object.entries(value).map(([key, item]) => `${flow(key)}: ${flow(item)}`);
    return `{${pairs.join(", ")}}`;
  }
  const isWord = typeof value === "string" && /^(\.\/|(?!true$|false$|null$)[a-z])[\w.-]*$/.test(value);
  return isWord ? value : JSON.stringify(value);
}

/**
 * Outside a server an upload is a file, and a bundled plugin has no pin.
 * @param {Stage} stage
 */
function portable(stage) {
  const [, scheme, name] = stage.wasm?.match(/^(upload|bundled):([^@]*)/) ?? [];
  if (scheme === "bundled") return { ...stage, wasm: name, sha256: undefined };
  return scheme ? { ...stage, wasm: `./${name}.wasm` } : stage;
}

/** @param {Stage[]} stages */
function manifestOf(stages) {
  const items = stages.map((stage) => {
    const keys = Object.entries(portable(stage)).filter(([, value]) => value !== undefined);
    return `  - ${keys.map(([key, value]) => `${key}: ${flow(value)}`).join("\n    ")}\n`;
  });
  return `version: 1\nstages:\n${items.join("")}`;
}

/** @param {() => Promise<string>} work */
async function report(work) {
  Object.assign(status, { className: "hint", textContent: "Working…" });
  try {
    status.textContent = await work();
  } catch (error) {
    Object.assign(status, { className: "error", textContent: messageOf(error) });
  }
}

/**
 * Opens the dialog that copies a chain, or saves it.
 * @param {Catalogue} catalogue
 * @param {Stage[]} stages
 */
export function keep(catalogue, stages) {
  text.value = manifestOf(stages);
  form.hidden = !catalogue.canManage;
  Object.assign(status, {
    className: "hint",
    textContent: form.hidden ? "Saving needs a key with the scope manage." : "",
  });
  form.onsubmit = (event) => {
    event.preventDefault();
    const name = find("#chain-name", HTMLInputElement).value;
    const activate = find("#activate", HTMLInputElement).checked;
    report(async () => {
      const { revision } = await call(
        `chains/${name}/revisions?activate=${activate}`,
        "POST",
        JSON.stringify({ stages }),
      );
      await catalogue.refresh();
      return `Saved as revision ${revision}. A request gets it with "sampler": "${activate ? name : `${name}@${revision}`}".`;
    });
  };
  dialog.showModal();
}

find("#close", HTMLElement).onclick = () => dialog.close();
find("#copy", HTMLElement).onclick = () =>
  report(async () => {
    text.select();
    try {
      await navigator.clipboard.writeText(text.value);
      return "Copied.";
    } catch {
      return "This page may not use the clipboard. The manifest is selected, for you to copy."; // as on plain HTTP
    }
  });
