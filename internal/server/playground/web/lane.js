/** @import { Manifest, Question, Stage, Token } from "../types" */
/** @import { Catalogue } from "./catalogue.js" */
import { trace } from "./api.js";
import { el, messageOf, spell } from "./dom.js";
import { Editor } from "./editor.js";
import { picture } from "./picture.js";
import { Transcript } from "./transcript.js";

const leaders = 8;
// Dragging a slider in two lanes then stays within a tenant's default rate.
const pauseBetweenTraces = 120;

/** One chain, the text that it wrote, and the picture of one token. */
export class Lane {
  /** @type {{question: Question, stages: string} | undefined} what wrote the text */
  origin;
  retracing = false;
  /** Counts what makes a picture that is on its way out of date. */
  version = 0;
  status = el("p", { className: "hint status", role: "status" });
  failure = el("p", { className: "error failure", role: "alert" });
  heading = el("h2", {}, "Stage by stage");
  verdict = el("p", { className: "verdict", role: "status" });
  canvas = el("div", {
    className: "picture",
    role: "region",
    ariaLabel: "Probabilities after each stage",
    tabIndex: 0,
  });

  /**
   * @param {Catalogue} catalogue
   * @param {string} title
   * @param {{changed: () => void, keep: (manifest: Manifest) => void}} page
   */
  constructor(catalogue, title, page) {
    this.transcript = new Transcript((index) => this.choose(index));
    this.editor = new Editor(catalogue, title, {
      changed: () => {
        page.changed();
        this.failure.textContent = "";
        this.refresh();
      },
      keep: () => page.keep({ seed: this.editor.seed, locked: this.editor.locked, stages: this.editor.stages() }),
    });
    const legend = el("p", { className: "legend" }, "likely", el("span"), "surprising");
    const head = el("div", { className: "title" }, el("h2", {}, `Text of ${title.replace("C", "c")}`), legend);
    this.element = el(
      "div",
      { className: "lane" },
      el("section", { className: "card output" }, head, this.transcript.element, this.status, this.failure),
      el("section", { className: "card inspector" }, this.heading, this.verdict, this.canvas),
      this.editor.element,
    );
    this.clear();
  }

  clear() {
    this.transcript.clear();
    this.failure.textContent = "";
    this.status.textContent = "Press Generate to see this chain write.";
    this.refresh();
  }

  /**
   * Differs whenever the stages would do something else, as after a new upload.
   * @param {Stage[]} stages
   */
  identify(stages) {
    return JSON.stringify(stages.map((stage) => [stage, this.editor.catalogue.kindOf(stage).sha256]));
  }

  /**
   * @param {Question} question
   * @param {AbortSignal} signal
   */
  async generate(question, signal) {
    const { transcript } = this;
    const stages = this.editor.stages();
    const wanted = JSON.stringify(question) === JSON.stringify(this.origin?.question) ? transcript.chosen : 0;
    const origin = { question, stages: this.identify(stages) };
    this.failure.textContent = "";
    this.status.textContent = "Generating…";
    this.element.ariaBusy = "true";
    let ending = "failed";
    const show = (/** @type {Token} */ token) => {
      if (this.origin !== origin) transcript.clear(); // only now, so that a mistake leaves the old text
      this.origin = origin;
      transcript.add(token);
      if (token.index === 0 || token.index === wanted) this.choose(token.index);
    };
    try {
      ending = (await trace({ ...question, manifest: { stages }, leaders }, show, signal)).replaceAll("_", " ");
    } catch (error) {
      if (signal.aborted) ending = "stopped";
      else this.failure.textContent = messageOf(error);
    }
    const count = this.origin === origin ? transcript.tokens.length : 0;
    this.status.textContent = `${count} ${count === 1 ? "token" : "tokens"}, seed ${question.seed}: ${ending}`;
    if (count === 0 && transcript.tokens.length > 0) this.status.append(". The text above is the earlier one.");
    this.element.ariaBusy = "false";
    return count > 0;
  }

  /** @param {number} index */
  choose(index) {
    this.transcript.choose(index);
    this.refresh();
  }

  /** Draws the chosen token under the chain as it is now. */
  async refresh() {
    const version = ++this.version;
    const { tokens, chosen } = this.transcript;
    const [token, stages] = [tokens[chosen], this.editor.stages()];
    this.heading.textContent = token ? `Token ${chosen + 1}, stage by stage` : "Stage by stage";
    if (!token || !this.origin) {
      const hint = "Choose a token of the text to see its distribution narrow. Then change a stage, and watch it move.";
      return this.draw([el("p", { className: "empty" }, hint)], "");
    }
    if (this.identify(stages) === this.origin.stages) return this.draw(picture(token), "");
    if (this.retracing) return;
    this.retracing = true;
    this.canvas.ariaBusy = "true";
    const pause = new Promise((resolve) => setTimeout(resolve, pauseBetweenTraces));
    await this.retrace({ ...this.origin.question, manifest: { stages } }, token);
    await pause;
    this.retracing = false;
    if (version !== this.version) this.refresh();
  }

  /**
   * Asks what a chain would do at a token, after the same text.
   * @param {object} request
   * @param {Token} was
   */
  async retrace(request, was) {
    const tokens = this.transcript.tokens.slice(0, was.index).map(({ token }) => token);
    const isChosen = () => this.transcript.tokens[this.transcript.chosen] === was;
    try {
      await trace({ ...request, tokens, max_tokens: 1, leaders }, (now) => {
        const [before, after] = [was, now].map(({ text, token }) => `“${spell(text, token)}”`);
        const verdict =
          now.token === was.token ? `still picks ${after} here` : `picks ${after} here, in place of ${before}`;
        if (isChosen()) this.draw(picture(now), `The edited chain ${verdict}. Generate to rewrite the text.`);
      });
    } catch (error) {
      if (isChosen()) this.draw([el("p", { className: "error", role: "alert" }, messageOf(error))], "");
    }
  }

  /**
   * @param {Node[]} content
   * @param {string} verdict
   */
  draw(content, verdict) {
    this.canvas.replaceChildren(...content);
    this.canvas.ariaBusy = "false";
    this.verdict.textContent = verdict;
  }
}
