"""Four demonstrations from Ullman and Poggio's 2014 lecture on supervised learning.

`memory` stores many pictures in one, and recalls each. `views` recognises a turned object from a
few stored views of it. `hyperbf` tells female from male by measurements such as nose width.
`synthesis` estimates a face's age, and draws a face of a given age. The paper's experiment needs
none of them.
"""
