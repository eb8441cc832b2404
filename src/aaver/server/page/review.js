// The unsure pairs, one at a time. An answer holds for both sightings' whole vehicles.
import { api, badge, count, fill, h, linkButton, refreshTotals, showError } from "./common.js";
import { explanation, storedSide } from "./why.js";

const MOST_SKIPPED = 999;

export async function reviewView({ signal }) {
  const heading = h("div.row.spread", { ariaLive: "polite" });
  const panel = h("section.panel");
  const done = []; // { pair, skipped }, for undo
  let pair = null;
  let busy = false;
  const path = ({ first, second }) => `reviews/${first}/${second}`;

  async function show(wanted) {
    const skipped = new Set(done.filter((step) => step.skipped).map((step) => path(step.pair)));
    const limit = Math.min(skipped.size, MOST_SKIPPED) + 1;
    const [unsure, info] = await Promise.all([
      api("reviews/unsure", { query: { limit } }),
      refreshTotals(),
    ]);
    const next = wanted ?? unsure.pairs.find((each) => !skipped.has(path(each)));
    const sides = next && (await Promise.all([next.first, next.second].map(storedSide)));
    pair = next;
    const labels =
      info.reviews > 0 &&
      h("a", { href: "api/labels.zip" }, `Download ${count(info.reviews, "decision")} as labels`);
    const title = pair ? "The same vehicle?" : "Nothing more to review";
    fill(
      heading,
      h("h1", {}, title),
      h("div.row", {}, h("span.faint", {}, `${count(unsure.count, "pair")} open`), labels),
    );
    const finished = [
      h("p", {}, "Linking finds the unsure pairs, and obeys every decision made here."),
      h("p.row", {}, linkButton("Link now")),
    ];
    const standing = pair?.joined ? "Linked as one vehicle" : "Counted as two vehicles";
    const verdict = () =>
      h("div.row", {}, badge({ ...pair, verdict: "unsure" }), h("span.faint", {}, standing));
    fill(panel, pair ? [verdict(), explanation(...sides)] : finished);
    for (const [key, button] of buttons) button.disabled = key === "u" ? !done.length : !pair;
  }

  async function decide(same) {
    if (same !== null) await api(path(pair), { method: "PUT", json: { same } });
    done.push({ pair, skipped: same === null });
    await show();
  }

  async function undo() {
    const last = done.at(-1);
    if (!last.skipped) await api(path(last.pair), { method: "DELETE" });
    done.pop();
    await show(last.pair);
  }

  // A second press must not decide a pair that nobody has seen yet.
  const alone = (action) => async () => {
    if (busy) return;
    busy = true;
    showError(null);
    await action().finally(() => (busy = false));
  };
  const choices = [
    ["s", "Same", () => decide(true)],
    ["d", "Different", () => decide(false)],
    ["k", "Skip", () => decide(null)],
    ["u", "Undo", undo],
  ];
  const buttons = new Map(
    choices.map(([key, text, action]) => [
      key,
      h(
        "button",
        { onclick: alone(action), ariaKeyShortcuts: key },
        text,
        h("kbd", { ariaHidden: "true" }, key.toUpperCase()),
      ),
    ]),
  );
  const press = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    buttons.get(event.key.toLowerCase())?.click();
  };
  addEventListener("keydown", press, { signal });
  await alone(show)();
  return h("div.review", {}, heading, panel, h("div.row.choices", {}, [...buttons.values()]));
}
