"""`latest`, `heal` and auto-heal, on what training frameworks write."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.commands", f"{__name__}.replay")
