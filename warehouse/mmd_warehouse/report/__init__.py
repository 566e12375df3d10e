"""One offline HTML file, built from the warehouse alone."""

from mmd_warehouse.report.writing import write_report

__all__ = ["write_report"]
