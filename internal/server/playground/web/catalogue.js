/** @import { Entry, Kind, Manifest, Session, Stage, Upload } from "../types" */
import { call } from "./api.js";

/**
 * Values with which a new stage does something, where its schema requires one or its default does nothing.
 * @type {Record<string, Record<string, unknown>>}
 */
const openings = {
  adaptive_p: { target: 0.5 },
  ban_phrases: { phrases: ["testament to"] },
  dry: { multiplier: 0.8 },
  epsilon_cutoff: { epsilon: 0.003 },
  eta_cutoff: { eta: 0.003 },
  grammar: { regex: "[A-Za-z ,.]+" },
  logit_bias: { bias: { 0: -5 } },
  min_tokens: { n: 16 },
  no_repeat_ngram: { n: 3 },
  penalties: { repeat: 1.1 },
  quadratic: { factor: 0.3 },
  tail_free: { z: 0.95 },
  thinking_budget: { tokens: 32 },
  top_n_sigma: { n: 1 },
  typical: { p: 0.9 },
  xtc: { probability: 0.5 },
};

/** @type {Record<string, Stage[]>} */
export const examples = {
  Default: ["top_k", "top_p", "min_p", "temperature", "dist"].map((native) => ({ native })),
  Creative: [
    { native: "min_p" },
    { wasm: "xtc", params: { probability: 0.5 } },
    { native: "temperature" },
    { native: "dist" },
  ],
  Mirostat: [{ native: "temperature" }, { native: "mirostat" }],
  Greedy: [{ native: "greedy" }],
};

/**
 * The same for a stage whether or not it is pinned.
 * @param {Stage} stage
 */
export function keyOf(stage) {
  return stage.native ?? `wasm ${stage.wasm?.replace(/^bundled:|@.*/g, "")}`;
}

/** The stages and the stored chains that the caller can use. */
export class Catalogue {
  /** @type {Map<string, Kind>} */
  kinds = new Map();
  /** @type {{name: string, traffic: {revision: number}[] | null}[]} */
  chains = [];
  onChange = () => {};

  /** @param {Session} session */
  constructor(session) {
    this.canManage = session.scopes.includes("manage");
    for (const { name, selects, native, bundled, params: schema } of session.data) {
      const common = { name, selects, schema, about: schema.description ?? "" };
      // Guidance needs a second sequence, which a server does not decode.
      if (native && name !== "guidance") this.add({ ...common, stage: { native: name }, group: "Native" });
      if (bundled) this.add({ ...common, stage: { wasm: name }, group: "Bundled Wasm" });
    }
  }

  /** @param {Kind} kind */
  add(kind) {
    this.kinds.set(keyOf(kind.stage), kind);
    return kind;
  }

  /** @param {Upload} upload */
  addUpload({ name, about, sha256 }) {
    const { selects = false, description = "", params: schema } = about;
    const stage = { wasm: `upload:${name}` };
    const file = this.kinds.get(keyOf(stage))?.file;
    return this.add({ stage, name, group: "Uploaded", selects, about: description, schema, sha256, file });
  }

  async refresh() {
    if (!this.canManage) return;
    const [plugins, chains] = await Promise.all([call("plugins"), call("chains")]);
    for (const upload of (plugins.data ?? []).reverse()) this.addUpload(upload); // so the latest stays
    this.chains = chains.data ?? [];
    this.onChange();
  }

  /** @param {File} file */
  async upload(file) {
    if (!this.canManage) throw new Error("Uploading a plugin needs a key with the scope manage.");
    if (file.size > 16 << 20) throw new Error("It is over the limit of 16 MiB.");
    const plain = file.name.toLowerCase().replace(/\.wasm$/, "");
    const name = plain.replace(/[^a-z0-9_.-]+/g, "-").replace(/^[_.-]+/, "") || "plugin";
    const kind = this.addUpload(await call(`plugins/${name.slice(0, 63)}`, "PUT", file));
    kind.file = file.name;
    this.onChange();
    return kind;
  }

  /**
   * @param {string} name
   * @returns {Promise<Manifest>} that of its latest revision
   */
  async stored(name) {
    /** @type {{revisions: {revision: number}[]}} */
    const { revisions } = await call(`chains/${name}`);
    const latest = Math.max(...revisions.map(({ revision }) => revision));
    return (await call(`chains/${name}/revisions/${latest}`)).manifest;
  }

  /**
   * @param {Stage} stage
   * @returns {Kind}
   */
  kindOf(stage) {
    return this.kinds.get(keyOf(stage)) ?? { stage, name: keyOf(stage), group: "", selects: false, about: "" };
  }

  /**
   * @param {Kind} kind
   * @returns {Entry}
   */
  newEntry(kind) {
    const opening = kind.group === "Uploaded" ? {} : openings[kind.name];
    return { stage: { ...kind.stage, params: structuredClone(opening ?? {}) } };
  }
}
