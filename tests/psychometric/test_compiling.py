from math import log

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from analysis.psychometric.compiling import ln


@settings(max_examples=300)
@given(st.floats(1e-12, 1) | st.floats(1, 1e6))
@example(0.5**0.5)
@example(1.414213562373094)
def test_our_logarithm_is_the_standard_librarys(x):
    assert ln(x) == pytest.approx(log(x), abs=1e-12, rel=0)
