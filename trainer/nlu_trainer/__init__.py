"""Trains a model folder and exports it to Triton.

TrainingSetup at `training.py`. It prepares `data`, builds a `network`, trains it in `fit`, runs `calibration`, and has
`folder` save it with the graphs from `export`. `report` is the HTML page of `nlu-cli evaluate`.
"""

import os

# This must be set before torch loads. Otherwise its threads spin while they wait for each other, and training can take
# ten times as long when another program keeps one core busy.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
