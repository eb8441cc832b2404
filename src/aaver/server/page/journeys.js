// The origin-destination table, and each vehicle's time line.
import { api, count, cropLink, h, lasting, linkButton, percent, when, where } from "./common.js";

const PAGE = 20;
const hours = (value) => (value === null ? "" : value.toFixed(2));
const total = (row, end) => {
  const [sightings, share, recorded] = ["sightings", "matched_share", "recorded_hours"].map(
    (key) => row[`${end}_${key}`],
  );
  return [
    `${sightings} seen`,
    share !== null && `${percent(share)} matched`,
    recorded !== null && `${hours(recorded)} h recorded`,
  ]
    .filter(Boolean)
    .join(", ");
};
const FLOWS = {
  Interval: (row) => when(row.interval).slice(0, 16),
  From: (row) => row.origin,
  To: (row) => row.destination,
  "Estimated trips": (row) =>
    row.estimated_trips === null
      ? "link again"
      : `${row.estimated_trips.toFixed(1)} (${row.low} to ${row.high})`,
  "Matched trips": (row) => `${row.matched_trips}${row.thin ? " (thin)" : ""}`,
  Median: (row) => row.matched_trips > 0 && lasting(row.median_seconds),
  "15th to 85th percentile": (row) =>
    row.matched_trips > 0 && `${lasting(row.p15_seconds)} to ${lasting(row.p85_seconds)}`,
  "At the origin": (row) => total(row, "origin"),
  "At the destination": (row) => total(row, "destination"),
};
const DOWNLOADS = {
  origin_destination: "Origin-destination",
  legs: "Legs",
  ways: "Ways",
  cameras: "Cameras",
  journeys: "Journeys",
};

export async function journeysView({ number }) {
  if (number) {
    const vehicle = await api(`vehicles/${number}`);
    return [h("p", {}, h("a", { href: "#journeys" }, "All journeys")), timeLine(vehicle)];
  }
  const found = await api("journeys").catch((error) =>
    error.status === 404 ? null : Promise.reject(error),
  );
  if (!found) {
    const text =
      "Linking joins the sightings into vehicles, and counts their trips between the cameras.";
    return h(
      "section.panel.narrow",
      {},
      h("h1", {}, "Not linked yet"),
      h("p", {}, text),
      h("p.row", {}, linkButton("Link now")),
    );
  }
  const figures = [
    ["Vehicles", found.vehicles],
    ["Seen more than once", found.vehicles_seen_again],
    ["Matched trips", found.matched_trips],
    [h("a", { href: "#review" }, "Unsure pairs"), found.unsure_pairs],
  ].map(([label, value]) =>
    h("div.panel", {}, h("strong", {}, value.toLocaleString("en")), h("span.faint", {}, label)),
  );
  const downloads = Object.entries(DOWNLOADS).map(([name, text]) =>
    h("a.button.small", { href: `api/journeys/${name}.csv` }, `${text} CSV`),
  );
  const shown = found.origin_destination.length;
  return [
    h("div.row.spread", {}, h("h1", {}, "Journeys"), linkButton("Link again")),
    found.not_linked_yet > 0 &&
      h(
        "p.failure",
        {},
        `Added since the last linking, and not counted here: ${count(found.not_linked_yet, "sighting")}.`,
      ),
    found.warnings.map((text) => h("p.failure", {}, text)),
    h("div.figures", {}, figures),
    h("h2", {}, "Origin to destination"),
    h(
      "p.faint",
      {},
      "Matched trips are only part of the flow. The estimate counts the rest too, with a 90% interval.",
    ),
    shown
      ? table(found.origin_destination)
      : h("p", {}, "No vehicle was matched between two cameras at known times."),
    shown < found.rows.origin_destination &&
      h("p.faint", {}, `These are the first ${shown} rows. The CSV file has all.`),
    found.without_time > 0 &&
      h("p.faint", {}, `Left out for having no time: ${count(found.without_time, "sighting")}.`),
    h("p.row", {}, downloads),
    found.vehicles_seen_again > 0 && [
      h("h2", {}, "Vehicles seen more than once"),
      await vehicleList(found.vehicles_seen_again),
    ],
  ];
}

function table(rows) {
  const head = h(
    "tr",
    {},
    Object.keys(FLOWS).map((name) => h("th", { scope: "col" }, name)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      Object.values(FLOWS).map((cell) => h("td", {}, cell(row))),
    ),
  );
  const frame = { tabIndex: 0, role: "region", ariaLabel: "Origin to destination" };
  return h("div.panel.scroll", frame, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

async function vehicleList(all) {
  const list = h("div");
  const more = h("button", {}, "More vehicles");
  more.onclick = async () => {
    more.disabled = true;
    const query = { offset: list.children.length, limit: PAGE };
    list.append(
      ...(await api("vehicles", { query }).finally(() => (more.disabled = false))).map(timeLine),
    );
    more.hidden = list.children.length >= all;
  };
  await more.onclick();
  return [list, more];
}

function timeLine({ vehicle, sightings }) {
  const stops = sightings.map((row, index) => {
    const next = sightings[index + 1];
    const gap =
      next?.time && row.time && lasting((Date.parse(next.time) - Date.parse(row.time)) / 1000);
    const kind = !next ? ".last" : next.trip === row.trip && gap ? "" : ".pause";
    return h(
      "li",
      {},
      cropLink(row.sighting),
      h(`div.step${kind}`, { title: kind === ".pause" ? "Between two trips" : "" }, gap),
      h("div.clip", {}, h("strong", {}, where(row))),
      h("div.faint", {}, when(row.time)),
    );
  });
  const trips = new Set(sightings.map((row) => row.trip).filter(Boolean)).size;
  const title = [
    `Vehicle ${vehicle}`,
    sightings.find((row) => row.name)?.name,
    trips && count(trips, "trip"),
  ];
  return h(
    "section.panel.vehicle",
    {},
    h("h3.clip", {}, title.filter(Boolean).join(" · ")),
    h("ol.line", {}, stops),
  );
}
