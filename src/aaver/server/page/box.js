// The query picture, on which a box can be drawn or typed.
import { h } from "./common.js";

const SIDES = ["Left", "Top", "Right", "Bottom"];
const WIDTH = 640;
const LEAST_DRAG = 12;

/** `changed` gets [left, top, right, bottom] in the picture's pixels, or null. */
export function boxEditor(image, changed) {
  const size = [image.naturalWidth, image.naturalHeight];
  const scale = Math.min(WIDTH / size[0], WIDTH / size[1]);
  const canvas = h("canvas", {
    width: WIDTH,
    height: size[1] * scale,
    role: "img",
    ariaLabel: "The query",
  });
  const margin = (WIDTH - size[0] * scale) / 2;
  const inputs = SIDES.map((_, i) => h("input", { type: "number", min: 0, max: size[i % 2] }));
  const clear = h("button.small", { hidden: true, onclick: () => set(null) }, "Whole picture");
  let start = null;
  let current = null;

  function draw(box) {
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.setTransform(scale, 0, 0, scale, margin, 0);
    pen.drawImage(image, 0, 0);
    if (!box) return;
    const rectangle = [box[0], box[1], box[2] - box[0], box[3] - box[1]];
    Object.assign(pen, { fillStyle: "#0008", strokeStyle: "#ffd23f", lineWidth: 4 / scale });
    pen.rect(0, 0, ...size);
    pen.rect(...rectangle);
    pen.fill("evenodd");
    pen.strokeRect(...rectangle);
  }

  function set(box) {
    draw((current = box));
    inputs.forEach((input, i) => (input.value = box?.[i] ?? ""));
    clear.hidden = !box;
    changed(box);
  }

  function point(event) {
    const shown = canvas.getBoundingClientRect();
    const at = [event.clientX - shown.left, event.clientY - shown.top].map(
      (v) => (v * WIDTH) / shown.width,
    );
    return [at[0] - margin, at[1]].map((v, i) =>
      Math.round(Math.min(Math.max(v / scale, 0), size[i])),
    );
  }

  function dragged(event) {
    const end = point(event);
    return [Math.min, Math.max].flatMap((pick) => [0, 1].map((i) => pick(start[i], end[i])));
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    start = point(event);
  };
  canvas.onpointermove = (event) => start && draw(dragged(event));
  canvas.onpointerup = (event) => {
    if (!start) return;
    const box = dragged(event);
    start = null;
    if (Math.min(box[2] - box[0], box[3] - box[1]) * scale >= LEAST_DRAG) set(box);
    else draw(current);
  };
  for (const input of inputs) {
    input.onchange = () =>
      inputs.every((each) => each.value) && set(inputs.map((each) => Math.round(each.value)));
  }
  draw(null);
  const fields = inputs.map((input, i) => h("label", {}, SIDES[i], input));
  return h(
    "div",
    {},
    canvas,
    h("p.row.spread.faint", {}, "A whole frame? Drag a box around the vehicle.", clear),
    h("details", {}, h("summary", {}, "Type the box"), h("div.sides", {}, fields)),
  );
}

export function cut(image, box) {
  if (!box) return image;
  const [left, top] = [Math.max(box[0], 0), Math.max(box[1], 0)];
  const width = Math.min(box[2], image.naturalWidth) - left;
  const canvas = h("canvas", { width, height: Math.min(box[3], image.naturalHeight) - top });
  canvas.getContext("2d").drawImage(image, -left, -top);
  return canvas;
}
