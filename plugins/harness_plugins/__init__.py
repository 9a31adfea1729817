"""The built-in features, models and metrics. They use the same hooks as any other plugin."""

MODULES = (
    "harness_plugins.metrics",
    "harness_plugins.default_features",
    "harness_plugins.models",
    "harness_plugins.spark",
)
