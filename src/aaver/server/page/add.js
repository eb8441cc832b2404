// Adding crops, a few at a time.
import { api, count, dropZone, fill, h, refreshTotals } from "./common.js";

const FILES_AT_ONCE = 16;
const BYTES_AT_ONCE = 8 * 2 ** 20;

function* batches(files) {
  let [batch, bytes] = [[], 0];
  for (const file of files) {
    if (batch.length && (batch.length === FILES_AT_ONCE || bytes + file.size > BYTES_AT_ONCE)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(file);
    bytes += file.size;
  }
  yield batch;
}

export function addView({ info, signal }) {
  const camera = h("input", { placeholder: "north", maxLength: 200 });
  camera.setAttribute("list", "cameras");
  const known = h(
    "datalist",
    { id: "cameras" },
    Object.keys(info.cameras).map((value) => h("option", { value })),
  );
  const time = h("input", { type: "datetime-local", step: 1 });
  const jobs = h("div", { ariaLive: "polite" });

  async function add(files) {
    const query = { camera: camera.value, time: time.value };
    const progress = h("progress", { max: files.length, value: 0, ariaLabel: "Progress" });
    const [status, remarks] = [h("p"), h("ul")];
    const totals = { added: 0, present: 0, failed: 0 };
    jobs.prepend(h("div", {}, progress, status, remarks));
    for (const batch of batches(files)) {
      const result = await api("add", { method: "POST", query, files: batch }).catch((error) => {
        const errors = [`${batch.map((file) => file.name).join(", ")}: ${error.message}`];
        return { added: 0, present: 0, failed: batch.length, errors, notes: [] };
      });
      for (const key in totals) totals[key] += result[key];
      progress.value += batch.length;
      const counts = `${totals.added} added, ${totals.present} present already, ${totals.failed} failed`;
      fill(status, `${progress.value} of ${count(files.length, "file")}: ${counts}`);
      remarks.append(
        ...result.errors.map((text) => h("li.failure", {}, text)),
        ...result.notes.map((text) => h("li.faint", {}, text)),
      );
    }
    await refreshTotals();
  }

  return h(
    "section.panel.narrow",
    {},
    h("h1", {}, "Add crops"),
    h(
      "p.faint",
      {},
      "Each picture should show one vehicle. Name the camera first: adding starts at once.",
    ),
    h("label", {}, "Camera", camera),
    known,
    h("label", {}, `Time (${info.zone}); if empty, each picture's own from EXIF`, time),
    dropZone("Choose crops", true, add, signal),
    jobs,
  );
}
