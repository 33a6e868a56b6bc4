"""Experiments, statistics and reports."""

import warnings

# loky takes a worker that has imported torch for a leaking one, and replaces it. Nothing is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=r"joblib\.externals")
