"""Whether the decision images mean anything. Nothing here prints, plots or touches files."""
