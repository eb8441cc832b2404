// Shows the view that the address names.
import { addView } from "./add.js";
import { fill, h, refreshTotals, showError } from "./common.js";
import { journeysView } from "./journeys.js";
import { reviewView } from "./review.js";
import { searchView } from "./search.js";

const VIEWS = new Map(
  Object.entries({ search: searchView, journeys: journeysView, review: reviewView, add: addView }),
);
let leaving = new AbortController();

function emptyView() {
  return h(
    "section.panel.narrow",
    {},
    h("h1", {}, "This gallery is empty"),
    h("p", {}, "Add crops of vehicles here, one camera at a time."),
    h("p.row", {}, h("a.button.primary", { href: "#add" }, "Add crops")),
    h("h2", {}, "Videos and large folders"),
    h("p", {}, "Add those from a terminal, while this page stays open:"),
    h(
      "pre",
      {},
      'aaver add GALLERY north.mp4 --camera north --start "2026-04-03 08:00"\naaver add GALLERY crops/south --camera south',
    ),
  );
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [asked, number] = location.hash.slice(1).split("/");
  const name = VIEWS.has(asked) ? asked : "search";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  showError(null);
  document.querySelector("#why").close();
  const info = await refreshTotals();
  const view = info.sightings || name === "add" ? VIEWS.get(name) : emptyView;
  const content = await view({ info, number: Number(number) || null, signal });
  if (signal.aborted) return;
  fill(document.querySelector("#view"), content);
  scrollTo(0, 0);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showError(event.reason);
});
addEventListener("hashchange", route);
route();
