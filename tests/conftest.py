def pytest_terminal_summary(terminalreporter):
    """In GoogleTest's form, which scripts/test.sh gathers."""
    for report in terminalreporter.stats.get("skipped", []):
        terminalreporter.write_line(f"[  SKIPPED ] python.{report.nodeid.rpartition('/')[2]}")
