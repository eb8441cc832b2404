// Two sightings side by side: the key-points that the model chose, and the parts seen in both.
import { api, badge, cropUrl, fill, h, loadImage, when, where } from "./common.js";

const [WIDTH, HEIGHT, PART] = [640, 480, 192];
const PART_SHARE = 0.26; // of the crop's longer side
const COLOURS = { left: "#ffd23f", right: "#4cd7ff" };

export async function storedSide(id) {
  const [sighting, image] = await Promise.all([api(`sightings/${id}`), loadImage(cropUrl(id))]);
  return { ...sighting, image, caption: `${where(sighting)} · ${when(sighting.time)}` };
}

const sizeOf = (image) => [image.naturalWidth ?? image.width, image.naturalHeight ?? image.height];

function marked({ image, keypoints, orientation, caption }) {
  const chosen = keypoints.filter((point) => point.selected);
  const canvas = h("canvas", { width: WIDTH, height: HEIGHT, role: "img", ariaLabel: caption });
  const pen = canvas.getContext("2d");
  const scale = Math.min(...sizeOf(image).map((side, i) => [WIDTH, HEIGHT][i] / side));
  const [width, height] = sizeOf(image).map((side) => side * scale);
  pen.translate((WIDTH - width) / 2, (HEIGHT - height) / 2);
  Object.assign(pen, {
    imageSmoothingQuality: "high",
    font: "bold 17px sans-serif",
    textAlign: "center",
    textBaseline: "middle",
    lineWidth: 2,
  });
  pen.drawImage(image, 0, 0, width, height);
  for (const { x, y, name, number, visible } of chosen) {
    const colour = COLOURS[name.split(" ")[0]] ?? "#ff9de2";
    const [inside, outline] = visible ? [colour, "#16181d"] : ["#0007", colour];
    pen.beginPath();
    pen.arc(x * width, y * height, 14, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: inside, strokeStyle: outline }).fill();
    pen.stroke();
    Object.assign(pen, { fillStyle: outline }).fillText(number, x * width, y * height + 1);
  }
  const names = chosen.map(
    (point) => `${point.number}\u00a0${point.name}${point.visible ? "" : " (hidden)"}`,
  );
  const lines = [
    h("div.clip", { title: caption }, h("strong", {}, caption)),
    orientation && h("div", {}, `Seen from the ${orientation}`),
    h("div.faint.legend", {}, names.join(", ")),
  ];
  return h("figure", {}, canvas, h("figcaption", {}, lines));
}

function enlarged({ image, keypoints }, index) {
  const size = sizeOf(image);
  const side = Math.min(PART_SHARE * Math.max(...size), ...size);
  const centre = [keypoints[index].x, keypoints[index].y];
  const corner = centre.map((at, i) =>
    Math.min(Math.max(at * size[i] - side / 2, 0), size[i] - side),
  );
  const canvas = h("canvas", { width: PART, height: PART });
  const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  pen.drawImage(image, ...corner, side, side, 0, 0, PART, PART);
  return canvas;
}

export function explanation(...sides) {
  const chosenBy = (point) =>
    sides.filter((side) => side.keypoints[point.number - 1].selected).length;
  const shared = sides[0].keypoints
    .filter((_, index) => sides.every((side) => side.keypoints[index]?.visible))
    .sort((a, b) => chosenBy(b) - chosenBy(a));
  const parts = shared.map(({ number, name }) =>
    h(
      "figure",
      {},
      sides.map((side) => enlarged(side, number - 1)),
      h("figcaption.faint", {}, `${number} ${name}`),
    ),
  );
  const none = sides[0].keypoints.length
    ? "No part is visible in both."
    : "This gallery's model has no key-points.";
  return [
    h("div.pair", {}, sides.map(marked)),
    h("h2", {}, "Parts visible in both"),
    parts.length ? h("div.parts", {}, parts) : h("p.faint", {}, none),
  ];
}

export function showWhy(first, second, match) {
  const dialog = document.querySelector("#why");
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const verdict = h(
    "div.row",
    {},
    badge(match),
    h("span.faint", {}, `similarity ${match.similarity.toFixed(2)}`),
  );
  fill(dialog, h("div.row.spread", {}, verdict, close), explanation(first, second));
  dialog.showModal();
}
