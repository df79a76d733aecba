"""The HTML report."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.formatting import p_value

TEMPLATES = Environment(
    loader=PackageLoader("analysis.report", "."), autoescape=True, undefined=StrictUndefined
)
TEMPLATES.filters["p_value"] = p_value
