"""What the search and reverse correlation share, as both find a person's template from choices."""
