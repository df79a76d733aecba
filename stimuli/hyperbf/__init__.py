"""Brunelli and Poggio's gender classifier: a HyperBF network on geometric features."""
