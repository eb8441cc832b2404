"""Fit `DEFAULT_WEIGHTS`, and show what each choice of `SAME_FROM` would give.

    python benchmarks/hold_out.py VERI_SMALL HOLDOUT
    aaver train HOLDOUT --out RUN --set stages.joint.epochs=10
    python scripts/fit_verdicts.py HOLDOUT RUN

The bundled model has seen all the training vehicles, so a model of the same recipe stands in.
"""

import sys

import aaver
from aaver.evaluation.calibrating import calibration_error, fit_weights, mock_searches
from aaver.retrieval.calibration import to_probability

records = aaver.read_dataset(sys.argv[1]).split("gallery")
model = aaver.Embedder(sys.argv[2])
searches = mock_searches(model.embed([r.image for r in records]), records, model.card.spread)
weights = fit_weights(searches, pull=0).round(2)
best = searches.is_best > 0
chances, right = to_probability(searches.clues @ weights)[best], searches.right[best]
print(f"weights {weights.tolist()}, calibration error {calibration_error(chances, right):.3f}")
for least in (0.8, 0.85, 0.86, 0.87, 0.88, 0.9):
    same = right[chances >= least]
    # Half of the queries have a match.
    print(f"from {least}: precision {same.mean():.3f}, recall {2 * same.sum() / len(right):.3f}")
