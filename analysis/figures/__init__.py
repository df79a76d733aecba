"""Figures of the results. These modules only draw, and do no fitting or testing."""
