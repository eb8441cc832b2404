// Elements, requests and wording that the views share.

/** Make an element. Strings become text nodes, so a name is never read as HTML. */
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  Object.assign(element, properties);
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

export async function api(path, { method = "GET", query = {}, files, json, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const options = { method, signal };
  if (files) {
    options.body = new FormData();
    for (const file of files) options.body.append("files", file);
  } else if (json) {
    options.body = JSON.stringify(json);
    options.headers = { "content-type": "application/json" };
  }
  const url = new URL(
    `api/${path}?${new URLSearchParams(given)}`,
    location.origin + location.pathname,
  );
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  const body = await response.json().catch(() => null);
  if (response.ok) return body;
  throw Object.assign(new Error(body?.detail ?? response.statusText), { status: response.status });
}

export function showError(error) {
  const line = document.querySelector("#error");
  line.hidden = !error || error.name === "AbortError";
  line.textContent = error?.message ?? "";
}

export const cropUrl = (id) => `api/sightings/${id}/crop`;
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => (share === null ? "" : `${Math.round(100 * share)}%`);
// The server gives times in the gallery's zone, which need not be the browser's.
export const when = (time) => (time ? time.slice(0, 19).replace("T", " ") : "no time");
export const where = (sighting) => sighting.camera ?? "no camera";

export function lasting(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor((seconds % 3600) / 60)];
  if (hours) return `${hours} h ${minutes} min`;
  return `${minutes ? `${minutes} min ` : ""}${Math.floor(seconds % 60)} s`;
}

export function badge({ verdict, probability }) {
  // Rounding must not claim certainty.
  const shown = probability === null ? "" : percent(Math.min(probability, 0.99));
  return h(`span.badge.${verdict}`, {}, `${verdict} ${shown}`.trim());
}

export function cropLink(id) {
  const image = h("img", { src: cropUrl(id), alt: `Search from sighting ${id}`, loading: "lazy" });
  return h("a.crop", { href: `#search/${id}`, title: "Search from this sighting" }, image);
}

/** A place to drop, paste or pick images. Dropping and pasting work on the whole page. */
export function dropZone(text, multiple, take, signal) {
  const input = h("input", { type: "file", accept: "image/*", multiple, hidden: true });
  const offer = (files) => files.length && take([...files]);
  input.onchange = () => {
    offer(input.files);
    input.value = "";
  };
  const listen = (type, handle) => addEventListener(type, handle, { signal });
  for (const type of ["dragover", "dragleave", "drop"]) {
    listen(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") offer(event.dataTransfer.files);
    });
  }
  listen("paste", (event) => offer(event.clipboardData.files));
  const pick = h("button.primary", { onclick: () => input.click() }, text);
  return h("div.drop", {}, pick, h("p.faint", {}, "or drop or paste here"), input);
}

export async function loadImage(src) {
  const image = h("img", { src });
  await image.decode();
  return image;
}

export async function refreshTotals() {
  const info = await api("info");
  const cameras = count(Object.keys(info.cameras).length, "camera");
  document.querySelector("#totals").textContent =
    `${count(info.sightings, "sighting")} · ${cameras}`;
  return info;
}

/** Link the gallery, then show the view again. */
export function linkButton(text) {
  const button = h("button.primary", {}, text);
  button.onclick = async () => {
    Object.assign(button, { disabled: true, textContent: "Linking…" });
    try {
      await api("link", { method: "POST" });
      dispatchEvent(new Event("hashchange"));
    } finally {
      Object.assign(button, { disabled: false, textContent: text });
    }
  };
  return button;
}
