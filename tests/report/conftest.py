from support.direct_runs import direct_lab, run_on

__all__ = ["direct_lab", "run_on"]
