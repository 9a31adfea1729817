"""The built-in features, models, metrics and ensembles. They use the same hooks as any other plugin."""

BASELINE = "harness_plugins.models.baseline"  # the program that `harness bench` times the harness against
MODULES = (
    "harness_plugins.metrics",
    "harness_plugins.features.side_tables",
    "harness_plugins.features.cells",
    "harness_plugins.features.defaults",
    "harness_plugins.forecast.features",
    "harness_plugins.forecast.catalogue",
    "harness_plugins.models.catalogue",
    "harness_plugins.models.spark",
    "harness_plugins.ensembles.weights",
    "harness_plugins.ensembles.finishes",
)
