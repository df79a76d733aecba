"""Any table of trials or counts, as the counts that `fit_groups` takes."""
