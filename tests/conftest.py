import os
import signal
from pathlib import Path

import hypothesis

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")

# The tests compile many compositions, which would push the user's own out of their cache.
os.environ["MCFRAMEWORK_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "compiled")

# A job started in the background inherits an ignored SIGINT, so the tests of Ctrl-C would not end.
signal.signal(signal.SIGINT, signal.default_int_handler)
