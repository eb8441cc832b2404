// Search by a picture or from a stored sighting.
import { boxEditor, cut } from "./box.js";
import {
  api,
  badge,
  count,
  cropLink,
  dropZone,
  fill,
  h,
  loadImage,
  showError,
  when,
  where,
} from "./common.js";
import { showWhy, storedSide } from "./why.js";

const TOP = 24;
const HEADINGS = new Map([
  [true, "Seen before"],
  [false, "Not seen before"],
  [null, "Perhaps seen before"],
]);
const filters = { camera: "", since: "", until: "" }; // they outlast a search from a match

export async function searchView({ info, number, signal }) {
  const preview = h("div");
  const results = h("section", { ariaLive: "polite" });
  let query = null; // { file, image, box } or { side }
  let running = new AbortController();

  async function run() {
    running.abort();
    const own = (running = new AbortController());
    const options = { query: { ...filters, top: TOP }, signal: own.signal };
    showError(null);
    results.ariaBusy = "true";
    try {
      fill(results, await (query ? matches(query, options) : latest(options)));
    } catch (error) {
      if (!own.signal.aborted) fill(results); // the last query's matches would mislead
      throw error;
    } finally {
      if (!own.signal.aborted) results.ariaBusy = "false";
    }
  }

  async function take([file]) {
    history.replaceState(null, "", "#search");
    const url = URL.createObjectURL(file);
    const image = await loadImage(url).catch(() => null); // the server reads more formats
    URL.revokeObjectURL(url);
    query = { file, image, box: null };
    const changed = (box) => {
      query = { file, image, box };
      run();
    };
    fill(preview, image ? boxEditor(image, changed) : h("p.clip", {}, file.name));
    await run();
  }

  function filter(label, name, control) {
    control.value = filters[name];
    filters[name] = control.value;
    control.onchange = () => {
      filters[name] = control.value;
      run();
    };
    return h("label", {}, label, control);
  }

  const cameras = Object.keys(info.cameras).map((name) => h("option", { value: name }, name));
  const controls = [
    filter("Camera", "camera", h("select", {}, h("option", { value: "" }, "All cameras"), cameras)),
    filter(`From (${info.zone})`, "since", h("input", { type: "datetime-local" })),
    filter("Until", "until", h("input", { type: "datetime-local" })),
  ];
  if (number) {
    query = { side: await storedSide(number) };
    fill(preview, cropLink(number), h("p.faint.clip", {}, query.side.caption));
  }
  run();
  const zone = dropZone("Choose a picture", false, take, signal);
  return h(
    "div.search",
    {},
    h("section.panel", { ariaLabel: "Query" }, preview, zone, controls),
    results,
  );
}

async function latest({ query, signal }) {
  const sightings = await api("sightings", { query: { ...query, limit: TOP }, signal });
  return [
    h("h1", {}, "Last added"),
    h(
      "p.faint",
      {},
      sightings.length
        ? "Choose a picture, or click a vehicle to search from it."
        : "No sighting passes the filters.",
    ),
    h(
      "ul.cards",
      {},
      sightings.map((sighting) => card(sighting)),
    ),
  ];
}

async function matches({ side, file, image, box }, options) {
  const answer = await (side
    ? api(`sightings/${side.id}/matches`, options)
    : api("search", {
        ...options,
        method: "POST",
        files: [file],
        query: { ...options.query, box: box?.join() },
      }));
  const asked = side ?? { ...answer, image: image && cut(image, box), caption: "Your picture" };
  const advice = `This picture is ${answer.problem}, so no match is called the same.`;
  return [
    h(
      "h1",
      {},
      answer.matches.length ? HEADINGS.get(answer.seen_before) : "No sighting passes the filters",
    ),
    answer.problem && h("p.failure", {}, advice),
    answer.without_time > 0 &&
      h(
        "p.faint",
        {},
        `The time filter left out ${count(answer.without_time, "sighting")} with no time.`,
      ),
    h(
      "ol.cards",
      {},
      answer.matches.map((match) => card(match, asked)),
    ),
  ];
}

function card(sighting, asked) {
  const why = async () => showWhy(asked, await storedSide(sighting.id), sighting);
  const actions = [
    asked?.image && h("button.small", { onclick: why }, "Why"),
    sighting.linked && h("a.button.small", { href: `#journeys/${sighting.linked}` }, "Journey"),
  ];
  const score = asked && h("span.faint", { title: "Similarity" }, sighting.similarity.toFixed(2));
  return h(
    "li.card",
    {},
    cropLink(sighting.id),
    h(
      "div",
      {},
      asked && h("div.row.spread", {}, badge(sighting), score),
      h(
        "strong.clip",
        { title: sighting.path },
        [where(sighting), sighting.vehicle].filter(Boolean).join(" · "),
      ),
      h("span.faint.clip", {}, when(sighting.time)),
      sighting.problem && h("span.failure", {}, sighting.problem),
      h("div.row", {}, actions),
    ),
  );
}
