"""Every command, Python call and route, on a small input and on one ten times as large.

    python benchmarks/timings.py FOLDER [WORD...]

It draws its inputs into FOLDER, and prints Markdown tables. WORDs choose rows. A command's time
is the whole process's. A call's time leaves out the imports and opening the gallery.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import aaver
from aaver.datasets.drawn import write_drawn
from measure import AAVER, median_ms, run, serving
from synthetic import fill

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from films import Drive, film

# {d} holds the inputs, {o} is empty, {g} is a copy of the large gallery, and {c} one of the crops'.
JOBS = {
    "embed, 96 crops": (
        "embed {d}/set/image_test --out {o}/v.npz",
        "aaver.Embedder().embed(crops)",
    ),
    "embed, 3 photographs": ("embed {d}/photos --out {o}/v.npz", "aaver.Embedder().embed(photos)"),
    "add, 96 crops": ("add {o}/a.db {d}/set/image_test", "aaver.Gallery(o / 'a.db').add(crops)"),
    "add, 3 photographs": ("add {o}/a.db {d}/photos", "aaver.Gallery(o / 'a.db').add(photos)"),
    "add --boxes, 20 s of video": (
        "add {o}/a.db {d}/a.mp4 --boxes {d}/a.txt",
        "aaver.Gallery(o / 'a.db').add(d / 'a.mp4', boxes=d / 'a.txt')",
    ),
    "search, a folder of 96": (
        "search {d}/set/image_test {q}",
        "aaver.search(d / 'set/image_test', q)",
    ),
    "search, 10,000 stored": ("search {g} {q}", "gallery.search(q)"),
    "search --rerank, the same": ("search {g} {q} --rerank", "gallery.search(q, rerank=True)"),
    "compare, 1.2 megapixels": ("compare {d}/one.jpg {q}", "aaver.compare(d / 'one.jpg', q)"),
    "info, 10,000 stored": ("info {g}", "gallery.info()"),
    "link, 10,000 stored": ("link {g} --out {o}", "gallery.link().write(o)"),
    "adapt, 10,000 stored": ("adapt {g}", "gallery.adapt()"),
    "remove one of 10,000": ("remove {g} --sighting 5 --yes", "gallery.remove(5)"),
    "gallery clock, 10,000": ("gallery clock {g} 7 90s", "gallery.set_clock('7', 90)"),
    "gallery zone, 10,000": ("gallery zone {g} Asia/Tokyo", "gallery.set_zone('Asia/Tokyo')"),
    "gallery review, 10,000": ("gallery review {g} 1 2 same", "gallery.review(1, 2, True)"),
    "gallery copy, 10,000": ("gallery copy {g} {o}/b.db", "gallery.copy_to(o / 'b.db')"),
    "gallery labels, 96": (
        "gallery labels {c} --out {o}/l",
        "aaver.Gallery(c).export_labels(o / 'l')",
    ),
    "gallery reembed, 96": ("gallery reembed {c} --model {m}", "aaver.Gallery(c).reembed(m)"),
    "evaluate --rerank --report, 96": (
        "evaluate {d}/set --rerank --report {o}/r.html",
        "aaver.evaluate(d / 'set', rerank=True, report=o / 'r.html')",
    ),
    "model calibrate, 96": (
        "model calibrate bundled {d}/test.csv --out {o}/m.onnx",
        "aaver.calibrate(None, d / 'test.csv', o / 'm.onnx')",
    ),
    "model export, 96": (
        "model export {m} --int8 --images {d}/test.csv --out {o}/m.onnx",
        "aaver.export_int8(m, crops, o / 'm.onnx')",
    ),
    "train --from, 96, an epoch": (
        "train {d}/test.csv --from bundled --out {o}/r --set stages.joint.epochs=1",
        None,
    ),
}
CALL = """
import sys, time, pathlib, aaver
d, o, g, c, q, m = map(pathlib.Path, sys.argv[2:])
crops, photos = (sorted((d / name).iterdir()) for name in ("set/image_test", "photos"))
aaver.Embedder, aaver.search, aaver.compare, aaver.evaluate
gallery = aaver.Gallery(g)
start = time.perf_counter()
eval(sys.argv[1])
print(time.perf_counter() - start)
"""
SMALL_MODEL = Path(__file__).parent.parent / "tests/format-1/model.onnx"


def make_inputs(folder, scale):
    data = write_drawn(folder / "set", vehicles=36 * scale, cameras=8, views=1, seed=31)
    crops = sorted((data / "image_test").iterdir())
    rows = (f"{p.relative_to(folder)},{p.name[:4]},{p.name[5:9]}\n" for p in crops)
    (folder / "test.csv").write_text("path,vehicle,camera\n" + "".join(rows))
    (folder / "photos").mkdir()
    grain = np.random.default_rng(0).integers(12, size=(3000, 4000, 3), dtype=np.uint8)
    for crop in crops[: 3 * scale]:
        pixels = np.asarray(Image.open(crop).resize((4000, 3000))).clip(0, 240) + grain
        Image.fromarray(pixels).save(folder / "photos" / crop.name, quality=90)
    side = round(1265 * scale**0.5)
    Image.fromarray(pixels).resize((side, side * 3 // 4)).save(folder / "one.jpg", quality=90)
    film(folder / "a.mp4", [Drive(n, 2 * n, n % 2) for n in range(10 * scale)], 20 * scale)
    with aaver.Gallery(folder / "crops.db") as gallery:
        gallery.add(crops, "north")
        for first in range(1, len(crops), 2):
            gallery.review(first, first + 1, True)
    with aaver.Gallery(folder / "large.db") as gallery:
        fill(gallery, 10_000 * scale)
        gallery.search(1)


def fresh(inputs):
    out = inputs.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    for path in inputs.glob("*.db*"):
        shutil.copy(path, out)
    query = min((inputs / "set/image_test").iterdir())
    return {
        "d": inputs,
        "o": out,
        "g": out / "large.db",
        "c": out / "crops.db",
        "q": query,
        "m": SMALL_MODEL,
    }


def as_command(text, inputs):
    names = fresh(inputs)
    return str(run(*AAVER, *(word.format_map(names) for word in text.split())))


def as_call(text, inputs):
    found = text and run(sys.executable, "-c", CALL, text, *fresh(inputs).values())
    return f"{float(found.printed):.2f} s, {found.mebibytes:.0f} MiB" if found else ""


def routes(inputs):
    """Yield each route's median time, and the server's memory after it."""
    names = fresh(inputs)
    crops = [("files", path.read_bytes()) for path in sorted((inputs / "set/image_test").iterdir())]
    some, photo = crops[: len(crops) // 6], (inputs / "one.jpg").read_bytes()
    with serving(names["g"]) as (client, memory):
        for name, options, rounds in [
            ("POST search", {"files": crops[:1]}, 9),
            ("POST search?top=100&rerank=1", {"files": [("files", photo)]}, 5),
            ("POST compare", {"files": {"first": photo, "second": crops[0][1]}}, 5),
            ("POST embed", {"files": some}, 3),
            ("POST add?camera=new", {"files": some}, 1),
            *(
                (f"GET {path}", {}, 9)
                for path in (
                    "health",
                    "info",
                    "sightings",
                    "sightings/7",
                    "sightings/7/crop",
                    "sightings/7/matches",
                    "compare?first=1&second=2",
                )
            ),
            ("POST link", {}, 1),
            *(
                (f"GET {path}", {}, 3)
                for path in (
                    "journeys",
                    "journeys/journeys.csv",
                    "vehicles",
                    "vehicles/1",
                    "reviews/unsure",
                )
            ),
            ("PUT reviews/1/2", {"json": {"same": True}}, 5),
            ("GET labels.zip", {}, 3),
            ("DELETE reviews/1/2", {}, 5),
        ]:
            method, path = name.split()
            taken = median_ms(partial(client.request, method, **options), [f"/api/{path}"] * rounds)
            yield name, f"{taken:.0f} ms, {memory():.0f} MiB"


def main(folder, *words):
    sizes = [Path(folder) / str(scale) for scale in (1, 10)]
    for inputs in sizes:
        if not inputs.exists():
            make_inputs(inputs, int(inputs.name))
    print("| Small input | Command | × 10 | Python | × 10 |\n|---|---|---|---|---|")
    for name, (command, call) in JOBS.items():
        if not words or any(word in name for word in words):
            cells = [*map(partial(as_command, command), sizes), *map(partial(as_call, call), sizes)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if not words or "routes" in words:
        print("\n| Route | Small | × 10 |\n|---|---|---|")
        small, large = (dict(routes(inputs)) for inputs in sizes)
        print(*(f"| `{name}` | {small[name]} | {large[name]} |" for name in small), sep="\n")


main(*sys.argv[1:])
