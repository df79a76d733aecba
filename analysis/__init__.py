"""Trial logs -> psychometric fits -> threshold elevation -> figures and report."""
