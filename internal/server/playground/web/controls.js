/** @import { Schema } from "../types" */
import { el } from "./dom.js";
import { isSecret } from "./secrets.js";

/**
 * The slider's range, for parameters whose schema gives no range or a very wide one. Any valid value can be typed.
 * @type {Record<string, [number, number]>}
 */
const usualRanges = {
  "adaptive_p.target": [0, 1],
  "dry.multiplier": [0, 5],
  "epsilon_cutoff.epsilon": [0, 0.1],
  "eta_cutoff.eta": [0, 0.1],
  "mirostat.eta": [0, 1],
  "mirostat.tau": [0, 10],
  "penalties.frequency": [-2, 2],
  "penalties.presence": [-2, 2],
  "penalties.repeat": [1, 2],
  "quadratic.factor": [0, 5],
  "temperature.t": [0, 3],
  "top_k.k": [0, 100],
  "top_n_sigma.n": [0, 5],
  "watermark.delta": [0.1, 10],
};

/** @typedef {(value: unknown) => void} Setter sets a parameter; undefined restores its default */

/**
 * @param {Schema} schema
 * @param {unknown} value
 * @param {Setter} set
 * @param {[number, number] | undefined} usualRange
 */
function numberInputs(schema, value, set, usualRange) {
  const isInteger = schema.type === "integer";
  const box = el("input", { type: "number", step: isInteger ? "1" : "any", value: String(value ?? "") });
  const [min, max] = usualRange ?? [schema.minimum, schema.maximum];
  if (min === undefined || max === undefined || (!usualRange && max - min > 100)) {
    box.oninput = () => set(box.value === "" ? undefined : box.valueAsNumber);
    return [box];
  }
  const step = isInteger ? 1 : 10 ** (Math.round(Math.log10(max - min || 1)) - 2);
  const slider = el("input", {
    type: "range",
    min: `${min}`,
    max: `${max}`,
    step: `${step}`,
    value: `${value ?? min}`,
  });
  slider.oninput = () => {
    box.value = slider.value;
    set(slider.valueAsNumber);
  };
  box.oninput = () => {
    slider.value = box.value || String(schema.default ?? min);
    set(box.value === "" ? undefined : box.valueAsNumber);
  };
  return [slider, box];
}

/**
 * @param {unknown} value
 * @param {Setter} set
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 */
export function jsonInput(value, set, box = el("textarea", { rows: 1 })) {
  Object.assign(box, { spellcheck: false, placeholder: "JSON", value: JSON.stringify(value) ?? "" });
  const problem = el("small", { className: "error", role: "alert" });
  box.oninput = () => {
    try {
      const parsed = box.value.trim() ? JSON.parse(box.value) : undefined;
      problem.textContent = "";
      set(parsed);
    } catch {
      problem.textContent = 'This is not JSON yet, so the last valid value is used. A list looks like ["a", "b"].';
    }
    box.ariaInvalid = String(problem.textContent !== "");
  };
  return [box, problem];
}

/**
 * @param {unknown} value
 * @param {Setter} set
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 */
function textInput(value, set, box) {
  return [Object.assign(box, { value: value ?? "", spellcheck: false, oninput: () => set(box.value || undefined) })];
}

/**
 * @param {Schema} schema
 * @param {unknown} value
 * @param {Setter} set
 */
function secretInput(schema, value, set) {
  const box = el("input", { type: "password", autocomplete: "off" });
  return schema.type === "string" ? textInput(value, set, box) : jsonInput(value, set, box);
}

/**
 * @param {Schema} schema
 * @param {unknown} value
 * @param {Setter} set
 * @param {[number, number] | undefined} usualRange
 * @returns {HTMLElement[]}
 */
function plainInputs(schema, value, set, usualRange) {
  if (schema.enum) {
    const choices = schema.enum;
    const menu = el(
      "select",
      {},
      ...choices.map((c) => el("option", {}, typeof c === "string" ? c : JSON.stringify(c))),
    );
    menu.selectedIndex = choices.indexOf(value);
    menu.onchange = () => set(choices[menu.selectedIndex]);
    return [menu];
  }
  if (schema.type === "boolean") {
    const box = el("input", { type: "checkbox", checked: value === true });
    box.onchange = () => set(box.checked);
    return [box];
  }
  if (schema.type === "string") return textInput(value, set, el("textarea", { rows: 1 }));
  const isNumber = schema.type === "number" || schema.type === "integer";
  return isNumber ? numberInputs(schema, value, set, usualRange) : jsonInput(value, set);
}

/**
 * Makes a control for each parameter. Parameters that few people change are folded away.
 * @param {string} stage
 * @param {Schema} schema
 * @param {Record<string, unknown>} params the stage's values, which the controls edit in place
 * @param {() => void} changed called after each edit
 */
export function controls(stage, schema, params, changed) {
  const shown = el("div", { className: "controls" });
  const folded = el("div", { className: "controls" });
  const properties = Object.entries(schema.properties ?? {});
  for (const [i, [name, property]] of properties.entries()) {
    const usualRange = usualRanges[`${stage}.${name}`];
    const required = schema.required?.includes(name) ?? false;
    const given = Object.hasOwn(params, name) ? params[name] : undefined;
    /** @type {Setter} */
    const set = (value) => {
      if (value === undefined) delete params[name];
      else params[name] = value;
      changed();
    };
    const elements = (isSecret(schema, name) ? secretInput : plainInputs)(
      property,
      given ?? property.default,
      set,
      usualRange,
    );
    for (const input of elements.filter((input) => !input.role)) input.ariaLabel = `${stage} ${name}`;
    const row = el(
      "label",
      { className: "control", title: property.description ?? "" },
      el("span", {}, name),
      ...elements,
    );
    const differsFromDefault = given !== undefined && JSON.stringify(given) !== JSON.stringify(property.default);
    (i === 0 || required || usualRange || differsFromDefault ? shown : folded).append(row);
  }
  const foldedNames = [...folded.children].map((row) => row.firstChild?.textContent).join(", ");
  return foldedNames ? [shown, el("details", {}, el("summary", {}, foldedNames), folded)] : [shown];
}
