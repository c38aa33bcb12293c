/** @import { Entry, Kind, Stage } from "../types" */
/** @import { Catalogue } from "./catalogue.js" */
import { examples, keyOf } from "./catalogue.js";
import { controls, jsonInput } from "./controls.js";
import { button, el, messageOf } from "./dom.js";

/** Edits one chain. */
export class Editor {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Entry | undefined} */
  dragged;
  /** @type {number | undefined} that of a stored chain, which is kept with it */
  seed;
  /** @type {boolean | undefined} */
  locked;
  fading = 0;
  list = el("ol", { className: "stages" });
  status = el("p", { className: "toast", role: "status" });
  adder = el("select", { className: "add", ariaLabel: "Stage to add" });
  loader = el("select", { className: "load", ariaLabel: "Chain to start from" });

  /**
   * @param {Catalogue} catalogue
   * @param {string} title
   * @param {{changed: () => void, keep: () => void}} owner
   */
  constructor(catalogue, title, owner) {
    this.catalogue = catalogue;
    this.changed = owner.changed;
    const picker = el("input", { type: "file", accept: ".wasm", multiple: true, hidden: true });
    picker.onchange = async () => {
      await this.upload([...(picker.files ?? [])]);
      picker.value = "";
    };
    const add = () => {
      const kind = catalogue.kinds.get(this.adder.value);
      if (kind) this.add(kind);
      else this.say("Choose a stage to add first.");
    };
    this.element = el(
      "section",
      { className: "card editor", ariaLabel: title },
      el("div", { className: "title" }, el("h2", {}, title), button("Copy or save", owner.keep, { className: "keep" })),
      el(
        "div",
        { className: "row" },
        this.loader,
        button("Load", () => this.load(), { className: "load" }),
      ),
      this.list,
      el("div", { className: "row" }, this.adder, button("Add", add, { className: "add" })),
      button("Drop a .wasm plugin here, or choose one", () => picker.click(), { className: "drop" }),
      picker,
      this.status,
    );
    this.listChoices();
  }

  /** @returns {Stage[]} a copy of those that are on */
  stages() {
    const on = structuredClone(this.entries.filter((entry) => !entry.off).map((entry) => entry.stage));
    for (const stage of on) if (Object.keys(stage.params ?? {}).length === 0) delete stage.params;
    return on;
  }

  /** @param {Entry[]} entries */
  replace(entries) {
    this.entries = structuredClone(entries);
    this.redraw();
  }

  listChoices() {
    const groups = Map.groupBy(this.catalogue.kinds.values(), (kind) => kind.group);
    const option = (/** @type {Kind} */ kind) =>
      el("option", { value: keyOf(kind.stage), title: kind.about }, kind.name);
    const stored = this.catalogue.chains.map(({ name }) => el("option", { value: name }, name));
    this.adder.replaceChildren(
      el("option", { value: "" }, "Add a stage…"),
      ...[...groups].map(([label, kinds]) => el("optgroup", { label }, ...kinds.map(option))),
    );
    this.loader.replaceChildren(
      el("option", { value: "" }, "Start from…"),
      el("optgroup", { label: "Examples" }, ...Object.keys(examples).map((name) => el("option", {}, name))),
      ...(stored.length > 0 ? [el("optgroup", { label: "Stored, at their latest revision" }, ...stored)] : []),
    );
  }

  /**
   * @param {string} text
   * @param {boolean} failed
   */
  say(text, failed = false) {
    Object.assign(this.status, { textContent: text, className: failed ? "toast error" : "toast" });
    clearTimeout(this.fading);
    if (text && !text.endsWith("…")) this.fading = setTimeout(() => this.say(""), failed ? 20000 : 4000);
  }

  async load() {
    const name = this.loader.value;
    if (!name) return this.say("Choose a chain to load first.");
    this.loader.value = "";
    try {
      const { stages, seed, locked, hidden } = Object.hasOwn(examples, name)
        ? { stages: examples[name] }
        : await this.catalogue.stored(name);
      this.seed = seed;
      this.locked = locked;
      this.replace(stages.map((stage) => ({ stage })));
      const secrets = hidden?.map((path) => path.split(".").pop()).join(", ");
      this.say(
        secrets ? `Loaded ${name} without its secrets. Enter them again: ${secrets}.` : `Loaded ${name}.`,
        !!secrets,
      );
    } catch (error) {
      this.say(messageOf(error), true);
    }
  }

  /** @param {File[]} files */
  async upload(files) {
    for (const file of files) {
      this.say(`Checking and compiling ${file.name}…`);
      try {
        const kind = await this.catalogue.upload(file);
        const uses = this.entries.filter(({ stage }) => keyOf(stage) === keyOf(kind.stage));
        for (const { stage } of uses) Object.assign(stage, kind.stage, { sha256: undefined }); // a pin would keep the old build
        if (uses.length > 0) this.redraw();
        else this.add(kind);
        this.say(`${file.name} is now the stage ${kind.name}.`);
      } catch (error) {
        return this.say(`${file.name}: ${messageOf(error)}`, true);
      }
    }
  }

  /**
   * A chain must end with its one selecting stage, so a new one switches the old off, and any other goes before.
   * @param {Kind} kind
   */
  add(kind) {
    const entry = this.catalogue.newEntry(kind);
    const selectors = this.entries.filter(({ stage }) => this.catalogue.kindOf(stage).selects);
    if (kind.selects) for (const old of selectors) old.off = true;
    const place = kind.selects || selectors.length === 0 ? this.entries.length : this.entries.indexOf(selectors[0]);
    const at = kind.masks ? 0 : place; // after a cut it may have nothing to allow
    this.entries.splice(at, 0, entry);
    this.redraw(at, "input");
  }

  /**
   * @param {Entry} entry
   * @param {number} place
   * @param {string} [focus]
   */
  move(entry, place, focus) {
    if (place < 0 || place >= this.entries.length) return;
    this.entries.splice(place, 0, ...this.entries.splice(this.entries.indexOf(entry), 1));
    this.redraw(place, focus);
    this.say(`${this.catalogue.kindOf(entry.stage).name} is now stage ${place + 1} of ${this.entries.length}.`);
  }

  /**
   * @param {number} place of the stage that gets the focus
   * @param {string} [selector] of the control in it
   */
  redraw(place = 0, selector = undefined) {
    this.list.replaceChildren(...this.entries.map((entry, i) => this.card(entry, i)));
    if (this.entries.length === 0) this.list.append(el("li", { className: "empty" }, "No stages. Add one below."));
    const control = selector && (this.list.children[place]?.querySelector(selector) ?? this.adder);
    if (control instanceof HTMLElement) control.focus();
    this.say("");
    this.changed();
  }

  /**
   * @param {Entry} entry
   * @param {number} place
   */
  card(entry, place) {
    const { name, about, schema } = this.catalogue.kindOf(entry.stage);
    const on = el("input", { type: "checkbox", checked: !entry.off, ariaLabel: `Use ${name}` });
    on.onchange = () => {
      entry.off = !on.checked;
      this.changed();
    };
    const mover = (/** @type {string} */ sign, /** @type {string} */ way, /** @type {number} */ to) =>
      button(sign, () => this.move(entry, to, `.${way}`), {
        className: `icon ${way}`,
        ariaLabel: `Move ${name} ${way}`,
        ariaDisabled: String(to < 0 || to >= this.entries.length),
      });
    const remove = () => {
      this.entries.splice(place, 1);
      this.redraw(Math.min(place, this.entries.length - 1), ".remove");
    };
    const head = el(
      "div",
      { className: "head", draggable: true },
      on,
      el("h3", { title: about }, name),
      entry.stage.wasm !== undefined && el("span", { className: "badge" }, "wasm"),
      mover("↑", "up", place - 1),
      mover("↓", "down", place + 1),
      button("×", remove, { className: "icon remove", ariaLabel: `Remove ${name}` }),
    );
    head.ondragstart = (event) => {
      this.dragged = entry;
      event.dataTransfer?.setData("text/plain", name);
    };
    head.ondragend = () => {
      this.dragged = undefined;
    };
    entry.stage.params ??= {};
    const body = schema ? controls(name, schema, entry.stage.params, this.changed) : [this.undeclared(entry.stage)];
    const card = el("li", {}, head, about !== "" && el("p", { className: "hint about" }, about), ...body);
    card.ondragover = (event) => this.dragged && event.preventDefault();
    card.ondrop = () => this.dragged && this.move(this.dragged, place);
    return card;
  }

  /** @param {Stage} stage one that declares no parameters, and so takes any */
  undeclared(stage) {
    const inputs = jsonInput(stage.params, (value) => {
      stage.params = /** @type {Record<string, unknown>} */ (value);
      this.changed();
    });
    return el("label", { className: "control" }, el("span", {}, "params"), ...inputs);
  }
}
