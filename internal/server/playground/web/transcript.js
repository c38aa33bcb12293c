/** @import { Token } from "../types" */
import { el, percent, visibleText } from "./dom.js";

/** Shows a text as tokens, of which one is chosen by a click or by the arrow keys. */
export class Transcript {
  /** @type {Token[]} */
  tokens = [];
  chosen = -1;
  element = el("div", { className: "text", role: "listbox", ariaLabel: "Tokens", ariaOrientation: "horizontal" });

  /** @param {(index: number) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
    this.element.onkeydown = (event) => {
      const [before, after, last] = [this.chosen - 1, this.chosen + 1, this.tokens.length - 1];
      const to = { ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after, Home: 0, End: last }[
        event.key
      ];
      if (to === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      onChoose(Math.max(0, Math.min(to, last)));
      this.span(this.chosen)?.focus();
    };
  }

  /** @param {number} index */
  span(index) {
    return /** @type {HTMLElement | undefined} */ (this.element.children[index]);
  }

  clear() {
    this.tokens = [];
    this.chosen = -1;
    this.element.replaceChildren();
  }

  /** @param {Token} token */
  add(token) {
    const title = `${visibleText(token.text, token.token)}, ${percent(token.p)} by the model`;
    const text = token.output.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (c) => visibleText(c, 0));
    const span = el(
      "span",
      { role: "option", ariaSelected: "false", tabIndex: -1, title },
      text.replaceAll("\n", "↵\n"),
    );
    span.onclick = () => this.onChoose(token.index);
    span.style.setProperty("--surprise", String(Math.min(1, -Math.log2(token.p) / 8)));
    this.tokens.push(token);
    this.element.append(span);
  }

  /** @param {number} index */
  choose(index) {
    Object.assign(this.span(this.chosen) ?? {}, { ariaSelected: "false", tabIndex: -1 });
    this.chosen = index;
    Object.assign(this.span(index) ?? {}, { ariaSelected: "true", tabIndex: 0 });
  }
}
