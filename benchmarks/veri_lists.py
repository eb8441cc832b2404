"""Check the image-to-image protocol against VeRi-776's own gt_index.txt and jk_index.txt.

    python benchmarks/veri_lists.py VERI

Only the list files are read, so the image folders need hold only one image.
"""

import sys
from pathlib import Path

from aaver import read_dataset
from aaver.evaluation.metrics import matches_and_ignored
from aaver.evaluation.protocols import PROTOCOLS
from aaver.evaluation.scoring import label

root, protocol = Path(sys.argv[1]), PROTOCOLS["image-to-image"]
records = protocol.records(read_dataset(root))
labels = label(records, [record.path for record in records], protocol)
((queries, gallery),) = protocol.trials(records, seed=0)
ours = zip(*matches_and_ignored(labels.take(queries), labels.take(gallery)), strict=True)
agreeing = []
for name, found in zip(("gt_index.txt", "jk_index.txt"), ours, strict=True):
    theirs = [{int(n) - 1 for n in row.split()} for row in (root / name).read_text().splitlines()]
    agreeing.append(sum(set(rows) == listed for rows, listed in zip(found, theirs, strict=True)))
    print(f"{name}: equal for {agreeing[-1]} of {len(queries)} queries")
sys.exit(min(agreeing) < len(queries))
