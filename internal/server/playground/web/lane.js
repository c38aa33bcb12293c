/** @import { Manifest, Question, Stage, Token } from "../types" */
/** @import { Catalogue } from "./catalogue.js" */
import { trace } from "./api.js";
import { el, messageOf, visibleText } from "./dom.js";
import { Editor } from "./editor.js";
import { stageTable } from "./stage-table.js";
import { Transcript } from "./transcript.js";

const leaders = 8;
// With this interval, dragging sliders in two lanes stays within a tenant's default rate limit.
const minTraceIntervalMs = 120;

/** One chain, the text that it wrote, and the table of stages for one token. */
export class Lane {
  /** @type {{question: Question, stages: string} | undefined} the request and stages that wrote the text */
  textSource;
  retracing = false;
  /** Increases at each refresh, so that a retrace can tell that it went out of date while it was running. */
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
   * Returns a string that changes whenever the stages would behave differently, including after a new upload.
   * @param {Stage[]} stages
   */
  fingerprint(stages) {
    return JSON.stringify(stages.map((stage) => [stage, this.editor.catalogue.kindOf(stage).sha256]));
  }

  /**
   * @param {Question} question
   * @param {AbortSignal} signal
   */
  async generate(question, signal) {
    const { transcript } = this;
    const stages = this.editor.stages();
    const indexToChoose =
      JSON.stringify(question) === JSON.stringify(this.textSource?.question) ? transcript.chosen : 0;
    const textSource = { question, stages: this.fingerprint(stages) };
    this.failure.textContent = "";
    this.status.textContent = "Generating…";
    this.element.ariaBusy = "true";
    let ending = "failed";
    const show = (/** @type {Token} */ token) => {
      if (this.textSource !== textSource) transcript.clear(); // not earlier, so a failed request keeps the old text
      this.textSource = textSource;
      transcript.add(token);
      if (token.index === 0 || token.index === indexToChoose) this.choose(token.index);
    };
    try {
      ending = (await trace({ ...question, manifest: { stages }, leaders }, show, signal)).replaceAll("_", " ");
    } catch (error) {
      if (signal.aborted) ending = "stopped";
      else this.failure.textContent = messageOf(error);
    }
    const count = this.textSource === textSource ? transcript.tokens.length : 0;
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

  /** Draws what the current chain does at the chosen token. */
  async refresh() {
    const version = ++this.version;
    const { tokens, chosen } = this.transcript;
    const [token, stages] = [tokens[chosen], this.editor.stages()];
    this.heading.textContent = token ? `Token ${chosen + 1}, stage by stage` : "Stage by stage";
    if (!token || !this.textSource) {
      const hint = "Choose a token of the text to see its distribution narrow. Then change a stage, and watch it move.";
      return this.draw([el("p", { className: "empty" }, hint)], "");
    }
    if (this.fingerprint(stages) === this.textSource.stages) return this.draw(stageTable(token), "");
    if (this.retracing) return;
    this.retracing = true;
    this.canvas.ariaBusy = "true";
    const pause = new Promise((resolve) => setTimeout(resolve, minTraceIntervalMs));
    await this.retrace({ ...this.textSource.question, manifest: { stages } }, token);
    await pause;
    this.retracing = false;
    if (version !== this.version) this.refresh();
  }

  /**
   * Asks what a chain would do at a token, after the same text.
   * @param {object} request
   * @param {Token} original
   */
  async retrace(request, original) {
    const tokens = this.transcript.tokens.slice(0, original.index).map(({ token }) => token);
    const isChosen = () => this.transcript.tokens[this.transcript.chosen] === original;
    try {
      await trace({ ...request, tokens, max_tokens: 1, leaders }, (retraced) => {
        const [before, after] = [original, retraced].map(({ text, token }) => `“${visibleText(text, token)}”`);
        const verdict =
          retraced.token === original.token
            ? `still picks ${after} here`
            : `picks ${after} here, in place of ${before}`;
        if (isChosen()) this.draw(stageTable(retraced), `The edited chain ${verdict}. Generate to rewrite the text.`);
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
