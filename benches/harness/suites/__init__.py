"""One module for each make target. Its `run_suite` yields the result rows."""
