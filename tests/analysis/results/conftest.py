from tests.support.analyzed_run import results, unanalyzed

__all__ = ["results", "unanalyzed"]
