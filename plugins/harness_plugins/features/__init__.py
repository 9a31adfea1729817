"""The built-in features, and ready-made ones for a plugin's `harness_features`."""

from harness_plugins.features.ready_made import (
    category_codes,
    code_parts,
    count,
    date_parts,
    fill,
    is_category,
    is_number,
    is_text,
    one_hot,
    scale,
    select_by_importance,
    target_encoding,
    text,
)

__all__ = [
    "category_codes",
    "code_parts",
    "count",
    "date_parts",
    "fill",
    "is_category",
    "is_number",
    "is_text",
    "one_hot",
    "scale",
    "select_by_importance",
    "target_encoding",
    "text",
]
