"""Systems from Ullman and Poggio's 2014 lecture on supervised learning.

They are a convolution memory, a view-based network, Brunelli and Poggio's HyperBF gender
classifier, and analysis and synthesis by an RBF network. The paper's experiment needs none of them.
"""
